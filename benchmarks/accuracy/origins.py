"""How often `explain` names the origin of a fault that spreads, in this project's harder simulated plant.

python -m benchmarks.accuracy.origins [--campaigns 100] [--mixed 20] [--null 100] [--seed 900000]

Each synthetic campaign has 20 good and 6 bad batches, sampled every 10 minutes.
In half of them the fault strikes each bad batch alike, and in half at another time and size in each.
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.accuracy.root_cause import show
from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.case import Case
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.rootcause.ccpca import ccpca
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.rootcause.features.inline import measure
from titerwatch.reports.explanation_summary import first_screen
from titerwatch.simulator.plant.campaign import plant_campaign
from titerwatch.simulator.plant.faults import KINDS, draw_fault

COMPONENTS = 3
INTERVAL = 600.0


def explained(made):
    cases = [
        Case(run.batch.name, profile_of(run.batch), run.offline, group)
        for run, group in zip(made.runs, made.groups, strict=True)
    ]
    return explain(cases, outcome="quality", grouping=Grouping(good="good", bad="bad"))


def papers_pipeline(result, bad):
    """The tallest bar of ccPCA at alpha 1, on the paper's features as z-scores.

    The ccpca package solves a features × features problem, which takes minutes for this plant.
    """
    features = result.described.papers
    centred = features.values - mean_present(features.values)
    sd = np.sqrt(mean_present(centred**2))
    loadings = ccpca(np.nan_to_num(centred / np.where(sd > 1e-9, sd, np.inf)), bad, [1.0]).components[:, 0]
    return features.features[np.abs(loadings).argmax()].variable


def multiway_pca(result, bad):
    """The tallest bar of a contribution plot: batch-wise unfolding, autoscaled, with the good batches' model.

    Each variable's bar is its mean squared prediction error in the bad batches.
    """
    described = result.described
    tags, timeline = list(described.inputs.tags), described.timeline
    blocks = dict(zip(tags, measure(timeline, tags, timeline.moments)["level"], strict=True))
    blocks |= {name: sampled.values for name, sampled in described.offline.items() if name not in blocks}
    names = np.repeat(list(blocks), [len(each) for each in blocks.values()])
    values = np.vstack(list(blocks.values())).T
    values = values - mean_present(values[~bad])
    sd = np.sqrt(mean_present(values[~bad] ** 2))
    scaled = np.nan_to_num(values / np.where(sd > 1e-9, sd, np.inf))
    loadings = np.linalg.svd(scaled[~bad], full_matrices=False)[2][:COMPONENTS]
    errors = np.square(scaled[bad] - scaled[bad] @ loadings.T @ loadings).mean(axis=0)
    return max(blocks, key=lambda name: errors[names == name].mean())


def origin_marks(made, result):
    faults = {run.batch.name: run.fault for run in made.runs}
    return [
        any(each.variable in faults[story.case.name].tags for each in story.excursions[:1])
        for story in result.stories
    ]


def one_cause(seed, kind, alike):
    made = plant_campaign(seed, causes=[draw_fault(seed, kind) if alike else kind], interval=INTERVAL)
    result, right = explained(made), {tag for run in made.runs if run.fault for tag in run.fault.tags}
    bad = np.array([case.outcome == "bad" for case in result.cases])
    first = result.findings[0]
    if first.variable not in right:
        print(
            f"  missed: seed {seed}, {kind}, {'alike' if alike else 'varied'}: {first.lead.feature}",
            flush=True,
        )
    return {
        "The first finding is the origin": [first.variable in right],
        f"... where the fault strikes {'alike' if alike else 'at varied times'}": [first.variable in right],
        "The paper's plain pipeline names it": [papers_pipeline(result, bad) in right],
        "Multiway PCA names it": [multiway_pca(result, bad) in right],
        "A bad batch's own origin is right": origin_marks(made, result),
    }


def three_causes(seed):
    made = plant_campaign(seed, causes=3, interval=INTERVAL)
    result = explained(made)
    return {
        "Said to have failed in different ways": ["different ways" in first_screen(result).ways],
        "A bad batch's own origin is right": origin_marks(made, result),
    }


def no_cause(seed):
    result = explained(plant_campaign(seed, causes=0, interval=INTERVAL))
    return {
        "A cause is claimed": [result.reliable or first_screen(result).ways_lead],
        "A batch is given an origin": [bool(story.excursions) for story in result.stories],
    }


def tally(title, campaigns):
    rows = defaultdict(list)
    for marks in campaigns:
        for name, own in marks.items():
            rows[name] += own
    show(title, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--campaigns", type=int, default=100)
    parser.add_argument("--mixed", type=int, default=20)
    parser.add_argument("--null", type=int, default=100)
    parser.add_argument("--seed", type=int, default=900_000)
    arguments = parser.parse_args()
    seed, kinds = arguments.seed, list(KINDS)
    single = (one_cause(seed + n, kinds[n // 2 % len(kinds)], n % 2 == 0) for n in range(arguments.campaigns))
    tally("One cause", single)
    tally("Three causes", (three_causes(seed + 10_000 + n) for n in range(arguments.mixed)))
    tally("No cause", (no_cause(seed + 20_000 + n) for n in range(arguments.null)))


if __name__ == "__main__":
    main()
