"""An outcome as a number against its split: python -m benchmarks.accuracy.graded_causes [--penicillin FOLDER]

The synthetic campaigns have 26 batches of three lab values. The split is at the median. FOLDER holds runs of
IndPenSim (Goldrick et al., 2019), of which those with no planted fault lose titer as their PAA builds up.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.root_cause import show
from rigs.campaigns import graded_cases
from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.connector.files.offline import read_offline

# Each campaign's effects, in SDs of the titer's own noise, and the factors that are allowed for.
CAMPAIGNS = {
    "A graded cause": ({"cause": 1.0}, ()),
    "No cause": ({}, ()),
    "Two strains, no cause": ({"strain": 1.5}, ()),
    "Two strains, no cause, --within strain": ({"strain": 1.5}, ("strain",)),
    "Two strains and a graded cause": ({"cause": 1.0, "strain": 1.5}, ()),
    "Two strains and a graded cause, --within strain": ({"cause": 1.0, "strain": 1.5}, ("strain",)),
    "A drift, no cause": ({"drift": 1.5}, ()),
    "A drift and a graded cause": ({"cause": 1.0, "drift": 1.5}, ()),
}


def both_ways(cases, within=()):
    for way, threshold in (("number", None), ("split", float(np.median([case.outcome for case in cases])))):
        yield way, explain(cases, outcome="titer", grouping=Grouping(threshold, within=within))


def leads(result, variable):
    return result.reliable and result.findings[0].variable == variable


def synthetic(seeds, effects, within):
    rows = defaultdict(list)
    for seed in seeds:
        for way, result in both_ways(graded_cases(seed, **effects), within):
            if "cause" in effects:
                rows[f"{way}: the cause is first and reliable"].append(leads(result, "glucose"))
            else:
                rows[f"{way}: called reliable"].append(result.reliable)
                rows[f"{way}: ... with no warning"].append(result.reliable and not result.warnings)
    return rows


def penicillin(folder, random, draws):
    """The lab values of the first five days, before the runs visibly fail, of 16 runs at a time."""
    truth = pd.read_csv(folder / "truth.csv", index_col="batch")
    titers = pd.read_csv(folder / "outcomes.csv", index_col="batch").titer
    labs, rows = read_offline(folder / "offline.csv"), defaultdict(list)
    for _ in range(draws):
        names = random.choice(truth.index[truth.fault.isna()], 16, replace=False).tolist()
        early = [labs[name].drop(columns="penicillin").loc[:5] for name in names]
        for shuffled, outcomes in enumerate((titers[names].to_numpy(), random.permutation(titers[names]))):
            cases = [
                Case(n, offline=lab, outcome=t) for n, lab, t in zip(names, early, outcomes, strict=True)
            ]
            for way, result in both_ways(cases):
                label = "with shuffled titers, called reliable" if shuffled else "PAA is first and reliable"
                rows[f"{way}: {label}"].append(result.reliable if shuffled else leads(result, "PAA"))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--penicillin", type=Path)
    parser.add_argument("--campaigns", type=int, default=100, help="with a cause; twice as many without")
    parser.add_argument("--seed", type=int, default=810_000)
    arguments = parser.parse_args()
    if arguments.penicillin:
        show("Penicillin", penicillin(arguments.penicillin, np.random.default_rng(arguments.seed), 60))
    for title, (effects, within) in CAMPAIGNS.items():
        count = arguments.campaigns * (1 if "cause" in effects else 2)
        show(title, synthetic(range(arguments.seed, arguments.seed + count), effects, within))


if __name__ == "__main__":
    main()
