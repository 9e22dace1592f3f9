"""Reading a folder of clean CSV files, beside pandas with pyarrow, which recognises and checks nothing."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Cost, PeakMemory, Row
from benchmarks.speed.files import SHAPES, read_all, with_pandas, write_batches

FILES = 6
TURNS = 7


def _seconds(work):
    """Of the CPU, in all threads, and of the clock."""
    cpu, clock = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - clock


def run(size):
    _, rows, tags = SHAPES[size]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_batches(folder, FILES, rows, tags)
        ours = partial(read_all, folder)
        with PeakMemory() as memory:
            ours()
        peer = partial(with_pandas, sorted(folder.iterdir()), engine="pyarrow")
        best = np.min([(_seconds(ours), _seconds(peer)) for _ in range(TURNS)], axis=0)
    note = f"{FILES} × {rows:,} × {tags}"
    for kind, (own, theirs) in zip(("CPU", "wall"), best.T, strict=True):
        work, cost = f"Read clean CSV files, {kind} time", Cost(own, memory.megabytes)
        yield Row(work, "Python", size, cost, "pandas with pyarrow", theirs, note)
