"""What is lost when Equation 7 is swapped for a difference of means, or when one rule is switched off.

python -m benchmarks.accuracy.ablation FOLDER [--means]

FOLDER holds the public data. With `--means`, a value's distance to its k nearest neighbours becomes its
distance to the window's mean, and all else stays. Several thresholds are tried, so that the swap is not
judged at one that suits only the kNN. A last run leaves out regimes too: a plain test of means.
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
    "most_steps": 10**6,
    "dilution": 1.0,
    "inside": 13 * 60.0,
}


def use_means():
    """Must come before anything is compiled, and keeps the result out of the real cache."""
    from numba import njit

    from titerwatch.analysis.transitions import regimes, steps

    @njit
    def to_mean(value, window, k, usual=0.0, scratch=None):
        return abs(value - sum(window) / len(window))

    steps.distance = steps.distance_bound = regimes.distance = to_mean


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
            changes = [{"threshold": each, "regime_threshold": each * 5 / 8} for each in (4.0, 6.0, 8.0)]
            changes.append({"threshold": 6.0, "regime_threshold": np.inf})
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
