from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydantic import TypeAdapter

from rigs.curves import ramp, settle, turbidostat, wander
from titerwatch.analysis.batch import DAY, HOUR, Batch, Clock
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.transitions.parameters import PhaseParameters
from titerwatch.analysis.transitions.results import Division, Move
from titerwatch.analysis.transitions.significance import judged_together
from titerwatch.errors import InputError
from titerwatch.simulator.culture import simulate

TIME = np.arange(0, 12 * DAY, 60.0)
FEEDS = np.array([2, 4, 6, 8]) * DAY


def noise(sd, seed=0, count=TIME.size):
    return np.random.default_rng(seed).normal(0, sd, count)


def volume(feeds=FEEDS, length=1800, sd=0.5, time=TIME):
    return 1400 + sum(75 * ramp(time, start, length) for start in feeds) + noise(sd, count=len(time))


def boluses():
    return sum(7.5 * ramp(TIME, day * DAY, 180) for day in np.arange(0.5, 12))


def divided(time=TIME, parameters=None, history=(), clock=None, **tags):
    batch = Batch("B1", time, np.column_stack([*tags.values()]), tuple(tags), clock=clock or Clock())
    return profile_of(batch, phases=parameters or PhaseParameters(), history=history).division


def starts(division):
    return [transition.start for transition in division.step_transitions]


@pytest.mark.parametrize("length", [0, 60, 120, 300, 1800, 5400, 6 * HOUR])
@pytest.mark.parametrize("sd", [0, 0.5, 3])
def test_steps_and_ramps_are_timed_and_sized(length, sd):
    division = divided(volume=volume(length=length, sd=sd))
    slack = 61 + 0.06 * length
    assert starts(division) == pytest.approx(FEEDS, abs=slack)
    assert [each.end for each in division.transitions] == pytest.approx(FEEDS + length, abs=slack)
    assert [each.moves[0].change for each in division.transitions] == pytest.approx([75] * 4, abs=3)
    assert len(division.phases) == 5


@pytest.mark.parametrize("length", [0, 600])
@pytest.mark.parametrize("step", [10.0, 60.0, 300.0])
def test_events_20_minutes_apart_on_different_tags_stay_separate(length, step):
    time = np.arange(0, 12 * DAY, step)
    temperature = 37 - 4 * ramp(time, FEEDS[1] + 1200, length) + noise(0.05, 1, len(time))
    division = divided(time, volume=volume(length=length, time=time), temperature=temperature)
    assert [each.tags for each in division.transitions[1:3]] == [("volume",), ("temperature",)]
    assert len(division.transitions) == 5


@pytest.mark.parametrize("length", [0, 1800, 5400])
@pytest.mark.parametrize("step", [60.0, 600.0, 1800.0])
def test_two_feeds_four_hours_apart_stay_separate(length, step):
    time, feeds = np.arange(0, 12 * DAY, step), [3 * DAY, 3 * DAY + 4 * HOUR, 8 * DAY]
    assert starts(divided(time, volume=volume(feeds, length, time=time))) == pytest.approx(
        feeds, abs=2 * step
    )


@pytest.mark.parametrize("minutes", [15, 80])
def test_a_tag_that_follows_inside_a_feed_is_part_of_it(minutes):
    temperature = 37 - 4 * ramp(TIME, FEEDS[0], 1800) + noise(0.03, 1)
    ph = 7.05 - 0.15 * ramp(TIME, FEEDS[0] + 60 * minutes, 600) + noise(0.004, 2)
    division = divided(volume=volume(length=120 * minutes), temperature=temperature, pH=ph)
    assert starts(division) == pytest.approx(FEEDS, abs=180)
    assert set(division.transitions[0].tags) == {"volume", "temperature", "pH"}


