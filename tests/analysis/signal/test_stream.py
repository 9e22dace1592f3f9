import doctest
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from titerwatch.analysis.batch import Batch
from titerwatch.analysis.signal import stream
from titerwatch.analysis.signal.clean import clean
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.noise import Changes
from titerwatch.analysis.signal.stream import Cleaner
from titerwatch.errors import InputError
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe

DECLARED = DeclaredTags({"pH 1": (5, 9)})


@pytest.fixture(scope="module")
def batch():
    batch = simulate(940, recipe=Recipe(days=3, feed_days=(2,), spikes=60, gaps=6)).batch
    batch.values[:40, 3] = np.nan
    batch.values[3000:3300, 0] = 14
    return batch


@settings(derandomize=True, deadline=None, max_examples=15)
@given(cuts=st.sets(st.integers(0, 4320), max_size=200))
def test_a_running_batch_is_cleaned_as_its_history_will_be(batch, cuts):
    cleaner, whole = Cleaner(batch.tags, 60.0, DECLARED), clean(batch, DECLARED).rows
    edges = itertools.pairwise(sorted([0, *cuts, *range(50), len(batch.time)]))
    parts = [*(cleaner.update(batch.time[a:b], batch.values[a:b]) for a, b in edges), cleaner.finish()]
    assert whole.rejected.sum() > 330
    for name, expected in vars(whole).items():
        np.testing.assert_array_equal(np.concatenate([getattr(part, name) for part in parts]), expected)


def test_each_row_is_given_out_at_the_time_it_says_it_was_known(batch):
    cleaner, waits = Cleaner(batch.tags, 60.0), set()
    for row in range(1500):
        rows = cleaner.update(batch.time[row : row + 1], batch.values[row : row + 1])
        assert (rows.known_at == batch.time[row]).all()
        waits |= {*(rows.known_at - rows.time)[rows.time > 3600]}
    assert {0, 60} <= waits <= {0, 60, 120, 180, 240, 300}


def test_a_tag_that_stays_outside_its_range_is_said_to_have_left_it(batch):
    quality = clean(batch, DECLARED).quality
    assert quality["pH 1"].left_range_at == batch.time[3000]
    assert quality["pH 2"].left_range_at is None


@pytest.mark.parametrize(
    ("readings", "step"),
    [
        (np.random.default_rng(0).normal(7, 0.03, 500).round(2), 0.01),
        (np.repeat(np.arange(16.0), 20), 1),
        (np.repeat([6.0, 7, 8, 7, 6], 20), 1),
        (np.random.default_rng(0).normal(size=500), 0),
        (np.repeat([37.0, 33], 20), 0),
        (np.repeat([0.0, 1] * 10, 20), 0),
    ],
    ids=["rounded", "counter", "coarse", "not rounded", "set point", "switch"],
)
def test_the_resolution_is_the_last_digit_and_not_a_real_step(readings, step):
    assert Changes(readings).resolution == pytest.approx(step)


def test_bad_rows_are_named():
    with pytest.raises(InputError, match="above 0"):
        Cleaner(["a"], 0.0)
    cleaner = Cleaner(["a"], 1.0)
    with pytest.raises(InputError, match="row of 1 values"):
        cleaner.update(np.arange(3.0), np.zeros((3, 2)))
    cleaner.update(np.arange(3.0), np.zeros((3, 1)))
    with pytest.raises(InputError, match="must rise"):
        cleaner.update(np.arange(2.0, 5.0), np.zeros((3, 1)))


def test_the_example_runs():
    assert doctest.testmod(stream) == (0, 3)


def test_spikes_in_a_row_are_no_range_left():
    values = np.full(600, 7.0)
    values[100:103], values[103], values[104:106] = 9, 6.9, 9
    cleaned = clean(Batch("B", 300.0 * np.arange(600), values[:, None], ("pH",)))
    assert cleaned.rows.rejected.sum() > 3 and cleaned.quality["pH"].left_range_at is None
