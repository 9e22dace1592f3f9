from dataclasses import replace

import numpy as np
import pytest

from rigs.history import altered, usual
from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.batch import DAY, HOUR, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.excursions import excursions
from titerwatch.analysis.monitor.forecast import Forecast
from titerwatch.analysis.monitor.watch import Watch, played
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.transitions.results import Expected
from titerwatch.simulator.culture import Recipe, simulate

RUN = simulate(100, interval=300)
CUT = altered(RUN.batch, "air sparger", 5 * DAY, 5.5 * DAY, lambda x: x / 2)
SPREAD = altered(CUT, "DO 1", 5 * DAY + HOUR, 5.6 * DAY, lambda x: x - 15)


def warnings(watch):
    return [event for event in watch.events if event.first.severity == "warning"]


def test_few_unseen_good_batches_raise_any_warning():
    runs = [simulate(seed, interval=300) for seed in range(100, 120)]
    assert sum(bool(warnings(played(usual(), run.batch, run.offline))) for run in runs) <= 2


def test_a_fault_that_spreads_is_one_warning_with_an_update_and_an_end():
    watch = played(usual(), SPREAD)
    (event,) = warnings(watch)
    assert (event.first.kind, event.first.tags, event.first.start) == ("departure", ("air sparger",), 5 * DAY)
    assert event.first.known_at <= 5 * DAY + 1200
    assert [update.tags for update in event.updates if update.kind == "departure"] == [("DO 1",)]
    assert event.end(5.6 * DAY) is None and event.end(watch.now) == pytest.approx(5.6 * DAY, abs=600)


def test_a_new_fault_is_not_lost_in_an_old_warning_that_is_still_open():
    batch = altered(CUT, "temperature", 3 * DAY, 12 * DAY, lambda x: x + 1)
    assert [event.first.tags for event in warnings(played(usual(), batch))] == [
        ("temperature",),
        ("air sparger",),
    ]


def test_a_gross_fault_in_ten_second_data_is_announced_within_ten_minutes():
    baseline, batch = usual(8, 10.0), simulate(100, interval=10).batch
    for onset in 5 * DAY + np.array([0, 100, 200, 300]):
        faulty = altered(batch, "air sparger", onset, 6 * DAY, lambda x: x / 2)
        first = warnings(played(baseline, faulty))[0].first
        assert first.tags == ("air sparger",) and onset - 60 <= first.start <= first.known_at < onset + 600


@pytest.mark.parametrize("chunks", [7, 150])
def test_chunking_changes_no_warning(chunks):
    def told(watch):
        notices = [each for event in warnings(watch) for each in (event.first, *event.updates)]
        return [(n.kind, n.start, n.known_at, n.tags) for n in notices], [
            e.end(watch.now) for e in warnings(watch)
        ]

    offline = RUN.offline.copy()
    offline.iloc[8:, offline.columns.get_loc("viability")] -= 25
    live = Watch(usual(), SPREAD.tags, 300.0, units=SPREAD.units)
    for rows in np.array_split(np.arange(len(SPREAD.time)), chunks):
        live.update(
            SPREAD.time[rows], SPREAD.values[rows], offline[offline.index * DAY <= SPREAD.time[rows[-1]]]
        )
    assert told(live) == told(played(usual(), SPREAD, offline))
    assert warnings(live)[-1].first.tags == ("viability",)


def test_a_lab_result_that_is_corrected_ends_its_warning():
    mistyped = RUN.offline.iloc[:4].copy()
    mistyped.iloc[3, mistyped.columns.get_loc("viability")] = 9.8
    live, batch = Watch(usual(), RUN.batch.tags, 300.0, units={}), RUN.batch
    live.update(batch.time[:1400], batch.values[:1400], mistyped)
    (event,) = warnings(live)
    live.update(batch.time[1400:1401], batch.values[1400:1401], RUN.offline.iloc[:4])
    assert event.end(live.now) is not None


def test_a_late_lab_result_is_a_warning_of_its_own_after_another_has_ended():
    live, batch, results = Watch(usual(), CUT.tags, 300.0, units={}), CUT, RUN.offline.iloc[:8]
    live.update(batch.time[:2100], batch.values[:2100], results.iloc[:5])
    for count, rows in enumerate((slice(2100, 2110), slice(2120, 2130)), 2):
        bad = results.assign(viability=np.where(np.arange(8) == 5, 60, results["viability"]))
        live.update(batch.time[rows], batch.values[rows], bad)
        assert len(warnings(live)) == count and warnings(live)[-1].first.tags == ("viability",)
        rows = slice(rows.stop, rows.stop + 10)
        live.update(batch.time[rows], batch.values[rows], results)


def test_a_probe_that_freezes_during_another_fault_is_a_warning_of_its_own():
    batch = altered(CUT, "temperature", 5.1 * DAY, 6 * DAY, lambda x: x[0])
    assert [event.first.kind for event in warnings(played(usual(), batch))] == ["departure", "frozen probe"]


@pytest.mark.parametrize("history", [3, 20])
def test_a_skipped_feed_is_one_warning(history):
    batch = simulate(100, interval=300, recipe=Recipe(feed_days=(2, 4, 8))).batch
    (event,) = warnings(played(usual(history), batch))
    assert (event.first.kind, event.first.tags) == ("missed transition", ("volume",))
    assert event.first.known_at < 6.2 * DAY


