"""The console's pages and zooms in Chromium, first requests included, while the daemon records every unit."""

import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import psutil

from benchmarks.harness import Cost, PeakMemory, Row
from benchmarks.plant_load import idle_server, sample_rows
from benchmarks.plants import fill_history, plant_config
from rigs.browser import chromium, watched_context
from rigs.command import free_port, wait_for
from rigs.console import serving_daemon
from rigs.plants import Bench
from titerwatch.service.batches import actions
from titerwatch.service.batches.profiles import prepare_profiles
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.instants import DAY_NS, SECOND, to_datetime
from titerwatch.storage.records.audit import Actor

# Units, stored batches, extra tags. The viewed batches have 12 days of samples at 10 s.
SHAPES = {"small": (1, 20, 0), "paper": (20, 100, 0), "tenfold": (20, 100, 62)}
ACTOR = Actor("benchmark")
# How long a person takes to pick the next page.
PAUSE_SECONDS = 2


@contextmanager
def running_plant(size):
    """Yields a daemon that records, with a batch "running" of 12 days. It must lose no value meanwhile."""
    count, stored, extra_tags = SHAPES[size]
    units, recipe = [f"R{number}" for number in range(1, count + 1)], Recipe(extra_tags=extra_tags, gaps=0)
    batch = simulate(9003, interval=10, recipe=recipe).batch
    shape = f"{count} units, {stored} stored batches, {len(batch.tags)} tags at 10 s"
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, port, now = Path(name), free_port(), time.time_ns() // SECOND * SECOND
        server = stack.enter_context(idle_server(folder / "server", units, batch.tags, now))
        config = plant_config(folder, units, batch.tags, 10, url=server.url, port=port)
        config.write_text(
            config.read_text().replace('batch.id_tag = "batch"', "").replace('tags."batch"', "#")
        )
        plant = Bench(config)
        stack.enter_context(plant.site)
        _fill(plant, units, stored - 1, recipe, batch, now)

        origin = f"http://127.0.0.1:{port}"
        daemon, api = stack.enter_context(serving_daemon(config, origin))
        wait_for(lambda: api.get("/readyz").is_success, 300)
        scans = Scans(server, units, batch)
        stack.callback(scans.stop)
        # As after days of running: the daemon has replayed the batch and reported the one before.
        wait_for(lambda: plant.records.progress.forecasts("running") and plant.records.reports.all(), 900)
        wait_for(lambda: plant.records.progress.transitions("running"), 900)

        yield SimpleNamespace(origin=origin, pid=daemon.process.pid, shape=shape, folder=folder)
        scans.stop()
        wait_for(lambda: scans.stored(plant.site.historian) == scans.played, 120)
        assert not plant.records.gaps.counts()


def run(size):
    problems = []
    with running_plant(size) as plant, chromium("chromium") as browser, PeakMemory(plant.pid) as memory:
        timings = list(_browse(watched_context(browser, plant.origin, problems).new_page()))
    assert not problems, problems
    for work, seconds, cpu in timings:
        note = f"{cpu:.2f} s of CPU in daemon and browser; all values sent were stored"
        yield Row(work, "page", plant.shape, Cost(seconds, memory.megabytes), note=note)


def _fill(plant, units, stored, recipe, batch, now):
    """The history is made at 300 s, since only its profiles are read, and those are as large at 10 s."""
    site = plant.site
    fill_history(site, stored, recipe, datetime.now(UTC) - timedelta(days=14 * stored + 30), interval=300)
    for name, start in (("finished", now - 26 * DAY_NS), ("running", now - 12 * DAY_NS - 60 * SECOND)):
        plant.rows(batch, start)
        actions.start(site, "R1", name, ACTOR, at=to_datetime(start).isoformat())
        if name == "finished":
            actions.mark(site, name, "end", ACTOR, at=to_datetime(start + 12 * DAY_NS).isoformat())
            site.records.batches.finish_watching(name, batch.tags, 10)
    for unit in units[1:]:
        actions.start(site, unit, f"{unit}-1", ACTOR, at=to_datetime(now).isoformat())
    list(prepare_profiles(site))


class Scans:
    """Changes every tag of every unit each 10 s."""

    def __init__(self, server, units, batch):
        self._units, self._tags = units, batch.tags
        self._start = time.time_ns() // SECOND * SECOND
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._play, args=(server, batch))
        self.played = 0
        self._thread.start()

    def _play(self, server, batch):
        for scan in range(len(batch.time)):
            rows = [
                (node, instant, value + 1e-6 * (scan + 1), status)
                for unit in self._units
                for node, instant, value, status in sample_rows(
                    unit, batch, slice(scan, scan + 1), self._start
                )
            ]
            server.play(rows)
            self.played += len(rows)
            if self._done.wait(max(0, self._start / SECOND + 10 * (scan + 1) - time.time())):
                return

    def stop(self):
        self._done.set()
        self._thread.join()

    def stored(self, historian):
        reads = (historian.read(unit, self._tags, self._start, 2**62) for unit in self._units)
        return sum(len(each) for found in reads for each in found.values())


def cpu_seconds():
    """Of each process that this one started, but for Node's: the OPC UA server and Playwright's driver."""
    spent = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "node" not in Path(process.exe()).name:
                spent[process.pid] = sum(process.cpu_times()[:2])
    return spent


def _browse(page):
    """Yields each step's name, and the wall and CPU seconds until the page shows its result."""

    def step(work, action, *stages, pause=PAUSE_SECONDS):
        time.sleep(pause)
        before, began = cpu_seconds(), time.perf_counter()
        action()
        for stage, selector in stages:
            appears(page, selector)
            seconds = time.perf_counter() - began
            yield (
                work + stage,
                seconds,
                sum(spent - before.get(pid, 0) for pid, spent in cpu_seconds().items()),
            )

    def clicking(selector):
        return lambda: page.evaluate("selector => document.querySelector(selector).click()", selector)

    def batch_page(name):
        stages = ((": trends", ".span"), (": with its envelope", ".trends .envelope"))
        yield from step(f"Batch page, {name}", clicking(f"a[href='/batch?id={name}']"), *stages)
        zooms = []
        while len(zooms) < 7:
            shown = page.locator(".trends").get_attribute("aria-label")
            changed = f".trends:not([aria-label='{shown}'])"
            zooms += step(
                f"Slowest of 7 zooms to raw, {name}",
                clicking("[aria-label='Zoom in']"),
                ("", changed),
                pause=0.3,
            )
        assert "drawn, raw" in page.locator(".span").inner_text()
        yield max(zooms, key=lambda zoom: zoom[1])

    yield from step(
        "Plant page, in a new browser", lambda: page.goto("/", wait_until="commit"), ("", ".unit")
    )
    yield from batch_page("running")
    yield from step("History page", clicking("nav [href='/history']"), ("", "[aria-label^='ccPCA'] .point"))
    yield from batch_page("finished")
    yield from step("Alerts page", clicking("nav [href='/alerts']"), ("", "[aria-pressed]"))
    yield from step("Lab page", clicking("nav [href='/lab']"), ("", "[name=batch] option"))


def appears(page, selector):
    """Playwright's own waits look ever less often, which would add to the times."""
    page.evaluate(
        """selector => new Promise((resolve, reject) => {
            const look = () => document.querySelector(selector) ? resolve() : setTimeout(look, 10);
            setTimeout(() => reject(new Error(`No ${selector} in: ${document.body.innerText}`)), 120000);
            look();
        })""",
        selector,
    )
