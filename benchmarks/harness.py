"""Timing and memory measurement, shared by all speed benchmarks."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

import psutil

SIZES = ("small", "paper", "tenfold")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Row:
    """One measurement. `interface` is command, Python, daemon or page."""

    work: str
    interface: str
    size: str
    cost: Cost
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


class PeakMemory:
    """Samples the resident memory of a process and its children, while the `with` block runs."""

    def __init__(self, pid=None):
        self._process = psutil.Process(pid)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.megabytes = 0.0

    def _watch(self):
        while True:
            with suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                self.megabytes = max(self.megabytes, sum(each.memory_info().rss for each in family) / 1e6)
            if self._done.wait(0.1):
                return

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()


def measure(work, repeat=3, pid=None):
    """The best wall time of `work()`, and the peak memory meanwhile of this process, or of `pid`."""
    times = []
    with PeakMemory(pid) as memory:
        for _ in range(repeat):
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
    return Cost(min(times), memory.megabytes)


def measure_command(*arguments, repeat=1):
    """The best wall time of a titerwatch command, and the peak memory of all its processes."""
    costs = []
    for _ in range(repeat):
        with tempfile.TemporaryFile() as output:
            began = time.perf_counter()
            command = [sys.executable, "-m", "titerwatch", *map(str, arguments)]
            process = subprocess.Popen(command, stdout=output, stderr=output)
            with PeakMemory(process.pid) as memory:
                process.wait()
                seconds = time.perf_counter() - began
            output.seek(0)
            if process.returncode:
                raise RuntimeError(output.read().decode()[-2000:])
        costs.append(Cost(seconds, memory.megabytes))
    return min(costs, key=lambda cost: cost.seconds)


def print_rows(name, size):
    for row in import_module(f"benchmarks.speed.{name}").run(size):
        peer = f"{row.peer}: {row.peer_seconds:.3g} s" if row.peer_seconds else ""
        ratio = f"{row.peer_seconds / row.cost.seconds:.2f}×" if row.peer_seconds else ""
        cells = [row.work, row.interface, row.size, f"{row.cost.seconds:.3g}", f"{row.cost.peak_mb:.0f}"]
        print("| " + " | ".join([*cells, peer, ratio, row.note]) + " |", flush=True)
