from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from rigs.history import altered, finished, usual
from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.batch import DAY, HOUR, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.excursions import excursions
from titerwatch.analysis.profiling import profile_of
from titerwatch.simulator.causes import sized
from titerwatch.simulator.culture import Cause, Recipe, simulate
from titerwatch.simulator.plant.batch import plant_batch
from titerwatch.simulator.plant.faults import draw_fault

RUN = simulate(100, interval=300)


def story(batch, offline=None):
    return excursions(usual(), Case("N", profile_of(batch), offline))


def case_of(run, name="N"):
    return Case(name, profile_of(run.batch), run.offline)


@cache
def plant():
    return fit_baseline([case_of(plant_batch(seed, interval=600), f"G{seed}") for seed in range(20)])


def test_few_unseen_good_batches_have_an_excursion():
    assert sum(bool(excursions(usual(), finished(seed, 300.0))) for seed in range(100, 130)) <= 3


def test_a_gross_fault_is_told_with_its_span_and_its_true_figures():
    batch = altered(RUN.batch, "air sparger", 5 * DAY, 5.5 * DAY, lambda x: x / 2)
    (found,) = story(batch)
    assert (found.variable, found.start, found.end) == ("air sparger", 5 * DAY, 5.5 * DAY)
    during = (batch.time >= found.start) & (batch.time < found.end)
    assert found.value == pytest.approx(
        np.nanmean(batch.values[during, batch.tags.index("air sparger")]), 0.01
    )
    assert (
        found.text
        == f"air sparger fell to {found.value:.1f} L/min, where good batches have {found.usual:.1f} L/min"
    )


def test_a_fault_that_comes_again_is_told_twice_and_its_end_is_no_excursion():
    batch = RUN.batch
    for day in (3, 9):
        batch = altered(batch, "temperature", day * DAY, (day + 0.5) * DAY, lambda x: x + 1)
    assert [each.start / DAY for each in story(batch)] == [3, 9]


def test_an_output_that_sticks_within_its_usual_range_is_the_origin_of_what_follows():
    batch = altered(RUN.batch, "O2 sparger", 7 * DAY, 7.6 * DAY, lambda x: x[0])
    batch = altered(batch, "DO 1", 7 * DAY, 7.6 * DAY, lambda x: x - 15)
    origin, symptom = story(batch)
    assert (origin.variable, origin.kind, symptom.variable) == ("O2 sparger", "stuck", "DO 1")
    assert origin.start == pytest.approx(7 * DAY, abs=600)


@pytest.mark.parametrize(
    "kind", ["air cut", "O2 cut", "agitator trip", "vent valve shut", "base pump on", "low air", "heater on"]
)
def test_the_origin_of_a_fault_that_spreads_is_named_with_its_onset(kind):
    fault = draw_fault(1, kind)
    origin = excursions(plant(), case_of(plant_batch(100, fault=fault, interval=600)))[0]
    assert origin.variable in fault.tags and origin.start == pytest.approx(fault.start, abs=1.5 * HOUR)


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (Cause("variance", ("air sparger",), 5 * DAY, 8 * DAY, 8.0), "times as much"),
        (Cause("short feed", ("volume",), 6 * DAY, 6 * DAY, -8.0), "less than in good batches"),
        (Cause("drift", ("temperature",), 5 * DAY, 12 * DAY, 14.0), "°C"),
    ],
)
def test_subtle_faults_are_found(cause, words):
    origin = story(simulate(100, interval=300, cause=sized(cause, abs(cause.amount))).batch)[0]
    assert (
        (origin.variable,) == cause.variables
        and words in origin.text
        and origin.start > cause.start - 12 * HOUR
    )


