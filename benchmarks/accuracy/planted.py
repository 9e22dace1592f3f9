"""Changes that leave a tag's mean as it was, planted in the measured tags of real fermentations."""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.accuracy.phases import FEED_STARTS, FIRST_SEED, YEAST, misses, starts
from titerwatch.analysis.signal.clean import clean
from titerwatch.analysis.signal.declared import NOTHING_DECLARED
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions

NEAR = 0.03  # share of the batch within which a change counts as found
SWING, NOISES = 0.05, 10  # a swing is at least this share of the tag's range, and this many SDs of its noise


def cycle(since, duty, period):
    """An on-off cycle with a mean of 0 and an SD of 1."""
    return ((since / period % 1 < duty) - duty) / np.sqrt(duty * (1 - duty))


# What is added, in swings, from the rows since the change and a random generator.
PLANTS = {
    "a loop starts to hunt": lambda since, rng: (since >= 0) * np.sin(since / rng.uniform(1.5, 4)),
    "the scatter rises": lambda since, rng: (since >= 0) * rng.normal(0, 0.7, len(since)),
    "an on-off cycle stalls at its mean": lambda since, rng: (since < 0) * np.sign(np.sin(since / 3 + 0.1)),
    # These two keep the scatter as well.
    "noise becomes an on-off cycle": lambda since, rng: np.where(
        since < 0, rng.normal(size=len(since)), cycle(since, 0.5, rng.uniform(9, 25))
    ),
    "a duty cycle changes": lambda since, rng: cycle(
        since, np.where(since < 0, 0.5, 0.2), rng.uniform(9, 25)
    ),
}


def backgrounds(folder):
    """Each measured tag that has noise, as a batch of its own."""
    paths = [folder / "bacillus" / run / "online.csv" for run in FEED_STARTS]
    for path in paths + [folder / "yeast" / run / "online.CSV" for run in YEAST]:
        (batch,) = read_inline(path, ReadOptions())
        quality = clean(batch).quality
        for column, tag in enumerate(batch.tags):
            if quality[tag].noise and NOTHING_DECLARED.role(tag, batch.units.get(tag, "")) == "measured":
                yield replace(batch, values=batch.values[:, [column]], tags=(tag,))


def found(batches):
    """A change counts if a transition starts near it, where the untouched tag has none."""
    rng, hits, extras, tried = np.random.default_rng(FIRST_SEED), Counter(), Counter(), 0
    untouched = 0
    for batch in batches:
        rows, own, near = len(batch.time), starts(batch), NEAR * batch.time[-1]
        untouched += len(own)
        (quality,) = clean(batch).quality.values()
        swing = max(SWING * np.ptp(np.nanquantile(batch.values, [0.01, 0.99])), NOISES * quality.noise)
        for row in (int(share * rows) for share in (0.3, 0.5, 0.7)):
            added = {name: swing * plant(np.arange(rows) - row, rng) for name, plant in PLANTS.items()}
            if misses(own, [batch.time[row]])[0] <= near:
                continue
            tried += 1
            for name, values in added.items():
                times = starts(replace(batch, values=batch.values + values[:, None]))
                hits[name] += int(misses(times, [batch.time[row]])[0] <= near)
                extras[name] += int((misses(np.append(own, batch.time[row]), times) > near).sum())
    finds = ", ".join(f"{name} {hits[name]} ({extras[name]} extras)" for name in PLANTS)
    return f"{untouched} transitions untouched; of {tried}: {finds}"
