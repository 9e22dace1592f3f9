"""Histories with rare upsets, idle tags and gaps must not blind the watch."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.baseline.constants import MOST_SCORE
from titerwatch.analysis.batch import HOUR, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.excursions import excursions
from titerwatch.analysis.monitor.watch import Watch, played
from titerwatch.analysis.profiling import profile_of

TIME = np.arange(0, 100 * HOUR, 600.0)
TAGS = ("temperature", "air", "drain", "analyser")


def during(start, end):
    return (start * HOUR <= TIME) & (end * HOUR > TIME)


def batch_of(seed):
    """Every third one overheats once, by up to 2 degrees. The analyser pauses for 4 hours in each."""
    random = np.random.default_rng(seed)
    values = [37, 2, 0, 5] + random.normal(size=(len(TIME), 4)) * [0.02, 0.03, 0, 0.1]
    if seed % 3 == 0:
        values[:, 0] += random.uniform(1, 2) * np.exp(-((TIME / HOUR - 10 - 3 * seed) ** 2))
    values[during(20 + seed % 50, 24 + seed % 50), 3] = np.nan
    return Batch(f"B{seed}", TIME, values, TAGS)


@cache
def baseline():
    return fit_baseline([Case(f"B{seed}", profile_of(batch_of(seed))) for seed in range(20)])


def warnings(batch):
    return [notice for event in played(baseline(), batch).events for notice in event.members]


def story(batch):
    return excursions(baseline(), Case("N", profile_of(batch)))


def test_an_upset_and_a_pause_like_those_of_good_batches_raise_nothing():
    assert warnings(batch_of(24)) == []


@pytest.mark.parametrize("change", [5, -2])
def test_a_gross_excursion_of_a_tag_with_rare_upsets_is_told_within_an_hour(change):
    batch = batch_of(100)
    batch.values[during(80, 84), 0] += change
    (warning,) = warnings(batch)
    assert warning.tags == ("temperature",) and 80 * HOUR <= warning.known_at <= 81 * HOUR


def test_a_fault_no_larger_than_the_upsets_is_told_once_it_outlasts_them():
    batch = batch_of(100)
    batch.values[during(80, 95), 0] += 1
    (warning,) = warnings(batch)
    assert warning.tags == ("temperature",) and warning.start == 80 * HOUR and warning.known_at < 92 * HOUR


def test_one_sample_of_a_tag_that_was_always_nil_is_no_warning():
    batch = batch_of(100)
    batch.values[400, 2] = 3
    assert warnings(batch) == []


def with_shots(seed, hours=(30, 60)):
    """An hour of draining at about these hours. The times are rounded, as in a file in hours."""
    batch, random = batch_of(3 * seed + 1), np.random.default_rng(seed)
    for hour in hours:
        start = hour + random.uniform(-1.5, 1.5)
        batch.values[during(start, start + 1), 2] = 2
    return replace(batch, time=batch.time * (1 + random.uniform(-1e-5, 1e-5)))


@cache
def shot_baseline():
    return fit_baseline([Case(f"B{seed}", profile_of(with_shots(seed))) for seed in range(20)])


def test_a_missed_pulse_is_warned_of_and_is_the_origin():
    batch = with_shots(100, hours=(30,))
    (event,) = [each for each in played(shot_baseline(), batch).events if each.first.severity == "warning"]
    origin = excursions(shot_baseline(), Case("N", profile_of(batch)))[0]
    assert (event.first.kind, event.first.tags) == ("missed transition", ("drain",))
    assert origin.variable == "drain" and origin.start == pytest.approx(60 * HOUR, abs=HOUR)


def test_a_pulse_inside_a_short_gap_is_not_missed():
    batch = with_shots(100)
    batch.values[(batch.values[:, 2] > 0) & during(50, 70)] = np.nan
    assert {each.first.severity for each in played(shot_baseline(), batch).events} == {"info"}
    assert excursions(shot_baseline(), Case("N", profile_of(batch))) == ()


def test_a_tag_that_was_always_nil_has_a_bounded_score():
    batch = batch_of(100)
    batch.values[during(80, 84), 2] = 3
    assert (story(batch)[0].variable, story(batch)[0].score) == ("drain", MOST_SCORE)


def test_scatter_in_bursts_is_told_with_the_ratio_that_crossed_the_limit():
    batch = batch_of(100)
    for hour in (40.5, 43, 46):
        batch.values[during(hour, hour + 1.5), 1] += 0.15 * (-1) ** np.arange(9)
    (found,) = story(batch)
    assert found.kind == "variability" and found.value > 2 * found.usual


def test_a_lost_tag_is_told_with_its_span_however_the_rows_come_and_an_outage_is_not():
    batch = batch_of(100)
    batch.values[during(30, 45)] = np.nan
    batch.values[during(60, 90), 0] = np.nan
    (warning,) = warnings(batch)
    assert (warning.kind, warning.tags) == ("silent probe", ("temperature",))
    assert (warning.start, warning.end) == (60 * HOUR, 90 * HOUR) and warning.known_at < 64 * HOUR
    live = Watch(baseline(), TAGS, 600.0, units={})
    for rows in np.array_split(np.arange(len(TIME)), 70):
        live.update(TIME[rows], batch.values[rows])
    assert [vars(notice) for event in live.events for notice in event.members] == [vars(warning)]