def test_moves_that_start_together_are_one_transition_in_real_units():
    temperature = 36.8 - 3.8 * settle(TIME, FEEDS[0], 900) + noise(0.03, 1)
    values = np.column_stack([volume(sd=0.1), temperature])
    batch = Batch("B1", TIME, values, ("volume", "temperature"), {"volume": "L", "temperature": "°C"})
    first, *others = profile_of(batch).division.transitions
    assert sorted(map(str, first.moves)) == ["temperature 36.8 → 33.0 °C", "volume +75 L"]
    assert len(others) == 3


@pytest.mark.parametrize("hours", [1, 3, 6])
def test_a_loop_that_gathers_speed_starts_with_its_feed(hours):
    temperature = 35 + 2 * np.cos(np.pi * ramp(TIME, FEEDS[1], hours * HOUR)) + noise(0.04, 1)
    assert starts(divided(volume=volume(), temperature=temperature)) == pytest.approx(FEEDS, abs=120)


@pytest.mark.parametrize("minutes", [30, 90])
def test_a_gap_in_one_tag_does_not_split_a_transition(minutes):
    values = volume(length=300)
    values[(FEEDS[1] - 60 * (minutes - 4) < TIME) & (FEEDS[1] + 240 > TIME)] = np.nan
    temperature = 37 - 4 * ramp(TIME, FEEDS[1], HOUR) + noise(0.04, 1)
    assert starts(divided(volume=values, temperature=temperature)) == pytest.approx(FEEDS, abs=120)


@pytest.mark.parametrize("minutes", [30, 240])
def test_a_pump_that_runs_during_a_feed_is_part_of_it(minutes):
    pump = sum(1.0 * ((start < TIME) & (start + 60 * minutes >= TIME)) for start in FEEDS)
    assert starts(divided(volume=volume(length=60 * minutes), pump=pump)) == pytest.approx(FEEDS, abs=300)


QUIET = {
    "flat": 0 * TIME + 5,
    "empty": TIME * np.nan,
    "noise-free ramp": TIME / 7,
    "quantised ramp": np.round(TIME / DAY * 5),
    "coarse drift": np.round(37 - TIME / DAY / 15, 1),
    "running total": np.cumsum(np.random.default_rng(1).exponential(1, TIME.size)),
    "total of shots": np.cumsum(np.random.default_rng(2).random(TIME.size) < 0.004) * 5.0,
    "growth": 20 / (1 + np.exp(6 - TIME / DAY)) + noise(0.05),
    "noise-free growth": np.exp(TIME / DAY / 2),
    "start-up": 37 - 15 * np.exp(-TIME / HOUR) + noise(0.02),
    "sine": np.sin(TIME / (5 * HOUR)),
    "on-off valve": 1.0 * (np.sin(TIME / (3 * HOUR)) > 0),
    "dead band": 7 + 0.05 * (TIME / (9 * HOUR) % 1 + noise(0.02)),
    "random walk": np.cumsum(noise(1, 3)),
    "slow quantised noise": np.round(0.5 * wander(np.random.default_rng(4), TIME, DAY)),
    "dip that recovers": 40 - 20 * (ramp(TIME, 5 * DAY, 60) - settle(TIME, 5 * DAY + 600, HOUR)) + noise(0.3),
}


@pytest.mark.parametrize("kind", QUIET)
def test_a_tag_without_a_change_of_level_makes_no_transition(kind):
    assert divided(tag=QUIET[kind]).transitions == ()


HUNTING = 2 * np.sin(TIME / 300)
REGIMES = {
    "control starts": (np.maximum(40, 110 - 10 * np.exp(TIME / DAY)) + noise(0.5), np.log(7), "slope"),
    "base stops": (np.minimum(TIME / HOUR, 7 * 24) + noise(0.02), 7, "slope"),
    "hunting starts": (40 + HUNTING * (TIME > 5 * DAY) + noise(0.3), 5, "scatter"),
    "hunting stops": (40 + HUNTING * (TIME < 5 * DAY) + noise(0.3), 5, "scatter"),
}


