import numpy as np
import pytest
from ccpca import CCPCA
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.campaigns import lab_cases
from titerwatch.analysis.rootcause.ccpca import ALPHAS, ccpca, weighting
from titerwatch.analysis.rootcause.explain import Grouping, explain

BACKGROUND = np.arange(26) >= 6


def matrix(seed, features):
    values = np.random.default_rng(seed).normal(size=(26, features))
    values[BACKGROUND, 0] += 3
    return values


def slow_component(values, alpha):
    return np.linalg.eigh(np.cov(values.T) - alpha * np.cov(values[BACKGROUND].T))[1][:, -1]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 99), st.integers(2, 80), st.sampled_from([0.0, 0.5, 1.0, 3.0]))
def test_the_first_component_solves_equation_6(seed, features, alpha):
    values = matrix(seed, features)
    assert abs(
        ccpca(values, BACKGROUND, [alpha]).components[:, 0] @ slow_component(values, alpha)
    ) == pytest.approx(1)


@pytest.mark.parametrize("alpha", [0.1, 1.0, 10.0])
def test_both_components_agree_with_the_ccpca_package(alpha):
    values = matrix(1, 120)
    theirs = CCPCA(standardize=False).fit(values[~BACKGROUND], values[BACKGROUND], alpha=alpha).components_
    np.testing.assert_allclose(
        np.abs(ccpca(values, BACKGROUND, [alpha]).components.T @ theirs), np.eye(2), atol=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_many_batches_mixed_into_fewer_give_nearly_the_same_first_component(seed):
    random, background = np.random.default_rng(seed), np.arange(400) >= 100
    values = random.normal(size=(400, 300)) + 2 * np.outer(background, np.arange(300) < 10)
    centre, weight = weighting(values, background)
    values = (values - centre) * weight
    ours = ccpca(values, background)
    exact = np.linalg.eigh(np.cov(values.T) - ours.alpha * np.cov(values[background].T))[1][:, -1]
    assert abs(ours.components[:, 0] @ exact) > 0.995


def test_the_chosen_alpha_best_recovers_the_difference_of_the_means():
    values = matrix(2, 40)
    apart = values[BACKGROUND].mean(axis=0) - values[~BACKGROUND].mean(axis=0)
    chosen = ccpca(values, BACKGROUND)
    assert chosen.alpha == max(ALPHAS, key=lambda alpha: abs(slow_component(values, alpha) @ apart))
    assert chosen.components[:, 0] @ apart > 0


def test_a_weight_is_the_effect_size_over_the_pooled_sd():
    values = matrix(3, 5) * [1, 10, 100, 0.1, 0]
    good, bad = values[~BACKGROUND, :4], values[BACKGROUND, :4]
    sd = np.sqrt((5 * good.var(axis=0, ddof=1) + 19 * bad.var(axis=0, ddof=1)) / 24)
    expected = np.abs(bad.mean(axis=0) - good.mean(axis=0)) / sd / sd
    np.testing.assert_allclose(weighting(values, BACKGROUND)[1], [*expected, 0])


def share_of_pairs_in_order(seed, shift):
    result = explain(lab_cases(seed, shift=shift), outcome="titer", grouping=Grouping(3))
    x = result.comparisons[0].map.points[:, 0]
    low = np.array([case.outcome < 3 for case in result.cases])
    return np.mean(x[low][:, None] > x[~low])


def test_the_map_parts_real_groups_and_mingles_false_ones():
    assert share_of_pairs_in_order(0, shift=4) == 1
    assert np.mean([share_of_pairs_in_order(seed, shift=0) for seed in range(20)]) < 0.62
