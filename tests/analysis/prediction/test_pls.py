import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression

from titerwatch.analysis.prediction.estimators import PlsRegressor
from titerwatch.analysis.prediction.pls import components, solve


def sample(seed, rows, variables):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, variables)) + rng.normal(size=(rows, variables))
    y = x @ rng.normal(size=variables) + rng.normal(size=rows)
    return x * rng.uniform(0.2, 5, variables) + 100, y


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(10, 60), st.integers(6, 80), st.booleans())
def test_every_component_count_agrees_with_scikit_learn(seed, rows, variables, scale):
    x, y = sample(seed, rows + 5, variables)
    for count in range(1, 7):
        predicted = PlsRegressor(count, scale=scale).fit(x[5:], y[5:]).predict(x[:5])
        reference = PLSRegression(count, scale=scale).fit(x[5:], y[5:])
        np.testing.assert_allclose(predicted, reference.predict(x[:5]), rtol=1e-7, atol=1e-7)


def test_vip_agrees_with_the_formula_on_scikit_learns_model():
    x, y = sample(1, 25, 12)
    reference = PLSRegression(4).fit(x, y)
    explained = reference.y_loadings_[0] ** 2 * (reference.x_scores_**2).sum(axis=0)
    expected = np.sqrt(12 * reference.x_weights_**2 @ explained / explained.sum())
    np.testing.assert_allclose(PlsRegressor(4).fit(x, y).vip_, expected, rtol=1e-8)


def test_stacked_fits_equal_fits_to_their_own_rows():
    x, y = sample(2, 12, 30)
    train = ~np.eye(12, dtype=bool)
    stacked, _ = solve(x * train[..., None], y * train, 3)
    for left_out in range(12):
        alone, _ = solve(np.delete(x, left_out, axis=0), np.delete(y, left_out), 3)
        np.testing.assert_allclose(stacked[left_out], alone, atol=1e-8)


def test_a_subset_equals_a_fit_to_its_own_variables():
    x, y = sample(3, 20, 9)
    x, y = x - x.mean(axis=0), y - y.mean()
    keep = np.array([[True] * 9, [True, False, True] * 3])
    coefficients = sum(part.step for part in components(x, y, 3, keep))[1]
    reference = PLSRegression(3, scale=False).fit(x[:, keep[1]], y)
    np.testing.assert_allclose(coefficients[keep[1]], reference.coef_[0], rtol=1e-8)
    assert not coefficients[~keep[1]].any()


@pytest.mark.parametrize(("rows", "variables"), [(4, 20), (30, 2)])
def test_components_beyond_the_rank_change_nothing(rows, variables):
    x, y = sample(4, rows, variables)
    coefficients, _ = solve(x - x.mean(axis=0), y - y.mean(), 8)
    np.testing.assert_allclose(coefficients[-1], coefficients[min(rows - 1, variables) - 1], atol=1e-9)


def test_constants_give_the_mean():
    x, y = sample(5, 10, 3)
    np.testing.assert_allclose(PlsRegressor().fit(np.full_like(x, 0.1), y).predict(x), y.mean())
    np.testing.assert_allclose(PlsRegressor().fit(x, np.full(10, 0.7)).predict(x), 0.7)
