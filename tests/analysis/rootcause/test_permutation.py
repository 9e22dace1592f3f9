from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats

from rigs.campaigns import lab_cases
from titerwatch.analysis.rootcause.evidence import permutation
from titerwatch.analysis.rootcause.evidence.difference import difference, slope
from titerwatch.analysis.rootcause.evidence.findings import Search
from titerwatch.analysis.rootcause.evidence.target import Target
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.rootcause.features.table import describe_cases, find_inputs
from titerwatch.analysis.rootcause.groups.allowance import Allowance
from titerwatch.analysis.signal.declared import NOTHING_DECLARED


def two_groups(bad):
    return Target(Allowance(np.arange(len(bad)), np.zeros(len(bad), int)), bad)


def slow_scores(values, members):
    scores = []
    for column in values.T:
        inside, outside = column[members & np.isfinite(column)], column[~members & np.isfinite(column)]
        if min(len(inside), len(outside)) < 2:
            scores.append(0)
            continue
        t, n = stats.ttest_ind(inside, outside).statistic, len(inside) + len(outside)
        scores.append(np.sign(t) * np.sqrt((n - 2.5) * np.log(1 + t * t / (n - 2))))
    return np.array(scores)


@pytest.fixture
def gappy():
    random = np.random.default_rng(0)
    values = random.normal(size=(9, 8))
    values[:3, 0] += 4
    values[random.uniform(size=values.shape) < 0.12] = np.nan
    return values, np.arange(9) < 3


def test_p_values_equal_those_of_trying_every_grouping_with_scipys_t_test(gappy):
    values, members = gappy
    observed = slow_scores(values, members)
    maxima = [abs(slow_scores(values, np.isin(range(9), each))).max() for each in combinations(range(9), 3)]
    np.testing.assert_allclose(permutation.scores(values, two_groups(members)), observed)
    ours = permutation.null_maxima(values, two_groups(members))
    np.testing.assert_allclose(np.sort(ours), np.sort(maxima), atol=1e-3)
    expected = [np.mean(np.array(maxima) >= abs(score) - 1e-9) for score in observed]
    np.testing.assert_allclose(permutation.p_values(observed, ours), expected)


def test_leaving_a_batch_out_equals_scoring_without_it(gappy):
    values, members = gappy
    slow = [slow_scores(np.delete(values, row, axis=0), np.delete(members, row)) for row in range(9)]
    np.testing.assert_allclose(permutation.scores(values, two_groups(members), leaving_out=True), slow)


def regression(x, y, *terms):
    """The coefficient of `x` in a plain least-squares fit, its standard error and its degrees of freedom."""
    design = np.column_stack([x, *terms])
    sizes, (left,), *_ = np.linalg.lstsq(design, y)
    freedom = len(y) - design.shape[1]
    return sizes[0], np.sqrt(left / freedom * np.linalg.inv(design.T @ design)[0, 0]), freedom


def slow_score(x, y, *terms):
    size, error, freedom = regression(x, y, *terms)
    return np.sign(size) * np.sqrt((freedom - 0.5) * np.log(1 + (size / error) ** 2 / freedom))


@pytest.mark.parametrize("drift", [0, 1, 2])
def test_scores_and_slopes_equal_those_of_a_regression_on_the_known_factors_too(drift):
    random, strata = np.random.default_rng(drift), np.arange(11) % 2
    values, outcome = random.normal(size=(11, 4)) + 5 * strata[:, None], random.normal(size=11) - 3 * strata
    allowance = Allowance(np.arange(11), strata, ("strain",), drift)
    terms = strata, *(np.arange(11.0) ** power for power in range(drift + 1))
    target = Target(allowance, allowance.rest(outcome) < 0, outcome)
    expected = [-slow_score(column, outcome, *terms) for column in values.T]
    np.testing.assert_allclose(permutation.scores(values, target), expected)
    size, error, freedom = regression(values[:, 0], outcome, *terms)
    assert slope(values[:, 0], outcome, allowance).interval == pytest.approx(
        stats.t.interval(0.95, freedom, size, error)
    )


def test_the_null_is_that_of_every_order_of_the_outcomes_inside_each_stratum():
    random, strata = np.random.default_rng(0), np.arange(7) // 4
    values, outcome = random.normal(size=(7, 3)), random.normal(size=7) + 9 * strata
    target = Target(Allowance(np.arange(7), strata, ("strain",)), np.arange(7) % 2 == 0, outcome)
    maxima = [
        max(abs(slow_score(column, outcome[[*first, *second]], strata, 1 - strata)) for column in values.T)
        for first, second in product(permutations(range(4)), permutations(range(4, 7)))
    ]
    np.testing.assert_allclose(np.sort(permutation.null_maxima(values, target)), np.sort(maxima), atol=1e-3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, shape: random.standard_cauchy(shape),
        lambda random, shape: (random.uniform(size=shape) < 0.15).astype(float),
        lambda random, shape: np.where(
            random.uniform(size=shape) < 0.4, np.nan, random.lognormal(0, 2, shape)
        ),
    ],
    ids=["heavy tails", "ties", "gaps"],
)
def test_over_all_groupings_the_share_called_reliable_stays_within_the_level(draw):
    cases = lab_cases(high=4, low=6, draw=draw)
    described = describe_cases(cases, find_inputs(cases, "titer"))
    groupings = [two_groups(np.isin(range(10), bad)) for bad in combinations(range(10), 4)]
    found = [Search(described, groups, NOTHING_DECLARED, 1).findings({}) for groups in groupings]
    called = [any(finding.reliable for finding in findings) for findings in found]
    assert 0 < np.mean(called) <= permutation.LEVEL


def test_one_wild_batch_does_not_hide_a_real_difference():
    cases = lab_cases(shift=4)
    cases[0] = replace(cases[0], offline=cases[0].offline * 1000)
    finding = explain(cases, outcome="titer", grouping=Grouping(3)).findings[0]
    assert (finding.variable, finding.reliable) == ("glucose", True)
    assert finding.lead.difference.value == pytest.approx(4, abs=2)
    assert finding.lead.set_aside == [0]


def test_intervals_and_tests_equal_scipys():
    before, after = [2.9, 3.0, 2.7, 2.85, np.nan], [3.3, 3.0, 3.6]
    ours, welch = difference(before, after), stats.ttest_ind(after, before[:4], equal_var=False)
    assert ours.p_value == pytest.approx(welch.pvalue)
    assert ours.interval == pytest.approx(tuple(welch.confidence_interval()))
    assert ours.p_rise == pytest.approx(stats.ttest_ind(after, before[:4], alternative="greater").pvalue)
