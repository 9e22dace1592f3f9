"""Warnings and origins beside a multiway PCA: python -m benchmarks.accuracy.multiway FOLDER

FOLDER is that of `origins_penicillin`. The peer is the online chart of Nomikos and MacGregor (1995) on
scikit-learn's PCA: it projects the batch so far, and warns when its latest error passes the highest
that any good batch had when it was left out. Its origin is the tallest contribution then. Both start from
cleaned batches in memory, and fit their history anew for each pick.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.origins_penicillin import ON_TIME_HOURS, read_runs
from benchmarks.accuracy.root_cause import show
from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.batch import HOUR
from titerwatch.analysis.monitor.excursions import excursions

COMPONENTS = 3


def contributions(history, batches):
    """The squared prediction errors, (batches, times, tags), each from the times up to it."""
    centre, spread = history.mean(axis=0), history.std(axis=0)
    spread = np.maximum(spread, spread.mean(axis=0) / 2 + 1e-9)
    pca = PCA(COMPONENTS).fit(((history - centre) / spread).reshape(len(history), -1))
    loadings, scaled = pca.components_.T.reshape(*centre.shape, -1), (batches - centre) / spread
    inverses = np.linalg.pinv((loadings.mT @ loadings).cumsum(axis=0), hermitian=True)
    scores = (scaled.swapaxes(0, 1) @ loadings).cumsum(axis=0) @ inverses
    return (scaled - (scores @ loadings.mT).swapaxes(0, 1)) ** 2


def multiway_pca(good, others):
    profile, rows = good[0].profile, min(len(case.profile.time) for case in good)
    history, batches = (
        np.array([pd.DataFrame(case.profile.mean).reindex(range(rows)).ffill().bfill() for case in cases])
        for cases in (good, others)
    )
    left_out = (contributions(np.delete(history, n, axis=0), history[[n]]) for n in range(len(history)))
    limit = max(each.sum(axis=2).max() for each in left_out)
    for errors in contributions(history, batches):
        over = np.flatnonzero(errors.sum(axis=1) > limit)
        yield (profile.tags[errors[over[0]].argmax()], profile.time[over[0]]) if len(over) else None


def titerwatch(good, others):
    baseline = fit_baseline(good)
    for case in others:
        yield next(((each.variable, each.start) for each in excursions(baseline, case)), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--good", type=float, default=27, help="the titer above which a sound run is good")
    parser.add_argument("--seed", type=int, default=900_000)
    arguments = parser.parse_args()
    cases, faults, good, _ = read_runs(arguments.folder, arguments.good)
    threadpool_limits(1)  # On matrices so small, BLAS's threads make the peer five times slower.
    for method in (titerwatch, multiway_pca):
        random, rows, began = np.random.default_rng(arguments.seed), defaultdict(list), time.perf_counter()
        for _ in range(5):
            picked = random.choice(good, 20, replace=False).tolist()
            names = [*faults.index, *(name for name in good if name not in picked)]
            found = method([cases[name] for name in picked], [cases[name] for name in names])
            for name, origin in zip(names, found, strict=True):
                if name in good:
                    rows["An unseen good run is given an origin"].append(origin is not None)
                    continue
                fault, (tag, start) = faults.loc[name], origin or (None, 0)
                right = tag == fault.tag and abs(start / HOUR - fault.onset) <= ON_TIME_HOURS
                rows[f"Right tag and onset: {fault.fault}"].append(right)
                rows["Right tag and onset: all faults"].append(right)
        show(f"{method.__name__}, in {time.perf_counter() - began:.1f} s", dict(sorted(rows.items())))


if __name__ == "__main__":
    main()