def test_a_control_loop_that_fails_to_start_is_warned_of():
    batch = altered(RUN.batch, "O2 sparger", 0, 12 * DAY, lambda x: 0)
    started = RUN.batch.time[np.argmax(RUN.batch.values[:, batch.tags.index("O2 sparger")] > 0.1)]
    first = warnings(played(usual(), batch))[0].first
    assert first.tags == ("O2 sparger",) and started < first.known_at < started + DAY


def test_a_batch_that_outlasts_the_good_ones_is_said_to_be_judged_no_longer():
    batch = simulate(100, interval=300, recipe=Recipe(days=14)).batch
    (told,) = [event.first for event in played(usual(), batch).events if event.first.kind == "overrun"]
    assert told.severity == "info" and 12 * DAY < told.start < 13 * DAY


def test_what_good_batches_do_at_random_times_is_not_unexpected():
    def with_pulses(seed):
        batch = simulate(seed, interval=300).batch
        for start in np.random.default_rng(seed).uniform(DAY, 11 * DAY, 2):
            batch = altered(batch, "air overlay", start, start + 20 * HOUR, lambda x: x + 10)
        return batch

    baseline = fit_baseline([Case(f"G{seed}", profile_of(with_pulses(seed))) for seed in range(12)])
    events = played(baseline, with_pulses(100)).events
    assert any("air overlay" in event.first.tags for event in events)
    assert {event.first.severity for event in events} == {"info"}


def test_a_temperature_that_steps_out_of_its_range_is_said_to_have_left_it():
    baseline = replace(usual(5), declared=DeclaredTags(ranges={"temperature": (25, 40)}))
    (event,) = warnings(played(baseline, altered(RUN.batch, "temperature", DAY, 1.5 * DAY, lambda x: 45)))
    assert event.first.text == "temperature reads 45 °C: it has left its range of 25 to 40"
    assert (event.first.start, event.end(12 * DAY)) == (DAY, 1.5 * DAY)


def test_a_forecast_warns_once_and_only_when_its_whole_interval_is_bad():
    forecasts = [Forecast(5, 2.5, 2.0, 3.1), Forecast(6, 2.4, 2.0, 2.8), Forecast(7, 2.3, 2.0, 2.6)]
    (event,) = warnings(played(usual(), RUN.batch, None, forecasts, lambda titer: titer >= 3))
    assert (event.first.kind, event.first.known_at, event.updates) == ("forecast", 6 * DAY, [])
    assert not warnings(played(usual(), RUN.batch, None, forecasts, lambda titer: titer <= 3))


@pytest.mark.parametrize(
    ("rows", "own_rows", "own_step"), [(3, 3, 60), (12, 40, 60), (300, 2, 60), (300, 50, 300), (300, 900, 20)]
)
def test_any_length_and_interval_is_judged_with_dead_constant_and_unknown_tags(rows, own_rows, own_step):
    def batch(seed, count, step, tags=("pH", "set point", "shut", "dead")):
        values = np.tile([7.0, 37.0, 0.0, np.nan], (count, 1))
        values[:, 0] += np.random.default_rng(seed).normal(0, 0.01, count)
        return Batch("N", step * np.arange(float(count)), values, tags)

    baseline = fit_baseline([Case(f"G{seed}", profile_of(batch(seed, rows, 60))) for seed in range(10)])
    assert not warnings(played(baseline, batch(20, own_rows, own_step)))
    assert not warnings(played(baseline, batch(20, own_rows, own_step, tags=tuple("abcd"))))
    moved = altered(batch(20, own_rows, own_step), "set point", 0, DAY, lambda x: x + 1)
    assert [event.first.tags for event in warnings(played(baseline, moved))] == [("set point",)]
    assert excursions(baseline, Case("N", profile_of(moved)))[0].variable == "set point"


def with_control(seed, starts=True):
    """A stirrer that a loop begins to raise at about 30 hours."""
    random, hours = np.random.default_rng(seed), np.arange(1200) / 12
    rise = np.maximum(hours - random.normal(30, 0.5), 0) * 5 * starts
    return Batch(f"B{seed}", hours * HOUR, (400 + rise + random.normal(0, 1, 1200))[:, None], ("stirrer",))


def test_a_regime_is_information_unless_it_fails_to_come():
    baseline = fit_baseline([Case(f"B{seed}", profile_of(with_control(seed))) for seed in range(12)])
    assert {event.first.severity for event in played(baseline, with_control(50)).events} == {"info"}
    (event,) = warnings(played(baseline, with_control(50, starts=False)))
    (missed,) = [each for each in (event.first, *event.updates) if each.kind == "missed transition"]
    assert missed.tags == ("stirrer",) and missed.start == pytest.approx(30 * HOUR, abs=2 * HOUR)


@pytest.mark.parametrize("starts", [True, False])
def test_a_regime_that_the_user_expects_is_missed_only_if_it_fails_to_come(starts):
    baseline = fit_baseline((), expected=[Expected("DO control", 30 * HOUR, 10 * HOUR, ("stirrer",))])
    (event,) = played(baseline, with_control(50, starts)).events
    assert event.first.kind == ("expected transition" if starts else "missed transition")


def test_five_wild_samples_at_one_a_minute_are_a_spike_and_ten_are_a_fault():
    baseline = replace(usual(8, 60.0), declared=DeclaredTags(ranges={"temperature": (25, 40)}))
    for samples in (5, 10):
        batch = simulate(100, interval=60).batch
        for tag, day in (("temperature", 3), ("air sparger", 7)):
            batch = altered(batch, tag, day * DAY, day * DAY + 60 * samples, lambda x: x + 10)
        assert len(warnings(played(baseline, batch))) == (0 if samples == 5 else 2)
