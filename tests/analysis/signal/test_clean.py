import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from titerwatch.analysis.batch import Batch
from titerwatch.analysis.profile import MAX_BLOCKS
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.clean import FILLED, MISSING, SPIKE, clean
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.errors import InputError

ROWS = np.arange(5000)


def noisy(count=ROWS.size):
    return np.random.default_rng(0).normal(7, 0.01, count)


def one_tag(values, time=None):
    time = np.arange(len(values)) * 10.0 if time is None else np.asarray(time, float)
    return Batch("B1", time, np.asarray(values, float)[:, None], ("pH",))


def flagged(cleaned, flag):
    return list(np.flatnonzero(cleaned.flags == flag))


@pytest.mark.parametrize("base", [noisy(), 0 * ROWS + 7.0, 7 + ROWS / 1e4, noisy().round(2)])
@pytest.mark.parametrize("rows", [[0], [100], [100, 101, 102], [4999]])
def test_a_spike_takes_its_neighbours_mean_and_the_raw_value_is_kept(base, rows):
    values = base.copy()
    values[rows] = 0
    batch = one_tag(values)
    cleaned = clean(batch)
    neighbours = [base[row] for row in (rows[0] - 1, rows[-1] + 1) if 0 <= row < len(base)]
    assert flagged(cleaned, SPIKE) == rows
    assert cleaned.batch.values[rows, 0] == pytest.approx(np.mean(neighbours))
    assert not cleaned.raw[rows].any()
    assert not batch.values[rows].any()


def test_readings_outside_the_range_are_spikes_even_when_not_isolated():
    values = noisy()
    values[100:108] = values[1000:1100] = 14
    cleaned = clean(one_tag(values), DeclaredTags(ranges={"pH": (6, 8)}))
    assert flagged(cleaned, SPIKE) == list(range(100, 108))
    assert flagged(cleaned, MISSING) == list(range(1000, 1100))


@pytest.mark.parametrize(
    "values",
    [
        noisy() + (ROWS > 2000),
        noisy() + (ROWS > 4997),
        0 * ROWS + 7.0,
        np.sin(ROWS / 3),
        np.repeat(noisy(1000), 5),
        7 + 0.1 * ((ROWS > 3000) ^ (ROWS == 2990) ^ (ROWS == 3002)),
    ],
    ids=["step", "late step", "held", "fast sine", "logged on change", "last digit"],
)
def test_real_movement_and_held_values_are_untouched(values):
    cleaned = clean(one_tag(values))
    assert not cleaned.flags.any()
    assert cleaned.quality["pH"].missing == 0


def test_a_short_gap_is_filled_and_a_long_one_is_not():
    values = noisy()
    values[100:105] = values[1000:1495] = np.nan
    cleaned = clean(one_tag(values))
    assert flagged(cleaned, FILLED) == list(range(100, 105))
    assert cleaned.batch.values[100:105, 0] == pytest.approx((values[99] + values[105]) / 2)
    assert np.isnan(cleaned.batch.values[1000:1495]).all()
    assert (cleaned.quality["pH"].missing, cleaned.quality["pH"].filled) == (0.1, 5)


def test_absent_rows_are_a_gap_and_jitter_is_not():
    time = ROWS * 10 + np.append(0, np.random.default_rng(1).uniform(-1, 1, 4999))
    kept = (ROWS < 1000) | (ROWS >= 1500)
    cleaned = clean(one_tag(noisy()[kept], time[kept]))
    assert flagged(cleaned, MISSING) == list(range(1000, 1500))
    assert (cleaned.batch.values[kept, 0] == noisy()[kept]).all()


@pytest.mark.parametrize(
    "waits",
    [np.random.default_rng(2).exponential(30, 5000), np.repeat([10, 60, 10], [2000, 1000, 2000])],
    ids=["logged on change", "rate changed"],
)
def test_uneven_rows_hold_their_values(waits):
    time = np.cumsum(waits) - waits[0]
    cleaned = clean(one_tag(time, time))
    assert cleaned.quality["pH"].missing < 0.01
    assert np.ptp(np.diff(cleaned.batch.time)) < 1e-6
    assert np.nanmax(np.abs(cleaned.batch.values[:, 0] - cleaned.batch.time)) <= waits.max()


def test_a_tag_that_is_read_less_often_is_held_and_not_missing():
    assert clean(one_tag(np.where(ROWS % 10, np.nan, noisy()))).quality["pH"].missing == 0


def test_blanks_at_random_are_missing():
    blank = np.random.default_rng(3).random(5000) < 0.6
    assert clean(one_tag(np.where(blank, np.nan, noisy()))).quality["pH"].missing == blank.mean()


def test_a_timestamp_years_away_makes_no_huge_grid():
    cleaned = clean(one_tag(noisy(), np.append(ROWS[:-1], 1e10)))
    assert len(cleaned.batch.time) <= 100_001
    assert cleaned.quality["pH"].missing > 0.9


def test_an_empty_batch_is_refused():
    with pytest.raises(InputError, match="B1 has no samples"):
        clean(one_tag([]))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(st.floats(0.1, 100), st.floats(-1e6, 1e6) | st.sampled_from([np.nan, np.inf])), min_size=1
    )
)
def test_every_value_is_either_raw_or_flagged(rows):
    waits, values = np.array(rows).T
    cleaned = clean(one_tag(values, np.cumsum(waits) - waits[0]))
    measured = (cleaned.flags == 0) & np.isfinite(cleaned.raw)
    assert (cleaned.batch.values[measured] == cleaned.raw[measured]).all()
    assert (np.isfinite(cleaned.batch.values) == (cleaned.flags != MISSING)).all()


def test_a_profile_holds_each_blocks_mean_and_spread():
    values = noisy() + 1e6
    values[999:1100] = np.nan
    profile = profile_of(one_tag(values))
    assert len(profile.time) <= MAX_BLOCKS
    assert (profile.time[1], profile.step, profile.duration) == (25, 10, 49990)
    assert profile.mean[[1, -1], 0] == pytest.approx([values[2:4].mean(), values[-2:].mean()], abs=1e-8)
    assert profile.spread[1, 0] == pytest.approx(values[2:4].std())
    assert np.isnan(profile.mean[500:550]).all()


@pytest.mark.parametrize("period", [4, 6, 9, 14])
def test_the_first_swings_of_a_loop_that_hunts_are_kept(period):
    swings = 0.3 * (ROWS >= 2000) * np.sin(2 * np.pi * (ROWS - 2000) / period)
    assert not clean(one_tag(noisy() + swings)).flags.any()
