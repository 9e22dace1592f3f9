"""The real daemon between a plant and a historian, and the ways to harm it. A fault lasts for its block."""

import math
import time
from contextlib import contextmanager

import psutil

from benchmarks.accuracy.fault_plant import COUNTERS, NODES, SET_POINTS, SIGNAL, TruePlant
from rigs.command import free_port, titerwatch, wait_for
from rigs.daemon import DaemonProcess
from rigs.influx import Influxd
from rigs.opcua_proxy import FaultProxy
from rigs.opcua_recorder import complete_until
from titerwatch.config.plant import load
from titerwatch.service.site import Site
from titerwatch.storage.instants import SECOND

_YEAR = 365 * 86_400
# The tags that may share a wrong clock.
_CONTROLLERS = [NODES, COUNTERS[:1], [*COUNTERS[6:], *SET_POINTS], [*COUNTERS[:5], *SIGNAL], SIGNAL]
# How long a batch, or the pause between two, is on record before the next change.
_SHORTEST_BATCH = 5 * SECOND


class Rig:
    """`unit` and `tags` (by node) are the names that the settings have now."""

    def __init__(self, folder, stack, chance, *, influx, **server_options):
        self.chance, self.config, self._data = chance, folder / "plant.toml", folder / "data"
        self.server = stack.enter_context(TruePlant(folder / "server", **server_options))
        self.proxy = stack.enter_context(FaultProxy(self.server.port))
        self.influx = stack.enter_context(Influxd(folder / "influx")) if influx else None
        self.unit, self.tags = "R1", {node: node for node in NODES}
        self._port, self._renames, self._recorded_until = free_port(), [], 0
        self.before_destruction = lambda recorded_until: None
        self._write_settings()
        self.daemon = stack.enter_context(DaemonProcess(self.config))

    def _write_settings(self):
        lines = [
            f'[web]\nport = {self._port}\n[sources.dcs]\nurl = "{self.proxy.url}"',
            f'security = "none"\ntimeout = "2s"\n[units.{self.unit}]\nsource = "dcs"\nsample_interval = "1s"',
            f'[units.{self.unit}.batch]\nid_tag = "{self.tags["R1.id"]}"',
            f'running = {{ tag = "{self.tags["R1.state"]}", equals = "Run" }}',
            # No batch is inoculated, which spares the machine their analysis and reports.
            f'culture = {{ tag = "{self.tags["R1.state"]}", equals = "Culture" }}\n[units.{self.unit}.tags]',
            *(f'"{tag}" = "ns=1;s={node}"' for node, tag in self.tags.items()),
            f'[historian]\nurl = "{self.influx.url}"\ndatabase = "plant"' if self.influx else "",
        ]
        self.config.write_text("\n".join(lines), encoding="utf-8")

    def command(self, *words):
        return titerwatch(*words, "--config", self.config)

    def catch_up(self, beyond=0):
        goal = max(self.server.last_tick(), beyond)
        wait_for(lambda: complete_until(self.config) > goal or self.daemon.process.poll() is not None, 180)
        assert self.daemon.process.poll() is None, self.daemon.log[-3000:]
        ahead = (complete_until(self.config) - time.time_ns()) / SECOND
        assert ahead <= 2, f"The daemon takes the unit for complete {ahead:.0f} s into the future."
        self._recorded_until = goal

    def catch_up_on_batches(self):
        """Until the daemon has read the batch signal as far as now."""
        goal = time.time_ns() + _SHORTEST_BATCH
        self.catch_up(goal)
        with Site(load(self.config)) as site:
            progress = site.records.progress
            wait_for(lambda: progress.watermarks().get(self.unit, 0) > goal, 300)
            wait_for(lambda: all(each.kind == "late" for each in progress.arrivals()), 300)

    def operate(self):
        """What a plant does in any case, also while a fault lasts."""
        if self.chance.random() < 0.5:
            self.server.move_set_point(self.chance.choice(SET_POINTS))
        (since, name), changes, stops = self.server.batch_shown(), self.chance.random(), self.chance.random()
        if changes < 0.5 and since + _SHORTEST_BATCH < self._recorded_until:
            self.server.show_batch(running=not name or stops < 0.5)

    @contextmanager
    def network(self, fault, meanwhile=None):
        self.proxy.fault = fault
        if fault == "cut":
            self.proxy.cut()
        yield
        if meanwhile:
            meanwhile()
        self.proxy.heal()

    @contextmanager
    def restart(self, part, how):
        getattr(part, how)()
        yield
        part.start()

    @contextmanager
    def pause(self, part):
        process = psutil.Process(part.process.pid)
        process.suspend()
        yield
        process.resume()

    @contextmanager
    def full_disk(self):
        """No file of the daemon's can be written, by a limit on that process alone."""
        self.catch_up()
        process = psutil.Process(self.daemon.process.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, limits)

    @contextmanager
    def wrong_clock(self, *faults):
        names = self.chance.choice(_CONTROLLERS)
        self.server.set_clock(names, self.chance.choice(faults))
        yield
        time.sleep(self.chance.uniform(0, 4))
        self.server.set_clock(names, 0)

    def clock_behind(self):
        return self.wrong_clock(-5, -15, -300, -3600, -27 * _YEAR)

    def clock_ahead(self):
        return self.wrong_clock(5, 15, 300, 3600, _YEAR)

    @contextmanager
    def flicker(self):
        self.catch_up(self.server.batch_shown()[0] + _SHORTEST_BATCH)
        name, value = self.chance.choice([("R1.id", ""), ("R1.id", "B0"), ("R1.state", "")])
        self.server.flicker(name, value, self.chance.choice([0.1, 1]))
        # A change of batch within 2 s of a flicker has no one true time.
        time.sleep(2.5)
        yield

    @contextmanager
    def short_queue(self):
        """From now on the server grants a few seconds' worth, and this cut outlasts that."""
        size = self.chance.choice([5, 10, 20, 40])
        self._grant_queues(size)
        with self.network("cut"):
            time.sleep(size / 5)
            yield
        self.server.call("limitQueues", 5000)

    @contextmanager
    def crowded_queue(self):
        """The counters overflow a queue of 2 between any two messages, until those are sent sooner."""
        self.catch_up(time.time_ns())
        self._grant_queues(2)
        wait_for(lambda: min(self.server.call("publishingIntervals"), default=math.inf) <= 100, 180)
        yield
        self.catch_up()
        self._grant_queues(5000)

    def _grant_queues(self, size):
        self.server.call("limitQueues", size)
        self.server.drop_subscriptions()
        self.catch_up(time.time_ns())

    @contextmanager
    def rename(self, whole_unit):
        self.catch_up()
        self.daemon.stop()
        yield
        node = None if whole_unit else self.chance.choice([COUNTERS[0], SET_POINTS[0], *SIGNAL])
        if node:
            old, self.tags[node] = self.tags[node], f"{node} {len(self._renames) + 2}"
        else:
            old, self.unit = self.unit, f"R{len(self._renames) + 2}"
        self._renames.append((node, old))
        self._write_settings()
        if self.chance.random() < 0.3:
            self._tell_of_rename(node, old)
        self.daemon.start()

    def _tell_of_rename(self, node, old):
        if node:
            self.command("rename", "--unit", self.unit, "--tag", old, "--to", self.tags[node])
        else:
            self.command("rename", "--unit", old, "--to", self.unit)

    @contextmanager
    def damage(self, pattern):
        """A file is emptied, or its start overwritten, while the daemon is down."""
        if pattern.startswith("historian"):
            # Nothing could bring back a batch whose signal is destroyed before it was read.
            self.catch_up_on_batches()
            self.before_destruction(self._recorded_until)
        self.daemon.kill()
        for path in sorted(self._data.glob(pattern))[-1:]:
            for ending in ("-wal", "-shm"):
                path.with_name(path.name + ending).unlink(missing_ok=True)
            with path.open("r+b") as file:
                file.write(self.chance.randbytes(4096))
                if self.chance.random() < 0.5:
                    file.truncate(0)
        yield
        if pattern == "records.db":
            self.command("repair", "--new-records")
            for node, old in sorted(self._renames, key=lambda each: each[0] is not None):
                self._tell_of_rename(node, old)
            self.command("repair", "--batches")
        else:
            self.command("repair")
        self.daemon.start()

    @contextmanager
    def restore(self):
        """The whole data folder is lost, soon after a backup."""
        backup = self.config.with_name("backup.zip")
        self.catch_up()
        backup.unlink(missing_ok=True)
        self.command("backup", "--out", backup)
        yield
        self.catch_up()
        self.before_destruction(self._recorded_until)
        self.daemon.kill()
        self._data.rename(self._data.with_name(f"lost-{time.time_ns()}"))
        self.command("restore", backup)
        self.daemon.start()