@pytest.mark.parametrize("kind", REGIMES)
def test_a_change_of_slope_or_scatter_is_a_regime(kind):
    values, day, feature = REGIMES[kind]
    division = divided(tag=values)
    (found,) = division.transitions
    assert (found.kind, found.moves[0].feature, len(division.phases)) == ("regime", feature, 2)
    assert found.start == pytest.approx(day * DAY, abs=HOUR)


@pytest.mark.parametrize("hours", [0.3, 1.1, 3.0])
@pytest.mark.parametrize("change", ["starts", "stalls", "sticks on"])
def test_an_on_off_output_that_starts_or_stops_cycling_is_one_regime(change, hours):
    on, late = TIME / (hours * HOUR) % 1 < 0.3, TIME >= 5 * DAY
    on = {"starts": on & late, "stalls": on & ~late, "sticks on": on | late}[change]
    (found,) = divided(heater=100.0 * on).transitions
    assert found.kind == "regime" and found.start == pytest.approx(5 * DAY, abs=HOUR + hours * HOUR)


@pytest.mark.parametrize("period", [9.3, 23.0, 41.0])
def test_noise_that_becomes_an_on_off_cycle_of_the_same_mean_and_scatter_is_a_regime(period):
    cycle = np.sign(np.sin(2 * np.pi * TIME / (60 * period))) + noise(0.05, 1)
    (found,) = divided(DO=40 + np.where(TIME < 5 * DAY, noise(1), cycle)).transitions
    assert (found.kind, str(found)) == ("regime", "DO moves in a new pattern")
    assert found.start == pytest.approx(5 * DAY, abs=HOUR)


@pytest.mark.parametrize("period", [7, 16, 31, 63, 65, 130])
@pytest.mark.parametrize("duty", [0.2, 0.5])
def test_a_steady_cycle_is_no_regime_whatever_its_period(period, duty):
    assert divided(heater=100.0 * (TIME / 60 % period < duty * period) + noise(2)).transitions == ()


def test_many_stairs_are_steps_because_none_starts_from_the_level_of_another():
    stairs = np.arange(1, 31) * 8 * HOUR
    speed = 100 + sum(rise * ramp(TIME, at, 0) for rise, at in zip(20 + noise(2, 1, 30), stairs, strict=True))
    assert starts(divided(stirrer=speed + noise(0.1))) == pytest.approx(stairs, abs=60)


def test_a_faint_tail_does_not_hide_a_large_step():
    time = np.arange(325.0)
    jacket = 85 - 70 * ramp(time, 243, 5) - 0.5 * ramp(time, 252, 36)
    assert starts(divided(time, clock=Clock(unit_seconds=None), jacket=jacket)) == [243]


@pytest.mark.parametrize("row", [0.001, 0.2, 3600.0])
def test_where_time_has_no_unit_its_scale_changes_nothing(row):
    tags = {"volume": volume(), "heat": 37 - 4 * ramp(TIME, FEEDS[1] + 1200, 600) + noise(0.05, 1)}
    found = starts(divided(TIME / 60 * row, clock=Clock(unit_seconds=None), **tags))
    assert np.array(found) / row == pytest.approx(np.array(starts(divided(**tags))) / 60)


@pytest.mark.parametrize("seed", range(1, 7))
def test_dilutions_of_a_growing_culture_are_found(seed):
    batch, dilutions = turbidostat(seed)
    found = profile_of(batch).division.transitions
    assert [each.start for each in found] == pytest.approx(dilutions, abs=330)


def test_a_counters_ticks_are_no_steps_but_a_totals_few_feeds_are():
    time, rng = np.arange(300) * 300.0, np.random.default_rng(0)
    ticks = np.floor(15 * (time / time[-1]) ** 0.7)
    assert divided(time, total=(ticks + np.append(0, ticks[:-1])) / 2).step_transitions == ()
    feeds = np.arange(1, 12) * DAY
    total = sum(rng.uniform(60, 90) * ramp(TIME, start, 0) for start in feeds)
    assert starts(divided(total=total)) == pytest.approx(feeds, abs=60)


