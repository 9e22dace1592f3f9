"""Both historians on synthetic full-precision noise: bulk writes, reads, live traffic, export and backup.

`python -m benchmarks.speed.historian [BATCHES]` stores a whole campaign in each, and reports time and disk.
"""

import resource
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.harness import Cost, Row, measure, measure_command
from rigs.influx import Influxd
from rigs.samples import SECOND, T0, noisy
from titerwatch.config.plant import load
from titerwatch.service.site import Site
from titerwatch.storage.historian.factory import open_historian

STEP = 10 * SECOND
# Tags, samples of each in a batch, batches, and live units.
SHAPES = {"small": (9, 17_280, 1, 2), "paper": (71, 103_680, 1, 20), "tenfold": (71, 103_680, 10, 200)}


@contextmanager
def historians():
    """The folder, the embedded store (whose settings are embedded.toml there), InfluxDB and its server."""
    with tempfile.TemporaryDirectory() as name, Influxd(Path(name) / "influxd") as server:
        folder = Path(name)
        (folder / "embedded.toml").write_text("")
        (folder / "influx.toml").write_text(f'[historian]\nurl = "{server.url}"\ndatabase = "plant"')
        with (
            Site(load(folder / "embedded.toml")) as site,
            closing(open_historian(load(folder / "influx.toml"))) as influx,
        ):
            yield folder, site.historian, influx, server


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def store(historian, tags, count, batches):
    """The cost of the writes alone, without making the data."""
    costs = []
    for number in range(batches):
        batch = noisy("R1", tags, count, start=T0 + number * count * STEP, seed=100 + number)
        costs.append(measure(lambda batch=batch: (historian.write(batch), historian.maintain()), repeat=1))
    return Cost(sum(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs))


def live_round(historian, units, names):
    """The cost of one interval's values, each with its own timestamp: one write, and a read for each unit."""
    series = tuple((f"live {unit}", name) for unit in range(units) for name in names)
    starts = iter(range(T0, T0 + 99 * STEP, STEP))

    def once():
        start = next(starts)
        historian.write(replace(noisy("", len(series), 1, start=start, jitter=SECOND), series=series))
        for unit in range(units):
            historian.read(f"live {unit}", names, start, start + STEP)

    return measure(once, repeat=5)


def run(size):
    tags, count, batches, units = SHAPES[size]
    names, values = [f"tag {number}" for number in range(tags)], tags * count * batches
    with historians() as (folder, embedded, influx, _):

        def read(historian):
            for start in range(T0, T0 + batches * count * STEP, count * STEP):
                found = historian.read("R1", names, start, start + count * STEP)
                assert sum(map(len, found.values())) == tags * count

        written = store(embedded, tags, count, batches)
        note = f"{values:,} values; {bytes_in(folder / 'data') / values:.1f} bytes each"
        peer_write = peer_read = None
        if size != "tenfold":
            peer_write = store(influx, tags, count, batches).seconds
        yield Row("Store batches, embedded", "Python", size, written, "InfluxDB", peer_write, note)
        cost = measure(lambda: read(embedded))
        if size != "tenfold":
            peer_read = measure(lambda: read(influx), repeat=2).seconds
        yield Row("Read batches back, embedded", "Python", size, cost, "InfluxDB", peer_read)

        cost, peer = live_round(embedded, units, names), live_round(influx, units, names)
        work = "Store and read back 10 s of live values, embedded"
        yield Row(work, "Python", size, cost, "InfluxDB", peer.seconds, f"{units} units of {tags} tags")

        config = ("--config", folder / "embedded.toml")
        exports = {"grid, Parquet": ["--out", folder / "grid.parquet"]}
        if size != "tenfold":
            exports["raw, CSV"] = ["--raw", "--out", folder / "raw.csv"]
        for kind, options in exports.items():
            yield Row(
                f"Export, {kind}",
                "command",
                size,
                measure_command("export", *config, "--unit", "R1", *options),
            )
        backup = folder / "backup.zip"
        yield Row("Back up", "command", size, measure_command("backup", *config, "--out", backup))
        yield Row("Restore", "command", size, measure_command("restore", backup, "--into", folder / "again"))


def campaign(batches=30):
    tags, count, _, _ = SHAPES["paper"]
    values = batches * tags * count
    with historians() as (folder, embedded, influx, server):
        for name, historian, data in [("embedded", embedded, "data"), ("InfluxDB", influx, "influxd")]:
            began = time.process_time()
            cost = store(historian, tags, count, batches)
            cpu = time.process_time() - began
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            print(
                f"{name}: {values:,} values in {cost.seconds:.0f} s ({cpu:.0f} s of CPU), "
                f"peak {peak:.0f} MB so far ({cost.peak_mb:.0f} MB with influxd), "
                f"{bytes_in(folder / data) / values:.1f} bytes a value",
                flush=True,
            )
        process = psutil.Process(server.pid)
        print(
            f"influxd: {sum(process.cpu_times()[:2]):.0f} s of CPU, {process.memory_info().rss / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    campaign(*map(int, sys.argv[1:]))
