"""Many reactors of 71 tags at 10 s, in real time, with live detection: `python -m benchmarks.scale 200`."""

import argparse
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.harness import PeakMemory
from benchmarks.plant_load import cpu_seconds, idle_server, mean_job_seconds, metrics, sample_rows
from benchmarks.plants import fill_history, plant_config
from rigs.command import free_port, wait_for
from rigs.daemon import DaemonProcess
from rigs.influx import Influxd
from titerwatch.config.plant import load
from titerwatch.service.runtime.status import read_status
from titerwatch.service.site import Site
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.instants import SECOND

RECIPE = Recipe(extra_tags=62, gaps=0)
WARM_UP_SCANS = 4


def used(daemon, server):
    """The CPU seconds of the daemon, of its workers, and of the server."""
    own, *workers = cpu_seconds(daemon.process.pid)
    return own, sum(workers), cpu_seconds(server.process.pid)[0]


def run(folder, stack, count, scans, influx):
    units, port = [f"R{number}" for number in range(1, count + 1)], free_port()
    batch = simulate(9002, interval=10, recipe=RECIPE).batch
    # Real tags rest for long. Here every tag changes at every scan, which is the hardest case.
    batch.values[1::2] += 1e-6
    server = stack.enter_context(idle_server(folder / "server", units, batch.tags, time.time_ns()))
    extra = ""
    if influx:
        extra = (
            f'[historian]\nurl = "{stack.enter_context(Influxd(folder / "influx")).url}"\ndatabase = "plant"'
        )
    site = stack.enter_context(
        Site(load(plant_config(folder, units, batch.tags, 10, extra, server.url, port)))
    )
    fill_history(site, 18, RECIPE, datetime.now(UTC) - timedelta(days=300), interval=300)
    daemon = stack.enter_context(DaemonProcess(folder / "plant.toml"))
    peak = stack.enter_context(PeakMemory(daemon.process.pid))
    wait_for(lambda: server.items() == count * (len(batch.tags) + 1), 900)
    wait_for(lambda: (read_status(site.plant.data_dir) or {}).get("flowing"), 900)
    # A batch id that is stamped before the daemon last saw it unchanged would rightly be doubted.
    start = (time.time_ns() // SECOND + 1) * SECOND
    time.sleep(max(0, start / 1e9 - time.time()))
    server.play([(f"{unit}.batch", start, f"{unit}-1", 0) for unit in units])
    delays = []
    for scan in range(WARM_UP_SCANS + scans):
        if scan == WARM_UP_SCANS:
            wait_for(lambda: len(site.records.batches.watched()) == count, 900)
            began, before, cpu = time.monotonic(), metrics(port), used(daemon, server)
        server.play([row for unit in units for row in sample_rows(unit, batch, slice(scan, scan + 1), start)])
        time.sleep(max(0, start / 1e9 + 10 * (scan + 1) - time.time()))
        if scan >= WARM_UP_SCANS:
            delays.append(time.time() - min(site.records.progress.watermarks().values()) / 1e9)
    elapsed, after = time.monotonic() - began, metrics(port)
    cores = [(now - then) / elapsed for now, then in zip(used(daemon, server), cpu, strict=True)]
    parent = psutil.Process(daemon.process.pid)
    ours = [each.memory_full_info() for each in (parent, *parent.children(recursive=True))]
    server_mb = psutil.Process(server.process.pid).memory_info().rss / 1e6
    time.sleep(10)
    stored = sum(
        len(each) for unit in units for each in site.historian.read(unit, batch.tags, start, 2**62).values()
    )
    watched = len(site.records.batches.watched())
    print(f"{count} units, {'InfluxDB' if influx else 'embedded'}: {watched} batches watched")
    print(f"stored {stored:,} of {count * len(batch.tags) * (WARM_UP_SCANS + scans):,} values")
    print(f"gaps {sum(site.records.gaps.counts().values())}; watermark at most {max(delays):.1f} s behind")
    print(f"live job {mean_job_seconds(before, after, 'live'):.2f} s a run")
    print(f"cores used: daemon {cores[0]:.3f}, workers {cores[1]:.3f}, OPC UA server {cores[-1]:.3f}")
    each = " + ".join(f"{memory.rss / 1e6:.0f}" for memory in ours)
    resident, fair = (sum(getattr(memory, kind) for memory in ours) / 1e6 for kind in ("rss", "pss"))
    print(f"MB resident: {resident:.0f} ({each}, the daemon first); at the peak {peak.megabytes:.0f}")
    print(f"MB with shared libraries counted once: {fair:.0f}")
    print(f"MB of node-opcua, which serves the same tags and stores nothing: {server_mb:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", type=int)
    parser.add_argument("--scans", type=int, default=12)
    parser.add_argument("--influx", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        run(Path(folder), stack, arguments.units, arguments.scans, arguments.influx)


if __name__ == "__main__":
    main()
