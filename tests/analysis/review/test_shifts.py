import numpy as np
from scipy.signal import lfilter

from titerwatch.analysis.review.shifts import find_shifts


def rows_of(values, level=0.04):
    return [shift.row for shift in find_shifts(np.asarray(values, float)[:, None], level, skip_lone=True)[0]]


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def test_a_shift_of_two_sds_is_dated_and_a_stable_campaign_has_none():
    dated = false = 0
    for seed in range(100):
        values, row = noise(seed, 50), 10 + seed % 31
        false += bool(rows_of(values))
        values[row:] -= 2
        dated += any(abs(found - row) <= 2 for found in rows_of(values))
    assert dated >= 85
    assert false <= 6


def test_hundreds_of_stable_charts_share_one_chance_of_a_false_shift():
    campaigns = [np.exp(noise(seed, 30, 200) * np.linspace(0.1, 1.5, 200)) for seed in range(20)]
    assert sum(any(find_shifts(values, 0.02)) for values in campaigns) <= 2


def test_the_one_chart_that_shifted_is_found_among_hundreds_with_gaps():
    values = noise(1, 50, 200)
    values[30:, 7] += 5
    values[[3, 30], 7] = values[:25, 100:] = np.nan
    found = find_shifts(values, 0.02)
    assert {column: [each.row for each in own] for column, own in enumerate(found) if own} == {7: [31]}


def test_an_episode_has_a_start_and_an_end():
    values = noise(2, 50)
    values[20:32] -= 5
    first, second = find_shifts(values[:, None], 0.04)[0]
    assert (first.since, first.row, first.until, second.row, second.until) == (0, 20, 32, 32, 50)


def test_failed_batches_are_no_shift_and_hide_none():
    values = noise(3, 50)
    values[[8, 17, 49]] -= 30
    assert rows_of(values) == []
    values[35:] -= 4
    assert rows_of(values) == [35]


def test_an_altered_set_point_is_a_shift_and_a_constant_is_none():
    assert rows_of([37.0] * 24 + [36.5] * 6) == [24]
    assert rows_of([0.1] * 30) == rows_of([1, 9]) == []


def test_a_steady_drift_is_called_gradual():
    shifts = find_shifts((noise(4, 50) + np.linspace(0, 3.5, 50))[:, None], 0.04)[0]
    assert [each.gradual for each in shifts] == [True]


def test_batches_that_follow_their_neighbours_are_dated_and_seldom_pass_for_a_shift():
    dated = false = 0
    for seed in range(150):
        values, row = lfilter([0.8], [1, -0.6], noise(seed, 70))[20:], 10 + seed % 31
        false += bool(rows_of(values))
        values[row:] += 2
        dated += any(abs(found - row) <= 2 for found in rows_of(values))
    assert dated >= 0.5 * 150
    assert false <= 0.15 * 150


def test_among_hundreds_of_charts_most_real_steps_stand_and_wandering_ones_do_not():
    stepped = noise(5, 27, 200) + 3.5 * (np.arange(27)[:, None] >= 8)
    assert sum(map(bool, find_shifts(stepped, 0.02))) >= 150
    assert sum(map(bool, find_shifts(lfilter([1], [1, -0.5], noise(6, 50, 200), axis=0), 0.02))) <= 1
