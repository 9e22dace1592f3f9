from dataclasses import astuple, replace

import numpy as np
import pytest

from rigs.history import finished
from titerwatch.analysis.batch import DAY, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.forecast import fit_forecast
from titerwatch.analysis.monitor.forecast_model import fit_day
from titerwatch.analysis.profiling import profile_of
from titerwatch.simulator.campaign import campaign
from titerwatch.simulator.culture import Recipe, simulate

INTERVAL = 300.0


@pytest.fixture(scope="module")
def history():
    return [finished(seed, INTERVAL) for seed in range(40)]


@pytest.fixture(scope="module")
def forecaster(history):
    return fit_forecast(history)


@pytest.mark.parametrize("day", [7, 8.6, 11])
def test_no_forecast_changes_when_later_data_change(forecaster, day):
    run = simulate(100, interval=INTERVAL)
    later = run.batch.time >= int(day) * DAY
    # A gap and a spike at the very cut are where cleaning would look ahead.
    run.batch.values[np.argmax(later) - 3 : np.argmax(later), :4] = np.nan
    run.batch.values[np.argmax(later) - 1, 7] = 60.0
    forecast = forecaster.predict(run.batch, run.offline, day)
    assert forecast.day == int(day)

    wild, offline = run.batch.values.copy(), run.offline.copy()
    wild[later] = np.random.default_rng(0).normal(60, 500, wild[later].shape)
    offline[offline.index > day] = 1e3
    offline.loc[int(day) + 0.01] = -5.0
    ended = replace(run.batch, time=run.batch.time[~later], values=run.batch.values[~later])
    longer = replace(run.batch, time=np.arange(3 * len(wild)) * INTERVAL, values=np.vstack([wild] * 3))
    for batch in (replace(run.batch, values=wild), ended, longer):
        for results in (offline, run.offline.loc[:day]):
            assert forecaster.predict(batch, results, day) == forecast

    wild[~later, 7] *= 1.1
    assert forecaster.predict(replace(run.batch, values=wild), run.offline, day).value > forecast.value


def test_it_beats_the_mean_on_unseen_batches_and_its_interval_covers_them(history, forecaster):
    runs = [simulate(seed, interval=INTERVAL) for seed in range(100, 150)]
    forecasts = [forecaster.predict(run.batch, run.offline, 9) for run in runs]
    value, lower, upper = np.array([(each.value, each.lower, each.upper) for each in forecasts]).T
    titers, mean = np.array([run.titer for run in runs]), np.mean([case.outcome for case in history])
    assert np.linalg.norm(value - titers) < 0.75 * np.linalg.norm(mean - titers)
    assert np.mean((lower <= titers) & (titers <= upper)) >= 0.8
    assert np.mean(upper - lower) < 2 * 1.645 * titers.std()


def test_nothing_is_shown_before_the_data_can_tell(forecaster):
    run = simulate(100, interval=INTERVAL)
    assert forecaster.predict(run.batch, run.offline, 0.9) is None
    assert forecaster.predict(run.batch, run.offline, 1) is None
    assert forecaster.predict(run.batch, run.offline, 15).day == forecaster.last_day == 12


def test_a_batch_of_the_history_is_forecast_without_its_own_outcome(history, forecaster):
    own, altered = history[3], fit_forecast([*history[:3], replace(history[3], outcome=-50.0), *history[4:]])
    forecast = forecaster.without(own.name).predict_finished(own)
    assert forecast.value == pytest.approx(own.outcome, abs=0.25)
    assert altered.without(own.name).predict_finished(own) == forecast
    assert fit_forecast([*history[:3], *history[6:]]).predict_finished(own) == forecast
    assert (
        forecaster.without("no such batch").predict_finished(own)
        == forecaster.predict_finished(own)
        != forecast
    )


def test_a_batch_far_from_all_of_the_history_gets_no_forecast(forecaster):
    run = simulate(100, interval=INTERVAL)
    run.batch.values[:, run.batch.tags.index("O2 sparger")] *= 0.3
    assert forecaster.predict(run.batch, run.offline.assign(VCD=run.offline["VCD"] * 0.3), 9) is None


