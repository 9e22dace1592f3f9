"""How well the default offline division finds known transitions.

python -m benchmarks.accuracy.phases [FOLDER]

FOLDER holds the public film-coating/, bacillus/, dryer/, yeast/ and penicillin/ data.
Without it, only synthetic batches run.
"""

import itertools
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures

from benchmarks.accuracy.other_plants import other_plant
from rigs.curves import turbidostat
from titerwatch.analysis.batch import HOUR
from titerwatch.analysis.signal.clean import clean
from titerwatch.analysis.transitions.constants import CONSTANTS
from titerwatch.analysis.transitions.offline import divide
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe

# Development used lower seeds.
FIRST_SEED = 180_000
FEED_STARTS = {"F1": "2021-11-18 09:05", "F2": "2021-12-01 10:05", "F3": "2021-12-08 10:01"}


# Read off the stirrer (model-labelled), in hours: DO control starts, and the batch phase ends.
YEAST = {"F5": (4.6, 9.9), "F8": (2.9, 8.8)}
# The penicillin recipe's steps of over a tenth of the tag's range, in hours. A pulse counts once.
RECIPE = {
    "aeration": (8, 20, 40, 90, 200),
    "sugar feed": (12, 16, 20, 76),
    "dilution water": (50, 75, 150, 160, 170, 200),
    "head pressure": (12, 25, 30, 40, 100, 150),
    "discharge": (100, 130, 150, 170, 190, 210),
    "PAA feed": (5, 40, 200),
    "oil feed": (4, 16, 80),
}


def division_of(batch):
    return divide(clean(batch), c=CONSTANTS)[0]


def starts(batch, kinds=("step", "regime")):
    return np.array([each.start for each in division_of(batch).transitions if each.kind in kinds])


def misses(found, truth):
    """For each true time, the distance to the nearest found one."""
    return np.abs(np.subtract.outer(np.asarray(truth, float), found)).min(axis=1, initial=np.inf)


def simulated(seed, interval):
    """A batch in other units. Every third has a fifth feed."""
    recipe = Recipe(feed_days=(2, 4, 6, 8, 10) if seed % 3 == 0 else (2, 4, 6, 8))
    run = simulate(seed, interval=interval, recipe=recipe)
    rng, count = np.random.default_rng(seed), len(run.batch.tags)
    values = run.batch.values * 10 ** rng.uniform(-3, 3, count) + rng.uniform(-300, 300, count)
    return replace(run.batch, values=values), [feed.start for feed in run.truth.feeds]


def synthetic(cases):
    """The count is exact if each true event is a step, but for those that came during the one before."""
    exact, errors = [], []
    for batch, truth, *_ in cases:
        steps = division_of(batch).step_transitions
        absorbed = sum(
            any(each.start <= earlier + HOUR / 4 and later < each.end for each in steps)
            for earlier, later in itertools.pairwise(truth)
        )
        exact.append(len(steps) == len(truth) - absorbed)
        errors += list(misses([each.start for each in steps], truth) / 60)
    median, high = np.quantile(errors, [0.5, 0.95], method="higher")
    return f"count exact in {sum(exact)} of {len(exact)}; start off by {median:.1f} min, 95% {high:.1f}"


def dilutions(runs):
    found = total = others = 0
    for batch, truth in runs:
        steps = starts(batch)
        hits = int((misses(steps, truth) <= 600).sum())
        found, total, others = found + hits, total + len(truth), others + len(steps) - hits
    return f"{found} of {total} dilutions, {others} extras"


def yeast(folder):
    for run, events in YEAST.items():
        (batch,) = read_inline(folder / run / "online.CSV", ReadOptions())
        found = starts(batch) / HOUR
        yield f"{run} {' and '.join(f'{off:.2f}' for off in misses(found, events))} h off, of {len(found)}"


