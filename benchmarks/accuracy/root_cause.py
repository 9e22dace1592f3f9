"""How often `explain` names the planted cause, and how often it claims one where there is none.

python -m benchmarks.accuracy.root_cause [--campaigns 105] [--null 200] [--seed 500000]

Each synthetic campaign has 6 high and 20 low batches, and goes from raw samples through the whole pipeline.
"""

import argparse
import sys
import warnings
from collections import defaultdict

import numpy as np
from ccpca import CCPCA

from rigs.case_study import PAPER_BASES
from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.case import Case
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.rootcause.ccpca import map_clusters
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.rootcause.features.table import describe_cases
from titerwatch.simulator.campaign import CASE_STUDY, CAUSES, campaign

FIXED_ALPHAS = (0, 1, 10, 1000)


def explained(made, **grouping):
    cases = [Case(run.batch.name, profile_of(run.batch), run.offline, run.titer) for run in made.runs]
    return explain(cases, outcome="titer", grouping=Grouping(made.threshold, **grouping))


def papers_pipeline(result, low):
    """The top variable of the ccpca package with its defaults, on the paper's features and bases."""
    bases = {}
    # A planted step can add a phase, which then gets the last phase's bases, or is too short for them.
    for fit in result.described.fits:
        wanted = PAPER_BASES.get((fit.tag, min(fit.span.number, 5)), fit.basis)
        bases[fit.tag, fit.span.number] = wanted if wanted.count <= len(fit.curve) else fit.basis
    features = describe_cases(result.cases, result.described.inputs, bases=bases, windows=False).papers
    # The package divides by each feature's SD in the background, and takes no NaN.
    background = features.values[low]
    features = features.where(np.fmax.reduce(background) > np.fmin.reduce(background))
    values = np.where(np.isnan(features.values), mean_present(features.values), features.values)
    with warnings.catch_warnings(action="ignore"):
        loadings = CCPCA().fit(values[~low], values[low]).get_feat_contribs()
    return features.features[np.abs(loadings).argmax()].variable


def judge(made):
    result = explained(made)
    low = np.array([case.outcome < made.threshold for case in result.cases])
    first, right = result.findings[0], made.variables
    marks = {
        "First finding is right": first.variable in right,
        "... and reliable": first.variable in right and first.reliable,
        "Some reliable finding is wrong": any(
            f.reliable and f.variable not in right for f in result.findings
        ),
        "Top ccPCA contribution is right": result.comparisons[0].map.contributions[0][0].variable in right,
        "The paper's plain pipeline is right": papers_pipeline(result, low) in right,
    }
    for alpha in FIXED_ALPHAS:
        fixed = map_clusters(result.described.measured, result.comparisons[0].target, [alpha])
        marks[f"ccPCA at alpha {alpha}"] = fixed.contributions[0][0].variable in right
    return marks


def case_study(seed):
    result = explained(campaign(seed, cause=CASE_STUDY, remedied=6, high_first=True), change="B027")
    first, second = sorted(result.comparisons, key=lambda each: each.bad.name == "after")
    found = {each.variable: each.lead.feature.span for each in first.findings if each.reliable}
    remedy = second.findings[0]
    return {
        "Case study: volume and late viability": "volume" in found
        and "viability" in found
        and found["viability"].start >= 9,
        "Case study: the remedy is late volume": remedy.reliable
        and remedy.variable == "volume"
        and remedy.lead.feature.span.end > 10,
    }


def show(title, rows):
    print(f"\n{title}")
    for name, marks in rows.items():
        print(f"  {name}: {sum(marks)} of {len(marks)} ({np.mean(marks):.0%})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--campaigns", type=int, default=105, help="at each size")
    parser.add_argument("--null", type=int, default=200)
    parser.add_argument("--case-studies", type=int, default=20)
    parser.add_argument("--seed", type=int, default=500_000)
    arguments = parser.parse_args()
    for block, size in enumerate((5.0, 2.5)):
        rows, by_kind = defaultdict(list), defaultdict(list)
        for number in range(arguments.campaigns):
            kind = CAUSES[number % len(CAUSES)]
            marks = judge(campaign(arguments.seed + 10_000 * block + number, cause=kind, size=size))
            print(".", end="", file=sys.stderr, flush=True)
            by_kind[f"First finding is right, {kind}"].append(marks["First finding is right"])
            for name, mark in marks.items():
                rows[name].append(mark)
        show(f"A cause of {size:g} between-batch SDs", rows | by_kind)
    nulls = [
        explained(campaign(arguments.seed + 20_000 + number, cause=None)).reliable
        for number in range(arguments.null)
    ]
    show("No cause", {"Called reliable": nulls})
    rows = defaultdict(list)
    for number in range(arguments.case_studies):
        for name, mark in case_study(arguments.seed + 30_000 + number).items():
            rows[name].append(mark)
    show("Shaped like the paper's case study", rows)


if __name__ == "__main__":
    main()