@pytest.mark.parametrize("with_tags", [True, False])
def test_a_lab_value_is_dated_and_sized_by_its_own_samples(with_tags):
    offline = RUN.offline.copy()
    offline.iloc[5:8, offline.columns.get_loc("viability")] -= 25
    baseline = usual() if with_tags else fit_baseline([replace(each, profile=None) for each in usual().cases])
    (found,) = excursions(baseline, Case("N", profile_of(RUN.batch) if with_tags else None, offline))
    assert (found.variable, found.kind) == ("viability", "lab")
    assert (found.start / DAY, found.end / DAY) == pytest.approx(tuple(offline.index[[5, 8]]))
    assert found.value == pytest.approx(offline["viability"].iloc[5:8].mean())


def test_spikes_gaps_an_outage_and_a_longer_run_are_no_excursion():
    batch = simulate(100, interval=300, recipe=Recipe(spikes=100, gaps=40)).batch
    batch.values[1000:1400] = np.nan
    assert story(batch) == ()
    assert all(
        each.start < 12 * DAY for each in story(simulate(100, interval=300, recipe=Recipe(days=40)).batch)
    )


def test_column_order_units_an_unknown_tag_and_an_absent_one_change_nothing():
    def rescaled(batch):
        return replace(batch, values=batch.values[:, ::-1] * 1e-4, tags=batch.tags[::-1])

    batch = altered(RUN.batch, "temperature", 5 * DAY, 7 * DAY, lambda x: x + 0.4)
    history = [Case(f"G{n}", profile_of(rescaled(simulate(n, interval=300).batch))) for n in range(20)]
    other = rescaled(replace(batch, tags=("stirrer", *batch.tags[1:])))
    (found,), (plain,) = excursions(fit_baseline(history), Case("N", profile_of(other))), story(batch)
    assert (found.variable, found.start, found.end) == (plain.variable, plain.start, plain.end)


def test_a_batch_of_the_baseline_is_judged_without_itself():
    case = Case("N", profile_of(altered(RUN.batch, "air overlay", 5 * DAY, 6 * DAY, lambda x: x + 5)))
    assert excursions(fit_baseline([*usual(6).cases, case]), case) == excursions(usual(6), case) != ()


def test_raw_samples_are_not_called_rough_beside_a_history_of_averages():
    def averaged(seed):
        batch = simulate(seed, recipe=Recipe(spikes=0)).batch
        values = batch.values.reshape(-1, 10, 9).mean(axis=1)
        return Case(f"G{seed}", profile_of(replace(batch, time=batch.time[::10], values=values)))

    assert excursions(fit_baseline([averaged(seed) for seed in range(12)]), finished(100)) == ()


def dosed(seed, carried=0.0, halved=False, lift=2.0):
    """A total that grows all along, and a flow that is lifted from hour 60 to 80."""
    random, hours = np.random.default_rng(seed), np.arange(0, 144, 0.25)
    rate = random.normal(1, 0.01) * np.where(halved & (hours > 90), 0.5, 1)
    flow = 20 + lift * ((hours >= 60) & (hours < 80)) + random.normal(0, 0.1, len(hours))
    values = np.column_stack([carried + rate.cumsum() / 10, flow])
    return Case(f"B{seed}", profile_of(Batch(f"B{seed}", hours * HOUR, values, ("base total", "air flow"))))


@pytest.mark.parametrize(("first", "more"), [(0, 0), (5e7, 0), (5e3, 60), (5e7, 60)])
def test_a_total_is_judged_alike_whatever_it_starts_from(first, more):
    baseline = fit_baseline([dosed(seed, first + more * seed) for seed in range(15)])
    (found,) = excursions(baseline, dosed(15, first + more * 15, halved=True))
    assert found.variable == "base total" and 88 * HOUR < found.start < found.detected_at < 100 * HOUR
    assert ("counted from the start" in found.text) == bool(more)


def test_a_usual_rise_that_is_lacking_lasts_until_the_usual_fall():
    baseline = fit_baseline([dosed(seed, lift=1.5 + seed / 5) for seed in range(12)])
    (found,) = excursions(baseline, dosed(20, lift=0))
    assert (found.start, found.end) == pytest.approx((60 * HOUR, 80 * HOUR), abs=HOUR)
