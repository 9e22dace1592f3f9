from dataclasses import replace

import numpy as np
import pytest

from rigs.history import altered, finished, usual
from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.baseline.course import without_each
from titerwatch.analysis.baseline.limits import fit_envelope
from titerwatch.analysis.baseline.outcome import is_good
from titerwatch.analysis.baseline.trace import Grid, Traces
from titerwatch.analysis.baseline.views import running_views
from titerwatch.analysis.batch import DAY, HOUR, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.crossings import Judgement
from titerwatch.analysis.monitor.excursions import excursions
from titerwatch.analysis.monitor.watch import played
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.transitions.results import Expected
from titerwatch.simulator.culture import simulate


def test_an_envelope_takes_five_good_batches_and_a_schedule_three():
    assert [(usual(n).ready, bool(usual(n).expected)) for n in (0, 2, 3, 5)] == [
        (False, False),
        (False, False),
        (False, True),
        (True, True),
    ]
    assert np.isnan(usual(3).band("volume", [DAY])).all()


@pytest.mark.parametrize("real", [2, 5])
def test_test_batches_and_batches_without_data_are_left_out_however_many(real):
    batch = simulate(50, interval=300).batch
    stub = profile_of(replace(batch, time=batch.time[:3], values=batch.values[:3]))
    empty = profile_of(replace(batch, values=np.where(batch.time[:, None] < DAY, batch.values, np.nan)))
    junk = [*(Case(f"test {n}", stub) for n in range(5)), Case("empty", empty)]
    baseline = fit_baseline([*junk, *usual(real).cases])
    assert baseline.batches == usual(real).batches and baseline.ready == (real == 5)
    assert [each.name for each in baseline.left_out] == [case.name for case in junk]


def test_a_stated_schedule_replaces_the_learnt_one():
    stated = (Expected("feed", 2 * DAY, HOUR, ("volume",)),)
    assert fit_baseline(usual(5).cases, expected=stated).expected == stated


def test_tags_that_are_not_linked_are_not_watched():
    assert (
        "volume" not in fit_baseline(usual(5).cases, DeclaredTags(unlinked=frozenset({"volume"}))).variables
    )


def test_the_band_holds_an_unseen_good_batch_and_its_lab_results():
    case = finished(100, 300.0)
    low, _, high = usual().band("temperature", case.profile.time)
    own = case.profile.mean[:, case.profile.tags.index("temperature")]
    assert np.mean((low <= own) & (own <= high)) > 0.98 and np.nanmedian(high - low) < 0.5
    low, _, high = usual().band("viability", [6 * DAY])
    assert low[0] < np.interp(6, case.offline.index, case.offline["viability"]) < high[0]


def test_a_good_batch_that_had_a_gross_fault_does_not_hide_the_same_fault_in_another():
    def cut(seed):
        batch = altered(simulate(seed, interval=300).batch, "air sparger", 5 * DAY, 6 * DAY, lambda x: x / 4)
        return Case(f"cut {seed}", profile_of(batch))

    baseline = fit_baseline([*usual().cases, cut(60)])
    assert baseline.unusual == ("cut 60",) and baseline.false_alarm_rate > usual().false_alarm_rate
    assert excursions(baseline, cut(61))[0].variable == "air sparger"


def test_phases_of_unequal_length_are_lined_up():
    def run(seed, fault=0.0):
        random = np.random.default_rng(seed)
        levels = np.repeat([[0, 20], [50, 20], [50, 60], [10, 30]], random.integers(120, 180, 4), axis=0)
        values = levels + random.normal(0, 0.3, levels.shape)
        values[np.argmax(levels[:, 1] == 60) + 10 :][:30, 1] -= fault
        return Case(
            f"B{seed}", profile_of(Batch("", 60.0 * np.arange(len(values)), values, ("flow", "level")))
        )

    baseline = fit_baseline([run(seed) for seed in range(15)])
    assert sum(bool(excursions(baseline, run(seed))) for seed in range(100, 110)) <= 1
    assert excursions(baseline, run(100, fault=15))[0].variable == "level"