def penicillin(batches):
    """A step is found if a transition that names its tag starts within three samples."""
    hits, counts = [], []
    for batch in batches:
        found = division_of(batch).transitions
        counts.append(len(found))
        for tag, hours in RECIPE.items():
            own = [batch.clock.label(each.start) for each in found if tag in each.tags]
            hits += list(misses(own, [hour for hour in hours if hour + 2 < batch.time[-1] / HOUR]) < 0.61)
    return f"{sum(hits)} of {len(hits)} steps ({np.mean(hits):.1%}), in {np.median(counts):g} transitions"


def peers(batch, count):
    """ruptures on z-scored tags: `Window` told the count, and `Pelt` with a BIC penalty, not told."""
    values = pd.DataFrame(batch.values).ffill().bfill().dropna(axis=1).to_numpy()
    values = values[:, np.ptp(values, axis=0) > 0]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    width = max(16, 2 * round(0.03 * len(values)))
    window = ruptures.Window(width=width, jump=1).fit(values).predict(n_bkps=count)
    pelt = ruptures.KernelCPD().fit(values).predict(pen=values.shape[1] * np.log(len(values)))
    return {"ruptures Window, told the count": window[:-1], "ruptures PELT, BIC": pelt[:-1]}


def labelled(table, batch_column, label, peers=peers):
    """A boundary is found if a transition starts within 5 samples. Every other transition is an extra."""
    totals, covered = {}, 0
    truths = [
        np.flatnonzero(rows != rows.shift())[1:] for _, rows in table.groupby(batch_column, sort=False)[label]
    ]
    for batch, truth in zip(read_inline(table.drop(columns=label), ReadOptions()), truths, strict=True):
        times = [(each.start, each.end) for each in division_of(batch).transitions]
        spans = np.searchsorted(batch.time, np.reshape(times, (-1, 2)))
        answers = {"titerwatch": spans[:, 0], **peers(batch, len(truth))}
        for method, found in answers.items():
            hits = int((misses(found, truth) <= 5).sum())
            totals[method] = totals.get(method, 0) + np.array([hits, len(truth), len(found) - hits])
        covered += sum(any(start - 5 <= row <= end + 5 for start, end in spans) for row in truth)
    for method, (hits, boundaries, extras) in totals.items():
        yield (f"{method}: {hits} of {boundaries} boundaries, {extras} extras")
    yield f"titerwatch: {covered} boundaries lie within 5 samples of a transition's span"


def bacillus(folder):
    for run, logged in FEED_STARTS.items():
        (batch,) = read_inline(folder / run / "online.csv", ReadOptions())
        feed = (pd.Timestamp(logged) - pd.Timestamp(batch.clock.origin)).total_seconds()
        answers = {"titerwatch": starts(batch)} | {
            name: batch.time[rows] for name, rows in peers(batch, 10).items()
        }
        for method, found in answers.items():
            print(f"bacillus {run}, {method}: {misses(found, [feed])[0] / 60:.0f} min off, of {len(found)}")


def film_coating(folder, peers=peers):
    table = pd.read_excel(folder / "film-coating" / "batches.xlsx", engine="calamine")
    return labelled(table, "BATCH NUMBER", "PHASE", peers)


def main():
    if len(sys.argv) > 1:
        folder = Path(sys.argv[1])
        print("film coating", *film_coating(folder), sep="\n  ")
        print(
            "dryer",
            *labelled(pd.read_csv(folder / "dryer" / "trajectories.csv"), "batch", "phase"),
            sep="\n  ",
        )
        bacillus(folder / "bacillus")
        print("yeast", *yeast(folder / "yeast"), sep="\n  ")
        print("penicillin:", penicillin(read_inline(folder / "penicillin" / "inline.parquet", ReadOptions())))
    for interval, first in ((10.0, FIRST_SEED), (60.0, FIRST_SEED + 50)):
        print(f"simulator at {interval:g} s:", synthetic(simulated(first + n, interval) for n in range(50)))
    print("other plants:", synthetic(other_plant(FIRST_SEED + n) for n in range(300)))
    print("turbidostats:", dilutions(turbidostat(FIRST_SEED + n) for n in range(100)))


if __name__ == "__main__":
    main()
