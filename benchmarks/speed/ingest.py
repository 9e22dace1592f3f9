"""Ingest from node-opcua to InfluxDB: CPU seconds for 100,000 values, start-up left out.

The daemon is counted whole, with its workers: encrypted, with a batch under live detection on every unit, and
then with no batch running, encrypted and not.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.harness import Cost, PeakMemory, Row
from benchmarks.plant_load import cpu_seconds
from rigs.command import titerwatch, wait_for
from rigs.daemon import DaemonProcess
from rigs.influx import Influxd
from rigs.opcua import NODE, NodeServer
from titerwatch.connector.opcua.wire.pki import Pki, fingerprint
from titerwatch.service.runtime.status import read_status

TAGS = 71
# Units, the seconds between a tag's values, and the seconds measured.
LOADS = {"small": (7, 1, 10), "paper": (71, 1, 40), "tenfold": (200, 10, 40)}


def write_plant(folder, server, influx, units, period, encrypted=True):
    lines = ["[web]", "port = 0", "[historian]", f'url = "{influx.url}"', 'database = "plant"']
    lines += ["[sources.dcs]", f'url = "{server.url}"', 'timeout = "60s"']
    lines += [] if encrypted else ['security = "none"']
    for unit in units:
        lines += [
            f"[units.{unit}]",
            'source = "dcs"',
            f'sample_interval = "{period}s"',
            'batch.id_tag = "batch"',
        ]
        lines += [f'tags.{tag} = "ns=1;s={unit}.{tag}"' for tag in ["batch", *(f"t{n}" for n in range(TAGS))]]
    config = folder / "plant.toml"
    config.write_text("\n".join(lines))
    if encrypted:
        titerwatch("check", "--config", config, status=2)
        pki = Pki(folder / "data")
        pki.trust(fingerprint(pki.refused()[0]))
    return config


def steady_cost(pid, written, warm_up, values):
    """The cost of 100,000 values after the first `warm_up`, and the share of it in the main process."""
    start = written()
    wait_for(lambda: written() >= start + warm_up, 600)
    with PeakMemory(pid) as memory:
        before, first = cpu_seconds(pid), written()
        wait_for(lambda: written() >= first + values, 600)
        after, count = cpu_seconds(pid), written() - first
    used = sum(after) - sum(before)
    return Cost(used * 100_000 / count, memory.megabytes), (after[0] - before[0]) / used


@contextmanager
def peer(command, log):
    """Yields the logger's process id, and a function that tells how many values it has written."""

    def written():
        counts = [line for line in log.read_text().split("\n")[:-1] if line.startswith("written ")]
        assert process.poll() is None, log.read_text()
        return int(counts[-1].split()[1]) if counts else 0

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process.pid, written
        finally:
            process.kill()


def run(size):
    yield from compare(size, busy=True, encrypted=True)
    if size == "paper":
        yield from compare(size, busy=False, encrypted=True)
        yield from compare(size, busy=False, encrypted=False)


def compare(size, *, busy, encrypted):
    """With `busy`, each unit runs a batch."""
    count, period, seconds = LOADS[size]
    units = [f"R{number}" for number in range(count)]
    names = [f"{unit}.t{number}" for unit in units for number in range(TAGS)]
    rate = len(names) / period
    # Long enough for node to have compiled its hot code, which would count against it.
    warm_up = max(len(names), 30 * rate)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        batches = {f"{unit}.batch": f"{unit}-1" if busy else "" for unit in units}
        server = NodeServer(folder / "server", counters=names, variables=batches, period=period, noise=True)
        stack.enter_context(server)
        influx = stack.enter_context(Influxd(folder / "influx"))
        config = write_plant(folder, server, influx, units, period, encrypted)

        def status():
            return {"stored": 0} | (read_status(folder / "data") or {})

        def watched():
            return len(influx.query("SHOW MEASUREMENTS WITH MEASUREMENT =~ /^derived_/", "plant"))

        influx.create_database("plant")
        with DaemonProcess(config) as daemon:
            wait_for(lambda: (watched() == count if busy else status()["stored"]) or time.sleep(1), 900)
            cost, main = steady_cost(daemon.process.pid, lambda: status()["stored"], warm_up, rate * seconds)
            end = status()
            assert end["flowing"] and not end["gaps"] and not end["failing_jobs"], daemon.log
        lag = max(unit["lag"] for unit in end["units"])
        kind = f"{'' if encrypted else 'un'}encrypted, {'batches running' if busy else 'no batch'}"
        work = f"Ingest to InfluxDB, {kind}, {count} × {TAGS} tags every {period} s: CPU for 100,000 values"
        note = f"{cost.seconds * rate / 100_000:.0%} of a core, {main:.0%} of it acquiring; lag {lag:.1f} s"
        if size == "tenfold":
            yield Row(work, "daemon", size, cost, note=note)
            return
        job = folder / "peer.json"
        settings = {"url": server.url, "influx": influx.url, "folder": str(folder), "names": names}
        job.write_text(json.dumps(settings | {"encrypted": encrypted}))
        peers = [("node-opcua's client", "node", ["node", NODE / "logger.js", job])]
        if busy:
            peers += [("asyncua and Point", "point", [sys.executable, "-m", "benchmarks.point_logger", job])]
        for name, database, command in peers:
            server.call("dropSessions", True)
            influx.create_database(database)
            with peer(command, folder / f"{database}.log") as (pid, written):
                other, _ = steady_cost(pid, written, warm_up, rate * seconds)
            yield Row(work, "daemon", size, cost, name, other.seconds, note)