def test_each_fit_leaves_exactly_its_own_batch_out():
    values = np.random.default_rng(0).normal(size=(7, 9, 2))
    values[1, 3] = np.nan
    fits = without_each(values, np.tile(np.arange(9), (7, 1)))
    wanted = [np.nanmean(np.delete(values, batch, axis=0), axis=0) for batch in range(7)]
    assert np.allclose(fits[:, :9], [*wanted, np.nanmean(values, axis=0)])


def test_a_view_is_the_mean_of_its_window_and_a_change_that_less_the_four_windows_before():
    values = np.random.default_rng(1).normal(size=(1, 700, 1)) + 4 * np.sin(np.arange(700) / 50)[:, None]
    for view, found, _ in running_views("level", values, 1, 64):
        for row in np.flatnonzero(view.rows(np.arange(700)[None])[0] >= view.memory):
            end = (row + 1) * view.stride
            now, before = values[0, end - view.width : end], values[0, end - view.memory : end - view.width]
            mean = now.mean() - (before.mean() if view.change else 0)
            least = max(now.min(), 0) + min(now.max(), 0)
            assert found[0, row, 0] == pytest.approx(least if view.quantity == "lasting" else mean)


@pytest.mark.parametrize("freedom", [1000, 2])
def test_limits_keep_the_stated_rate_with_normal_and_with_heavy_tails(freedom):
    random, grid, crossed = np.random.default_rng(2), Grid(tuple("abcdef"), (), 1.0, 1.0, 120.0), []
    for _ in range(25):
        mean = random.standard_t(freedom, (40, 40, 6)).repeat(3, axis=1) + random.normal(size=(40, 120, 6))
        traces = Traces.of(mean, 0 * mean, np.tile(np.arange(120), (40, 1)), 6)
        envelope = fit_envelope(grid, Traces(*(each[:20] for each in traces)), np.zeros(6))
        unseen = (Traces(*(each[[batch]] for each in traces)) for batch in range(20, 40))
        crossed += [bool(Judgement(envelope, each).crossings) for each in unseen]
    assert 0.002 < np.mean(crossed) <= usual().false_alarm_rate


@pytest.mark.parametrize(
    ("outcome", "rule", "verdict"),
    [
        (2.0, {"threshold": 2.0}, True),
        (2.0, {"threshold": 2.0, "higher_is_better": False}, True),
        (2.1, {"threshold": 2.0, "higher_is_better": False}, False),
        ("Pass ", {"good": ["pass"]}, True),
        ("fail", {"good": ["pass"]}, False),
        ("pass", {"threshold": 2.0}, None),
        (None, {"threshold": 2.0}, None),
    ],
)
def test_whether_a_batch_is_good(outcome, rule, verdict):
    assert is_good(outcome, **rule) is verdict


def test_a_lean_baseline_holds_no_samples_and_tells_the_same():
    batch = altered(simulate(100, interval=300).batch, "pH 1", 5 * DAY, 6 * DAY, lambda x: x + 0.4)
    lean = usual().lean()
    told = [
        [(e.first.known_at, e.first.text) for e in played(each, batch).events] for each in (usual(), lean)
    ]
    assert told[0] == told[1] and any("pH 1" in text for _, text in told[1])
    assert not any(profile.mean.size for profile in lean.profiles)


def test_the_limits_do_not_depend_on_how_many_variables_are_fitted_at_a_time(monkeypatch):
    whole = usual(8).envelope
    monkeypatch.setattr("titerwatch.analysis.baseline.limits._CELLS", 1)
    parts = fit_baseline(usual(8).cases).envelope
    assert whole.grid.additions and whole.heights == pytest.approx(parts.heights, rel=1e-3)
    for view, band in whole.bands.items():
        assert np.allclose(band, parts.bands[view], rtol=1e-3, equal_nan=True)
