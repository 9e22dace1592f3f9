"""Small synthetic campaigns for the root-cause analysis."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import titerwatch
from titerwatch.analysis.batch import DAY, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.profiling import profile_of
from titerwatch.simulator.campaign import campaign

PLAIN_TIME = np.arange(480) * DAY / 40


def cases_of(runs):
    return [Case(run.batch.name, profile_of(run.batch), run.offline, run.titer) for run in runs]


@cache
def simulated(seed, cause, **options):
    """The campaign, sampled every five minutes for speed, and its cases."""
    made = campaign(seed, cause=cause, interval=300.0, **options)
    return made, cases_of(made.runs)


def plain_cases(seed=0, high=6, low=14, change=None, tags=("a", "b", "c")):
    """Twelve days of noise without transitions. `change(days, values)` alters each low batch in place."""
    random = np.random.default_rng(seed)
    cases = []
    for number, is_high in enumerate(random.permutation([True] * high + [False] * low)):
        values = 10.0 * np.arange(1, len(tags) + 1) + random.normal(0, 1, (len(PLAIN_TIME), len(tags)))
        if change and not is_high:
            change(PLAIN_TIME / DAY, values)
        batch = Batch(f"P{number + 1}", PLAIN_TIME, values, tags)
        cases.append(Case(batch.name, profile_of(batch), outcome=2.0 + 2 * is_high + random.normal(0, 0.1)))
    return cases


def lab_cases(seed=0, high=6, low=14, shift=0.0, draw=None):
    """Offline data alone. Glucose is `shift` SDs higher on days 5 to 7 of the low batches."""
    random = np.random.default_rng(seed)
    cases = []
    for number, is_high in enumerate(random.permutation([True] * high + [False] * low)):
        values = draw(random, (10, 3)) if draw else random.normal(20, 1, (10, 3))
        values[4:7, 0] += shift * (not is_high)
        frame = pd.DataFrame(values, np.arange(1.0, 11), ["glucose", "lactate", "osmolality"])
        cases.append(Case(f"L{number + 1}", offline=frame, outcome=2.0 + 2 * is_high + random.normal(0, 0.1)))
    return cases


def graded_cases(seed=0, count=26, cause=0.0, strain=0.0, drift=0.0):
    """Offline data alone, and a titer that falls with three things, each by so many SDs of its own noise.

    The `cause` is glucose on days 5 to 7. The `strain` also sets the lactate, and the `drift` over the
    calendar moves the osmolality; neither of these two has any effect of its own.
    """
    random, cases = np.random.default_rng(seed), []
    strains, dates = random.permutation(count) % 2 * 2 - 1, np.linspace(-1.7, 1.7, count)
    for number, (dose, kind, date) in enumerate(zip(random.normal(size=count), strains, dates, strict=True)):
        values = random.normal(20, 1, (10, 3)) + np.array(
            [0, 2 * kind * bool(strain), 2 * date * bool(drift)]
        )
        values[4:7, 0] += 2 * dose
        frame = pd.DataFrame(values, np.arange(1.0, 11), ["glucose", "lactate", "osmolality"])
        titer = 3 + 0.1 * (random.normal() - cause * dose - strain * kind - drift * date)
        cases.append(Case(f"L{number + 1}", offline=frame, outcome=titer, context={"strain": f"S{kind + 2}"}))
    return cases


def with_column(cases, name, values_of):
    return [replace(case, offline=case.offline.assign(**{name: values_of(case)})) for case in cases]


def explain_titers(inline=None, offline=None, titers=None, **options):
    return titerwatch.explain(inline, offline, titers, outcome="titer", threshold=3, **options)


def titers_of(names, bad):
    return pd.Series({name: 2.0 if name in bad else 4.0 for name in names})


def every_evidence(result):
    return [each for finding in result["findings"] for each in (finding, *finding["also"])]
