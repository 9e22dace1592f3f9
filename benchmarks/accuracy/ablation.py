"""What is lost when Equation 7 is swapped for a difference of means, or when one rule is switched off.

python -m benchmarks.accuracy.ablation FOLDER [--means]

FOLDER holds the public data. With `--means`, each distance to the k nearest neighbours becomes a distance
between means, on the same features, and all else stays. Each threshold is tried at several values, so that
the swap can be judged where it makes as few transitions in untouched real tags as Equation 7 does.
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

OFF = {
    "abrupt": 0.0,
    "sudden": 0.0,
    "clear": 1e9,
    "scatter_share": 0.0,
    "least_share": 0.0,
    "span_share": 0.0,
    "digits": 0.0,
    "repeats": 10**6,
    "dilution": 0.5,
    "inside": 13 * 60.0,
}
# The means start from these, and the others are tried one at a time.
FOR_MEANS = {"threshold": 8.0, "slope_threshold": 4.0, "pattern_threshold": 3.5, "alike": 0.5}
OTHERS = {"threshold": (5.0,), "slope_threshold": (8.0,), "pattern_threshold": (2.5,), "alike": (0.8,)}


def use_means():
    """Must come before anything is compiled, and keeps the result out of the real cache."""
    from numba import njit

    from titerwatch.analysis.transitions import regimes, significance, steps

    @njit
    def to_mean(value, window, k, usual=0.0, scratch=None):
        return abs(value - sum(window) / len(window))

    @njit
    def apart(old, new, k, least):
        ours, theirs = sum(old) / len(old), sum(new) / len(new)
        gap = abs(ours - theirs)
        return gap / max(deviation(old, ours), least), gap / max(deviation(new, theirs), least)

    @njit
    def deviation(values, mean):
        total = 0.0
        for value in values:
            total += abs(value - mean)
        return total / len(values)

    @njit
    def scatters(old, new, k, close):
        ratio = max(deviation(old, 0.0), close) / max(deviation(new, 0.0), close)
        return max(ratio, 1 / ratio)

    steps.distance = steps.distance_bound = to_mean
    regimes.contrast, regimes.pattern_contrast = apart, scatters
    significance.distance_among = lambda point, others, k: np.linalg.norm(others.mean(axis=0) - point)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--means", action="store_true")
    parser.add_argument("--shipped", action="store_true", help="switch no rule off")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        if given.means:
            os.environ["NUMBA_CACHE_DIR"] = cache
            use_means()
            others = (FOR_MEANS | {name: value} for name, values in OTHERS.items() for value in values)
            changes = [FOR_MEANS, *others]
        else:
            changes = [{}, *({name: value} for name, value in OFF.items() if not given.shipped)]
        compare(given.folder, changes)


def compare(folder, changes):
    from benchmarks.accuracy import phases, planted
    from benchmarks.accuracy.other_plants import other_plant
    from rigs.curves import turbidostat
    from titerwatch.connector.files.inline import read_inline
    from titerwatch.connector.files.options import ReadOptions

    seeds = phases.FIRST_SEED + np.arange(30)
    runs = list(read_inline(folder / "penicillin" / "inline.parquet", ReadOptions()))[::8]
    backgrounds = list(planted.backgrounds(folder))
    for change in changes:
        with patch.object(phases, "CONSTANTS", phases.CONSTANTS._replace(**change)):
            results = {
                "film coating": next(phases.film_coating(folder, peers=lambda *_: {})),
                "yeast": "; ".join(phases.yeast(folder / "yeast")),
                "penicillin": phases.penicillin(runs),
                "other plants": phases.synthetic(map(other_plant, seeds)),
                "turbidostats": phases.dilutions(map(turbidostat, seeds)),
                "planted in real tags": planted.found(backgrounds),
            }
        print(
            change or "as shipped",
            *(f"{name}: {text}" for name, text in results.items()),
            sep="\n  ",
            flush=True,
        )


if __name__ == "__main__":
    main()