def test_a_temperature_that_settles_in_the_first_minutes_is_start_up():
    time = np.arange(500) * 300.0
    temperature = np.append([23.2, 29, 32.6, 32.3], np.full(496, 32.0))
    assert (
        divided(time, temperature=temperature, pump=np.append([0, 0.6], np.full(498, 2.5))).transitions == ()
    )


@pytest.mark.parametrize(("seed", "interval"), [(170_082, 60.0), (170_040, 10.0)])
def test_the_first_hours_of_a_steady_decline_are_no_step(seed, interval):
    run = simulate(seed, interval=interval)
    feeds = [feed.start for feed in run.truth.feeds]
    assert starts(profile_of(run.batch).division) == pytest.approx(feeds, abs=600)


def test_spikes_gaps_and_reconnects_make_no_transition():
    values = np.column_stack([volume(), QUIET["growth"]])
    values[500::997, 0] = 0
    values[4000:4020] = values[7000:7400] = np.nan
    values[9000:9030] = 0
    values[13000:13200] = values[12999]
    assert starts(divided(volume=values[:, 0], oxygen=values[:, 1])) == pytest.approx(FEEDS, abs=120)


def test_a_feed_during_a_long_gap_is_found_across_it():
    values = volume()
    values[np.abs(TIME - FEEDS[1]) < 2 * HOUR] = np.nan
    second = divided(volume=values).transitions[1]
    assert second.start < FEEDS[1] < second.end
    assert second.moves[0].change == pytest.approx(75, abs=2)


@pytest.mark.parametrize(("first", "last"), [(10.5, 12), (5, 5.3), (0, 0.2), (0, 1)])
def test_an_empty_vessel_or_a_long_dropout_hides_no_feed(first, last):
    values = volume() + boluses()
    values[(first * DAY <= TIME) & (last * DAY > TIME)] = 0
    sizes = [each.moves[0].change for each in divided(volume=values).transitions]
    assert [size for size in sizes if abs(size) < 1000] == pytest.approx([75] * 4, abs=2)


@pytest.mark.parametrize("feeds", [FEEDS, FEEDS[:1], np.arange(1, 12) * DAY])
def test_boluses_count_only_at_a_higher_sensitivity(feeds):
    values = volume(feeds) + boluses()
    assert starts(divided(volume=values)) == pytest.approx(feeds, abs=120)
    assert (
        len(divided(parameters=PhaseParameters(sensitivity=4), volume=values).transitions) == len(feeds) + 12
    )


def test_a_harvest_hides_no_feed():
    values = volume(FEEDS[:1]) - 700 * ramp(TIME, 11 * DAY, HOUR)
    assert starts(divided(volume=values)) == pytest.approx([FEEDS[0], 11 * DAY], abs=120)


def test_batches_that_are_compared_agree_on_what_a_step_is():
    shift = 37 - 4 * ramp(TIME, FEEDS[0], HOUR) + noise(0.03, 1)
    fed, unfed = (divided(volume=volume(feeds) + boluses(), temperature=shift) for feeds in (FEEDS, []))
    assert len(unfed.transitions) == 13
    *others, judged = judged_together([fed, fed, unfed])
    assert others == [fed, fed]
    assert ([each.tags for each in judged.transitions], len(judged.phases)) == ([("temperature",)], 2)


def test_history_tells_boluses_from_feeds_in_a_batch_that_was_never_fed():
    history = [divided(volume=volume() + boluses())]
    assert divided(history=history, volume=volume([]) + boluses()).transitions == ()


@pytest.mark.parametrize("seed", range(4))
def test_units_offsets_and_column_order_change_nothing(seed):
    batch = simulate(seed).batch
    rng = np.random.default_rng(seed)
    order, count = rng.permutation(len(batch.tags)), len(batch.tags)
    factors = 10 ** rng.uniform(-6, 6, count) * rng.choice([-1, 1], count)
    values = (batch.values + rng.uniform(-1e3, 1e3, count)) * factors
    changed = replace(batch, values=values[:, order], tags=tuple(batch.tags[j] for j in order))
    one, other = (profile_of(each).division.step_transitions for each in (batch, changed))
    assert len(one) == 4
    assert [(t.start, t.end, t.tags) for t in one] == [(t.start, t.end, t.tags) for t in other]


