"""How soon alerts are current after a restart: `python -m benchmarks.restart 200`.

Each batch is near day 12, with 71 tags at 10 s. One synthetic batch is stored and analysed whole. The other
units are its clones: each gets its last hours of samples, and its state as a checkpoint, at ages spread
evenly over the time between two. A new live worker then starts, fits the baseline, and catches up with all.
"""

import argparse
import copy
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil

from benchmarks.plants import fill_history, plant_config
from benchmarks.scale import RECIPE
from rigs.influx import Influxd
from rigs.plants import START, T0, Bench
from titerwatch.service.batches.profiles import prepare_profiles
from titerwatch.service.live.baselines import Past
from titerwatch.service.live.watch import _CHECKPOINT_CELLS, BatchWatch
from titerwatch.service.runtime.jobs import plant_worker
from titerwatch.simulator.culture import simulate
from titerwatch.storage.instants import DAY_NS, SECOND
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.lab import LabResult

STEP = 10 * SECOND
RESTART = T0 + round(11.8 * DAY_NS)
STEADY_RUNS = 30
ACTOR = Actor("benchmark")


def prepare(plant, run):
    """Leaves the plant as its live worker would, had it been killed. Returns the CPU seconds of a save."""
    site, records, runner, units = plant.site, plant.records, plant.runner, list(plant.site.plant.units)
    fill_history(site, 18, RECIPE, START - timedelta(days=14 * 18), interval=300)
    list(prepare_profiles(site))
    lab = [LabResult(None, name, value, day) for (day, name), value in run.offline.stack().dropna().items()]
    batches = [records.batches.add(BatchRecord(f"{unit}-1", unit, T0, watched=True), ACTOR) for unit in units]
    records.lab.add([replace(each, batch=b.id) for b in batches for each in lab if each.day < 11.5], ACTOR)
    between = _CHECKPOINT_CELLS // len(run.batch.tags)
    oldest = (RESTART - T0) // STEP - between
    plant.rows(run.batch, T0)
    for unit in units[1:]:
        plant.rows(run.batch, T0, slice(oldest - 1, oldest + between), unit)
        # The embedded store keeps a small write apart from its files, as it does fresh samples.
        plant.rows(run.batch, T0, slice(oldest + between, oldest + between + STEADY_RUNS), unit)
    inputs, saves = Past(site).before(batches[0]), []
    for batch, row in zip(batches[1:], np.linspace(0, between - 1, len(units) - 1, dtype=int), strict=True):
        plant.reach(until := T0 + (oldest + int(row)) * STEP)
        original, baseline = runner._watches[batches[0].id], runner._baselines.fitted(inputs)
        clone = BatchWatch(site, batch, until, baseline, inputs.key, runner._checkpoints, runner._ahead)
        clone._watch, clone._given, clone.reader = (
            original._watch,
            original._given,
            copy.copy(original.reader),
        )
        clone.reader._unit = batch.unit
        clone._announcer.announce(original._watch.events, original._watch.now)
        clone.store_transitions()
        began = time.process_time()
        clone.save()
        saves.append(time.process_time() - began)
    plant.reach(RESTART)
    return float(np.median(saves))


def restart(plant):
    units = list(plant.site.plant.units)

    def catch_up(until):
        plant.records.progress.advance(dict.fromkeys(units, until))
        while worker.call("live"):
            pass
        return sum(psutil.Process(worker._process.pid).cpu_times()[:2])

    worker, began = plant_worker(plant.site.plant), time.perf_counter()
    try:
        cpu, seconds = catch_up(RESTART), time.perf_counter() - began
        print(f"alerts current {seconds:.1f} s after the live worker's start ({cpu:.1f} CPU s)")
        later = [catch_up(RESTART + STEP * (run + 1)) for run in range(STEADY_RUNS)]
        costs = np.diff([cpu, *later])
        print(f"then {costs.mean():.2f} CPU s for each run of 10 s, and {costs.max():.2f} at most")
        time.sleep(1)
        print(f"live worker: {psutil.Process(worker._process.pid).memory_info().rss / 1e6:.0f} MB resident")
    finally:
        worker.close()
    # A clone has no early samples, so one that was read again from its start would differ.
    told = {tuple((a.kind, a.time, a.tags) for a in plant.alerts(f"{unit}-1")) for unit in units}
    found = {plant.records.progress.transitions(f"{unit}-1") for unit in units}
    assert len(told) == len(found) == 1 and all(told | found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", type=int)
    parser.add_argument("--influx", action="store_true")
    arguments = parser.parse_args()
    units = [f"R{number}" for number in range(1, arguments.units + 1)]
    run = simulate(9001, interval=10, recipe=RECIPE)
    with ExitStack() as stack:
        folder, extra = Path(stack.enter_context(tempfile.TemporaryDirectory())), ""
        if arguments.influx:
            url = stack.enter_context(Influxd(folder / "influx")).url
            extra = f'[historian]\nurl = "{url}"\ndatabase = "plant"'
        plant = Bench(plant_config(folder, units, run.batch.tags, 10, extra))
        stack.enter_context(plant.site)
        saving = prepare(plant, run)
        size = np.median([path.stat().st_size for path in (folder / "data" / "checkpoints").iterdir()])
        print(f"{len(units)} batches, {'InfluxDB' if extra else 'embedded'}")
        print(f"a checkpoint has {size / 1e6:.1f} MB, and takes {1000 * saving:.0f} CPU ms to write")
        restart(plant)


if __name__ == "__main__":
    main()
