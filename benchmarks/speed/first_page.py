"""A batch page as a new browser's first page, beside plotly's own HTML file of the same lines."""

import time
from statistics import median

import plotly.io

from benchmarks.harness import Cost, PeakMemory, Row
from benchmarks.speed.console import PAUSE_SECONDS, appears, cpu_seconds, running_plant
from rigs.browser import chromium

TURNS = 5


def _open(browser, address, selector):
    """With an empty cache. Returns the wall and CPU seconds until `selector` shows, and the lines drawn."""
    with browser.new_context() as context:
        page = context.new_page()
        time.sleep(PAUSE_SECONDS)
        before, began = cpu_seconds(), time.perf_counter()
        page.goto(address, wait_until="commit")
        appears(page, selector)
        seconds = time.perf_counter() - began
        cpu = sum(spent - before.get(pid, 0) for pid, spent in cpu_seconds().items())
        lines = """document.querySelector(".trends")?.figure.strips.flatMap(({ traces }) => traces)
            .filter(({ kind }) => kind === "samples").map(({ x, y }) => ({ x, y, mode: "lines" }))"""
        return seconds, cpu, page.evaluate(lines)


def run(size):
    with running_plant(size) as plant, chromium("chromium") as browser:
        address, file = f"{plant.origin}/batch?id=running", plant.folder / "peer.html"
        with PeakMemory(plant.pid) as memory:
            first, _, lines = _open(browser, address, ".span")
        plotly.io.write_html({"data": lines}, file)
        turns = [
            (*_open(browser, address, ".span")[:2], *_open(browser, file.as_uri(), ".js-line")[:2])
            for _ in range(TURNS)
        ]
    seconds, cpu, peer, peer_cpu = map(median, zip(*turns, strict=True))
    note = (
        f"median of {TURNS}; CPU {cpu:.2f} s against {peer_cpu:.2f}; the daemon's first visit {first:.2f} s"
    )
    cost = Cost(seconds, memory.megabytes)
    yield Row("Batch page, in a new browser", "page", plant.shape, cost, "plotly's HTML file", peer, note)