def test_one_idle_feature_far_beyond_the_history_withholds_the_forecast():
    x = np.random.default_rng(0).normal(size=(40, 150))
    model = fit_day(x, x[:, 0])
    assert model.interval(np.zeros(150))
    assert model.interval(30.0 * (np.arange(150) == 9)) is None


def test_a_row_that_falls_on_another_day_does_not_make_a_batch_unlike_the_history():
    random, time = np.random.default_rng(0), np.arange(600) * DAY / 100

    def run(name, late=0):
        growth, recipe = random.normal(), 400.0 * (np.arange(600) >= 250 + late)
        values = np.column_stack([np.full(600, growth), recipe]) + random.normal(0, 0.05, (600, 2))
        return Case(name, profile_of(Batch(name, time, values, ("growth", "water"))), outcome=3 + growth)

    forecaster = fit_forecast([run(f"B{number}") for number in range(20)])
    assert forecaster.predict_finished(run("one row late", 1))
    assert forecaster.predict_finished(run("five hours late", 20)) is None


def test_a_history_forecasts_only_once_it_holds_a_bad_outcome(history):
    worst = min(history, key=lambda case: case.outcome)
    assert fit_forecast(history, is_good=lambda titer: titer >= worst.outcome) is None
    forecaster = fit_forecast(history, is_good=lambda titer: titer > worst.outcome)
    assert forecaster.predict_finished(finished(100, INTERVAL))
    assert forecaster.without(worst.name).predict_finished(worst) is None


def test_the_interval_still_covers_the_next_batches_of_a_drifting_plant():
    random, covered = np.random.default_rng(0), []
    for _ in range(30):
        x = random.normal(size=(45, 10))
        y = x[:, 0] + random.normal(0, 0.2, 45) + np.arange(45) / 40
        _, lower, upper = np.array([*map(fit_day(x[:30], y[:30]).interval, x[30:])]).T
        covered.append((lower <= y[30:]) & (y[30:] <= upper))
    assert np.mean(covered) >= 0.8


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: x > 0.4], ids=["a line", "a cliff"])
def test_a_line_and_a_cliff_are_both_learnt_among_idle_features(shape):
    random, errors, covered = np.random.default_rng(0), [], []
    for _ in range(10):
        x = random.uniform(-1, 1, (120, 30))
        y = shape(x[:, 0]) + random.normal(0, 0.05, 120)
        value, lower, upper = np.array([*map(fit_day(x[:60], y[:60]).interval, x[60:])]).T
        errors.append(np.std(value - y[60:]) / y.std())
        covered.append((lower <= y[60:]) & (y[60:] <= upper))
    assert np.mean(errors) < 0.45
    assert 0.85 <= np.mean(covered) <= 0.95


def test_the_interval_widens_as_even_an_idle_feature_leaves_the_history():
    x = np.random.default_rng(0).normal(size=(40, 10))
    model, usual = fit_day(x, x[:, 0] + 0.1 * x[:, 1]), np.zeros(10)
    near, far = model.interval(usual), model.interval(usual + 10 * (np.arange(10) == 9))
    assert far[2] - far[1] > 2 * (near[2] - near[1])


def test_a_recorded_batch_gets_what_each_day_would_have_given(forecaster):
    run = simulate(101, interval=INTERVAL)
    run.batch.values[np.searchsorted(run.batch.time, 9 * DAY) - 1, 7] = 60.0
    one_by_one = [forecaster.predict(run.batch, run.offline.loc[:day], day) for day in range(1, 12)]
    assert len(daily := forecaster.daily(run.batch, run.offline)) > 3
    assert daily == [each for each in one_by_one if each]


def test_a_final_titer_among_the_lab_results_is_no_input(history):
    def with_titers(case, final):
        titers = [*np.linspace(0, 0.8, 11) * case.outcome + 0.1 * case.offline["glucose"].iloc[:11], final]
        return replace(case, offline=case.offline.assign(titer=titers))

    told = fit_forecast([with_titers(case, case.outcome) for case in history[1:]])
    untold = fit_forecast([with_titers(case, np.nan) for case in history[1:]])
    forecast = untold.predict_finished(with_titers(history[0], np.nan))
    assert forecast and told.predict_finished(with_titers(history[0], 99.0)) == forecast