def test_one_tag_is_heard_among_a_hundred():
    rng = np.random.default_rng(5)
    others = {f"tag {j}": wander(rng, TIME, rng.uniform(60, DAY)) for j in range(99)}
    assert [each.tags for each in divided(volume=volume(), **others).transitions] == [("volume",)] * 4


@pytest.mark.parametrize("length", [0, 5, 10])
def test_a_hundred_samples_are_enough(length):
    time = np.arange(100.0)
    level = ramp(time, 30, length) + ramp(time, 65, length) + noise(0.03, count=100)
    assert starts(divided(time, clock=Clock(unit_seconds=None), level=level)) == pytest.approx(
        [30, 65], abs=1
    )


def test_a_million_samples_keep_close_feeds_apart():
    time = np.arange(1_000_000) * 10.0
    feeds = np.sort([*np.arange(3, 114, 3) * DAY, 30 * DAY + 4 * HOUR])
    assert starts(divided(time, volume=volume(feeds, time=time))) == pytest.approx(feeds, abs=60)


def test_choices_are_shown_and_can_be_overridden():
    chosen = divided(volume=volume()).choices
    assert (chosen["half_window"], chosen["threshold"]) == (32, 8)
    strict = divided(parameters=PhaseParameters(half_window=200, k=20, threshold=5000), volume=volume())
    assert (strict.choices["half_window"], strict.choices["k"], strict.transitions) == (200, 20, ())


def test_a_division_can_be_stored_as_json():
    division = divided(volume=volume(), flat=QUIET["flat"], empty=QUIET["empty"])
    stored = TypeAdapter(Division)
    assert stored.validate_json(stored.dump_json(division)) == division


def test_an_unlinked_tag_makes_no_transition():
    batch = Batch("B1", TIME, volume()[:, None], ("next door",))
    assert profile_of(batch, DeclaredTags(unlinked=frozenset(batch.tags))).division.transitions == ()


def test_the_papers_method_marks_exactly_the_samples_over_the_threshold():
    time = np.arange(400.0)
    values = 10 * ramp(time, 100, 20) + 10 * (time > 300) + noise(0.1, count=400)
    parameters = PhaseParameters("paper", half_window=40, k=10, threshold=1.0)
    slow = [
        np.sqrt(
            np.mean(sorted((values[t] - values[u]) ** 2 for u in range(400) if 0 < abs(t - u) <= 40)[:10])
        )
        for t in range(400)
    ]
    # As printed, it cannot see the instant step at 300.
    (transition,) = divided(time, parameters, level=values).transitions
    assert list(np.arange(transition.start, transition.end + 1)) == list(time[np.array(slow) > 1])


def test_the_papers_window_on_a_short_batch_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="B1 has 100 samples, too few for k = 300"):
        divided(np.arange(100.0), PhaseParameters("paper"), level=noise(1, count=100))


@pytest.mark.parametrize(
    "bad", [{"sensitivity": 0}, {"k": -1}, {"threshold": np.nan}, {"method": "x"}, {"k": 9, "half_window": 4}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} "):
        PhaseParameters(**bad)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    arrays(float, st.tuples(st.integers(1, 30), st.just(2)), elements=st.floats(-1e9, 1e9) | st.just(np.nan)),
    st.integers(1, 25),
)
def test_any_table_is_covered_by_its_phases_and_transitions(levels, repeat):
    values = np.repeat(levels, repeat, axis=0)
    time = np.arange(len(values)) * 60.0
    division = divided(time, a=values[:, 0], b=values[:, 1])
    assert starts(division) == sorted(starts(division))
    assert all(0 <= each.start < each.end <= time[-1] for each in division.transitions)
    assert all(any(p.start <= t <= p.end for p in division.phases + division.transitions) for t in time)


