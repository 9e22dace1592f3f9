"""Origins in another team's simulated plant: python -m benchmarks.accuracy.origins_penicillin FOLDER

FOLDER holds runs of IndPenSim (Goldrick et al., 2019): inline.parquet, offline.csv, outcomes.csv, and
truth.csv with each planted fault's tag and onset in hours. A good run has no fault, and over 27 g/L.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.root_cause import show
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.api.campaign import read_campaign
from titerwatch.connector.files.options import ReadOptions
from titerwatch.reports.explanation import as_json

GOOD_TITER = 27
ON_TIME_HOURS = 1.5


def origins(cases, good, others):
    """Each of the `others` is called bad, whatever its titer, so that it is judged and shapes nothing."""
    labels = dict.fromkeys(good, "good") | dict.fromkeys(others, "bad")
    # The lab's penicillin is the titer so far, which only a numeric outcome would show.
    labelled = [
        replace(cases[name], outcome=label, offline=cases[name].offline.drop(columns="penicillin"))
        for name, label in labels.items()
    ]
    report = as_json(explain(labelled, outcome="quality", grouping=Grouping(good="good", bad="bad")))
    return {each["batch"]: each for each in report["origins"]}


def read_runs(folder, good_titer):
    """All runs, the planted faults, and the names of the other runs that were good and that failed."""
    tables = (folder / name for name in ("inline.parquet", "offline.csv", "outcomes.csv"))
    cases = read_campaign(*tables, "titer", ReadOptions(), lambda batch: None).cases
    truth = pd.read_csv(folder / "truth.csv", index_col="batch")
    faults, unplanted = truth.dropna(subset="fault"), truth.index[truth.fault.isna()]
    good = [name for name in unplanted if cases[name].outcome > good_titer]
    failed = [name for name in unplanted if name not in good]
    return cases, faults, good, failed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--picks", type=int, default=5)
    parser.add_argument("--seed", type=int, default=900_000)
    arguments = parser.parse_args()
    cases, faults, good, failed = read_runs(arguments.folder, GOOD_TITER)
    random, rows = np.random.default_rng(arguments.seed), defaultdict(list)
    for _ in range(arguments.picks):
        picked = random.choice(good, 20, replace=False).tolist()
        unseen = [name for name in good if name not in picked]
        found = origins(cases, picked, [*faults.index, *unseen])
        for name, fault in faults.iterrows():
            origin = found.get(name, {"variable": None})
            right = origin["variable"] == fault.tag and abs(origin["start"] - fault.onset) <= ON_TIME_HOURS
            rows[f"Right tag and onset: {fault.fault}"].append(right)
        rows["An unseen good run is given an origin"] += [name in found for name in unseen]
        for group in (failed, random.choice(failed, 8, replace=False)):
            chosen = [cases[name] for name in (*picked, *group)]
            first = explain(chosen, outcome="titer", grouping=Grouping(GOOD_TITER)).findings[0]
            rows[f"PAA is first for {len(group)} runs that failed by themselves"].append(
                first.variable == "PAA"
            )
    show(f"{arguments.picks} picks of 20 good runs", dict(sorted(rows.items())))


if __name__ == "__main__":
    main()