def test_a_long_history_teaches_a_batch_by_those_around_it(history):
    labs = [replace(case, profile=None) for case in history]
    cases = [
        replace(case, name=f"{era} {case.name}", outcome=case.outcome + 10 * (era > 4))
        for era in range(10)
        for case in labs
    ]
    forecaster, own = fit_forecast(cases), cases[20]
    assert forecaster.without(own.name).predict_finished(own).value == pytest.approx(own.outcome, abs=0.3)
    assert forecaster.predict_finished(own).value == pytest.approx(own.outcome + 10, abs=0.3)


def test_an_ended_batch_gets_the_forecast_of_its_last_day(forecaster):
    run, case = simulate(100, interval=INTERVAL), finished(100, INTERVAL)
    live = forecaster.predict(run.batch, run.offline, 12)
    assert astuple(forecaster.predict_finished(case)) == pytest.approx(astuple(live), abs=0.005)
    assert forecaster.predict_finished(replace(case, profile=None, offline=run.offline.loc[:1])) is None


def test_shuffled_titers_are_rarely_given_a_forecast(history):
    random, titers, offered = np.random.default_rng(0), [case.outcome for case in history[:20]], 0
    for _ in range(100):
        pairs = zip(history, random.permutation(titers), strict=False)
        offered += bool(
            fit_forecast([replace(case, outcome=y) for case, y in pairs]).predict_finished(history[-1])
        )
    assert offered <= 10


@pytest.mark.parametrize("outcome", [None, "good", float("nan"), 3.0])
def test_a_history_without_varying_numbers_gives_no_forecast(history, outcome):
    forecaster = fit_forecast([replace(case, outcome=outcome) for case in history])
    assert forecaster is None or forecaster.predict_finished(history[0]) is None


def test_too_few_batches_or_no_data_give_no_forecaster(history):
    assert fit_forecast(history[:9]) is None
    assert fit_forecast([replace(case, profile=None, offline=None) for case in history]) is None


@pytest.mark.parametrize("absent", ["profile", "offline"])
def test_inline_or_offline_data_alone_are_enough(history, absent):
    forecaster = fit_forecast([replace(case, **{absent: None}) for case in history])
    run = simulate(100, interval=INTERVAL)
    assert forecaster.predict(run.batch, run.offline, 12).value == pytest.approx(run.titer, abs=0.3)


def test_there_is_no_forecast_without_the_data_that_it_leans_on(forecaster):
    run = simulate(100, interval=INTERVAL)
    blank = replace(run.batch, values=run.batch.values * np.nan)
    assert forecaster.predict(None, None, 9) is None
    assert forecaster.predict(blank, run.offline.loc[:0], 9) is None
    assert forecaster.predict(run.batch, run.offline.loc[:8], 9) is not None


def test_short_batches_text_columns_and_odd_sampling_hours_are_coped_with(history):
    random = np.random.default_rng(1)
    short = simulate(200, interval=INTERVAL, recipe=Recipe(days=3))
    cases = [replace(history[0], profile=profile_of(short.batch), offline=short.offline, outcome=short.titer)]
    for case in history[1:]:
        offline = case.offline.assign(analyst="AB").mask(random.uniform(size=(12, 8)) < 0.1)
        cases.append(replace(case, offline=offline.set_axis(offline.index + random.uniform(-0.1, 0.1, 12))))
    run = simulate(100, interval=INTERVAL)
    assert fit_forecast(cases).predict(run.batch, run.offline, 8).value == pytest.approx(run.titer, abs=0.3)


def test_a_short_feed_that_lowers_the_titer_is_forecast_once_it_is_over():
    past = campaign(1, high=10, low=16, cause="short feed", interval=300)
    history = [Case(run.batch.name, profile_of(run.batch), run.offline, run.titer) for run in past.runs]
    forecaster = fit_forecast(history)
    short, full = (simulate(27, interval=300, cause=cause) for cause in (past.cause, None))
    assert forecaster.predict(short.batch, short.offline, past.cause.start / DAY - 1) is None
    low, high = (forecaster.predict(run.batch, run.offline, 11).value for run in (short, full))
    assert low < past.threshold < high