@pytest.mark.parametrize(
    ("move", "text"),
    [
        (Move("volume", 1400.2, 1474.1, "L"), "volume +74 L"),
        (Move("Temp [°C]", 37, 33, "°C"), "Temp 37.0 → 33.0 °C"),
        (Move("Weight", 12.0, 11.5), "Weight -0.50"),
        (Move("pH", 7.05, 6.9), "pH 7.05 → 6.90"),
        (Move("air", -0.001, 1500, "L/min"), "air 0 → 1500 L/min"),
        (Move("mode", 0, 0), "mode 0 → 0"),
    ],
)
def test_a_move_reads_as_an_operator_would_say_it(move, text):
    assert str(move) == text


@pytest.mark.parametrize("sd", [0, 0.5])
def test_a_two_hour_feed_is_found_in_a_batch_of_a_day(sd):
    time = TIME[:1440]
    division = divided(time, volume=volume([10 * HOUR], 2 * HOUR, sd, time))
    assert starts(division) == pytest.approx([10 * HOUR], abs=300)


def test_a_slow_response_of_that_length_is_no_transition():
    time = TIME[:1440]
    cooling = 20 * np.exp(-np.maximum(time - 10 * HOUR, 0) / HOUR) + noise(0.1, count=len(time))
    assert starts(divided(time, exhaust=cooling)) == []


@pytest.mark.parametrize("seed", range(10))
def test_noise_does_not_break_a_slow_ramp_into_pieces(seed):
    time = TIME[:3000]
    level = 50 * ramp(time, 20 * HOUR, 1.5 * HOUR) + noise(2, seed, len(time))
    assert starts(divided(time, level=level)) == pytest.approx([20 * HOUR], abs=600)


def test_a_bolus_during_a_slow_feed_does_not_hide_it():
    level = volume(length=6 * HOUR, sd=0.1) + 7.5 * ramp(TIME, FEEDS[1] + HOUR, 0)
    assert starts(divided(volume=level)) == pytest.approx(FEEDS, abs=HOUR)


@pytest.mark.parametrize("tag", ["stirrer", "SC_101"])
def test_a_clear_step_counts_after_a_far_larger_one(tag):
    speed = 200 + 600 * ramp(TIME, 2 * DAY, 0) + 100 * ramp(TIME, 6 * DAY, 0) + noise(1)
    assert starts(divided(**{tag: speed})) == pytest.approx([2 * DAY, 6 * DAY], abs=60)


def test_boluses_are_left_out_whatever_the_volume_is_called():
    assert starts(divided(WT_401=volume(FEEDS[:1]) + boluses())) == pytest.approx(FEEDS[:1], abs=120)


@pytest.mark.parametrize("seed", range(8))
def test_a_burst_of_shots_is_no_step_of_their_total(seed):
    time = TIME[:6000:3]
    shots = np.random.default_rng(seed).random(len(time)) < 0.08
    assert starts(divided(time, total=2.0 * np.cumsum(shots))) == []


@pytest.mark.parametrize("hours", [12, 24, 48])
def test_a_smooth_cycle_is_no_regime(hours):
    assert divided(jacket=25 + 2 * np.sin(2 * np.pi * TIME / (hours * HOUR)) + noise(0.02)).transitions == ()


def test_a_dead_band_hides_no_shift():
    band = 0.12 * (TIME / (0.4 * HOUR) % 1) + noise(0.008)
    division = divided(temperature=37 - 4 * ramp(TIME, 3 * DAY, 1800) + band)
    assert starts(division) == pytest.approx([3 * DAY], abs=180)


def test_a_wild_reading_in_the_last_rows_is_no_step_and_hides_none():
    values = volume()
    values[-3:] = 9999
    assert starts(divided(volume=values)) == pytest.approx(FEEDS, abs=120)
