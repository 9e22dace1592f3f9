"""The jobs on a whole campaign, through each interface: small, with ten times the rows, and the batches.

The campaign has recipe steps, a calculated tag, two reactors and a lab workbook. Each job reads its files.
"""

import logging
import os
import tempfile
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

import titerwatch
from benchmarks.harness import Row, measure, measure_command
from benchmarks.plants import plant_config
from benchmarks.speed.console import appears, cpu_seconds
from rigs.browser import chromium
from rigs.command import free_port, wait_for
from rigs.console import serving_daemon
from rigs.plants import START
from titerwatch.config.plant import load
from titerwatch.simulator.campaign import campaign, inline_table

# Batches, and seconds between their rows.
SHAPES = {"small": (20, 900), "paper": (20, 90), "tenfold": (200, 900)}
CALCULATED, EXPRESSION = "oxygen per litre", '"O2 sparger" / volume'
REPLAYED = ".beside > div > div > .panel > details"
UPLOAD = "application/octet-stream"
# What each job is given beside its tables: as keywords, and as options.
JOBS = {
    "replay": ({"threshold": 3.0}, ["--threshold", 3.0]),
    "explain": ({"within": "reactor"}, ["--within", "reactor"]),
    "review": ({}, []),
    "compare": (
        {"by": "reactor", "reference": "R1", "margins": {"titer": "10%"}},
        ["--by", "reactor", "--reference", "R1", "--margin", "titer=10%"],
    ),
}


def _write(folder, batches, interval):
    """Returns the runs, and the tables by their keywords."""
    start, high = START - timedelta(days=14 * batches), batches // 2
    runs = campaign(19, high=high, low=batches - high, interval=interval, start=start).runs
    (folder / "inline").mkdir()
    for run in runs:
        steps = np.where(run.batch.time < run.truth.feeds[0].start, "Growth", "Production")
        inline_table(run.batch).assign(step=steps).to_parquet(folder / "inline" / f"{run.batch.name}.parquet")
    lab = pd.concat({run.batch.name: run.offline for run in runs}, names=["batch"])
    lab.reset_index().to_excel(folder / "lab.xlsx", index=False)
    outcomes = pd.DataFrame([{"batch": run.batch.name, "titer": run.titer} for run in runs])
    outcomes.assign(reactor=["R1", "R2"] * high).to_csv(folder / "outcomes.csv", index=False)
    files = {"inline": "inline", "offline": "lab.xlsx", "outcomes": "outcomes.csv"}
    return runs, {keyword: folder / name for keyword, name in files.items()} | {"outcome": "titer"}


def _options(tables):
    return [part for keyword, given in tables.items() for part in (f"--{keyword}", given)]


def _on_files(folder, tables, runs):
    """Yields each work with its interface, and a function that measures it."""
    few = {run.batch.name: inline_table(run.batch) for run in runs[:20]}
    warming = {"batches": runs[0].batch.name, "threshold": 3.0, "calculate": {CALCULATED: EXPRESSION}}
    titerwatch.replay(few, None, tables["outcomes"], outcome="titer", **warming)  # loads the compiled code
    yield "inspect", "Python", partial(measure, partial(titerwatch.inspect, **tables), 1)
    yield "inspect", "command", partial(measure_command, "inspect", *_options(tables)[1:])
    for job, (keywords, options) in JOBS.items():
        keywords = keywords | {"calculate": {CALCULATED: EXPRESSION}, "out": folder / job}
        yield job, "Python", partial(measure, partial(getattr(titerwatch, job), **tables, **keywords), 1)
        options = [*options, "--calculate", f"{CALCULATED} = {EXPRESSION}", "--out", folder / job]
        if len(runs) < 100 or job == "replay":  # A command adds the same start to its function at any size.
            yield job, "command", partial(measure_command, job, *_options(tables), *options)


def _on_a_plant(folder, tables, runs, interval):
    port, names = free_port(), [run.batch.name for run in runs]
    config = plant_config(folder, ["R1", "R2"], runs[0].batch.tags, interval, port=port)
    formulas = (f"\n[units.{unit}.calculated]\n'{CALCULATED}' = '{EXPRESSION}'" for unit in ("R1", "R2"))
    config.write_text(config.read_text("utf-8") + "".join(formulas), "utf-8")
    files = [tables["inline"], "--offline", tables["offline"], "--outcomes", tables["outcomes"]]
    yield "import", "command", partial(measure_command, "import", *files, "-c", config)
    origin, history = f"http://127.0.0.1:{port}", load(config).outcome.history
    with serving_daemon(config, origin) as (daemon, api), chromium() as browser:

        def timing(work):
            return partial(measure, work, 1, daemon.process.pid)

        def ask(method, path, **content):
            return timing(lambda: api.request(method, path, **content).raise_for_status())

        def visit(path, selector):
            page = browser.new_page()
            return timing(lambda: (page.goto(origin + path), appears(page, selector)))

        def profiled():
            return len(list((folder / "data" / "profiles").rglob("*.npz"))) >= min(len(runs), history)

        last = {"who": "benchmark", "id": names[-1]}
        halves = {"who": "benchmark", "first": names[::2], "second": names[1::2], "margins": {"titer": "10%"}}
        sheet = {"content": tables["offline"].read_bytes(), "headers": {"content-type": UPLOAD}}
        yield "Profiles after the import", "daemon", timing(lambda: wait_for(profiled, 300))
        yield "review", "daemon", ask("GET", "/api/review")
        yield "review", "page", visit("/review", ".scatterlayer .point")
        yield "replay of one batch", "daemon", ask("GET", f"/api/batch/replay?id={names[-1]}")
        yield "replay of one batch", "page", visit(f"/batch?id={names[-2]}", REPLAYED)
        yield "A batch's report", "daemon", ask("POST", "/api/batch/report", json=last)
        yield "compare", "daemon", ask("POST", "/api/compare", json=halves)
        yield "Lab workbook", "daemon", ask("POST", "/api/lab/preview?name=lab.xlsx", **sheet)


def _cpu():
    """Of this process and all that it started, whether they have ended or not."""
    return sum(os.times()[:4]) + sum(cpu_seconds().values())


def run(size):
    batches, interval = SHAPES[size]
    logging.disable()  # the readers' notes would break the table up
    with tempfile.TemporaryDirectory() as name:
        runs, tables = _write(folder := Path(name), batches, interval)
        shape = f"{batches} × {len(runs[0].batch.time):,} × {len(runs[0].batch.tags)}"
        for work, interface, timed in chain(
            _on_files(folder, tables, runs), _on_a_plant(folder, tables, runs, interval)
        ):
            before, cost = _cpu(), timed()
            yield Row(work, interface, shape, cost, note=f"{_cpu() - before:.1f} s of CPU")
