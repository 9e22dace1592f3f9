import doctest
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from titerwatch.analysis.batch import DAY, HOUR, Batch, Clock
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.clean import clean
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.stream import Cleaner
from titerwatch.analysis.transitions import detector as module
from titerwatch.analysis.transitions.knn import window_distance
from titerwatch.analysis.transitions.methods import live_detector, replayed
from titerwatch.analysis.transitions.parameters import PhaseParameters
from titerwatch.errors import InputError
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe

PAPER = PhaseParameters(method="paper", half_window=100, k=25, threshold=12.0)


class Signals:
    """Hand-made tags."""

    def __init__(self, step, days=2):
        self.time = np.arange(0, days * DAY, step)
        self.random = np.random.default_rng(3)

    def noise(self, size=1.0):
        return size * self.random.normal(size=len(self.time))

    def ramp(self, hour, minutes=0.0):
        return np.clip((self.time - hour * HOUR + 1e-6) / max(60 * minutes, 1e-9), 0, 1)

    def batch(self, **tags):
        return Batch("B", self.time, np.column_stack(list(tags.values())), tuple(tags))


@pytest.fixture(params=[10.0, 60.0])
def made(request):
    return Signals(request.param)


def hours(transitions):
    return [transition.start / HOUR for transition in transitions]


def replay(batch, history=(), parameters=PhaseParameters(), declared=DeclaredTags()):  # noqa: B008
    return replayed(clean(batch, declared), history, parameters, declared).transitions


def steps(transitions):
    return [each for each in transitions if each.kind == "step"]


def test_the_example_runs():
    assert doctest.testmod(module) == (0, 6)


@pytest.mark.parametrize("minutes", [0, 5, 30, 90])
@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_steps_and_ramps_are_found_with_their_start_end_and_size(made, minutes, noise):
    volume = 1500 + 75 * made.ramp(20, minutes) + made.noise(noise)
    (found,) = replay(made.batch(volume=volume, pH=7 + made.noise(0.01)))
    assert found.tags == ("volume",)
    assert found.start == pytest.approx(20 * HOUR, abs=max(180, 3 * minutes))
    assert found.end == pytest.approx(20 * HOUR + 60 * minutes, abs=480)
    assert found.moves[0].change == pytest.approx(75, abs=2)
    assert 0 <= found.detected_at - 20 * HOUR <= 600


def test_events_20_minutes_apart_on_different_tags_stay_separate(made):
    volume = 75 * made.ramp(20, 10) + made.noise(0.5)
    temperature = -4 * made.ramp(20 + 1 / 3, 30) + made.noise(0.02)
    assert [each.tags for each in replay(made.batch(volume=volume, heat=temperature))] == [
        ("volume",),
        ("heat",),
    ]


@pytest.mark.parametrize("minutes", [0, 30, 90])
@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_two_feeds_4_hours_apart_stay_separate(made, minutes, noise):
    volume = 75 * (made.ramp(20, minutes) + made.ramp(24, minutes)) + made.noise(noise)
    assert hours(replay(made.batch(volume=volume))) == pytest.approx([20, 24], abs=0.1)


def test_a_pump_that_starts_and_stops_with_a_feed_is_part_of_it(made):
    pump = made.ramp(20) - made.ramp(21)
    (found,) = replay(made.batch(volume=75 * made.ramp(20, 60) + made.noise(0.5), pump=pump))
    assert set(found.tags) == {"volume", "pump"}


def test_ordinary_tags_make_no_transition(made):
    days = made.time / DAY
    batch = made.batch(
        white=made.noise(),
        flat=0 * days,
        empty=np.nan * days,
        quantised=made.noise(0.3).round(),
        ramp=3 * days,
        total=np.cumsum(np.abs(made.noise())),
        counter=np.floor(made.time / 150),
        growth=np.exp(2 * days) * (1 + made.noise(0.01)),
        start_up=37 - 15 * np.exp(-made.time / HOUR) + made.noise(0.02),
        hunting=np.sin(made.time / 400) + made.noise(0.05),
        wander=np.cumsum(made.noise()),
    )
    assert replay(batch) == ()


def test_spikes_gaps_and_reconnects_are_no_transition(made):
    batch = made.batch(pH=7 + made.noise(0.01), total=made.time + made.noise(), setpoint=37 + 0 * made.time)
    values = batch.values
    values[[2, 500, 900, 901, 1300, 1301, 1302]] = [0, 1e38, 100]
    values[1500:1600] = np.nan
    values[1600] = 0
    values[1900:1960] = values[1899]
    values[2100] = np.inf
    kept = np.ones(len(values), bool)
    kept[2300:2700] = False
    assert replay(replace(batch, time=batch.time[kept], values=values[kept])) == ()


def test_a_spike_that_a_slow_source_holds_for_a_minute_is_no_transition():
    made = Signals(10.0)
    readings = 7 + made.noise(0.01)[::6]
    readings[[500, 1500]] = 0
    assert replay(made.batch(pH=np.repeat(readings, 6))) == ()


def test_a_feed_inside_a_short_gap_is_found_when_the_data_return(made):
    volume = 75 * made.ramp(20, 20) + made.noise(0.5)
    volume[(made.time > 19.9 * HOUR) & (made.time < 20.5 * HOUR)] = np.nan
    (found,) = replay(made.batch(volume=volume))
    assert found.start <= 20 * HOUR < found.end
    assert 0 <= found.detected_at - 20.5 * HOUR <= 300


def test_a_slow_feed_stays_one_transition_through_coarse_readings_and_a_gap(made):
    volume = (70 * made.ramp(20, 90) + made.noise(0.2)).round()
    volume[(made.time > 20.2 * HOUR) & (made.time < 21 * HOUR)] = np.nan
    (found,) = replay(made.batch(volume=volume))
    assert found.moves[0].change == pytest.approx(70, abs=3)


def test_neither_filling_nor_a_dropout_hides_later_feeds(made):
    volume = 1500 * (made.ramp(1, 30) - made.ramp(10) + made.ramp(10.5)) + 75 * made.ramp(30, 30)
    assert hours(replay(made.batch(volume=volume + made.noise(0.5))))[-1] == pytest.approx(30, abs=0.1)


def test_a_dead_band_is_reported_twice_at_most(made):
    assert len(replay(made.batch(pH=7 + 0.05 * (made.time / (3 * HOUR) % 1) + made.noise(0.0025)))) <= 2


def test_unlinked_tags_and_values_out_of_range_are_ignored(made):
    batch = made.batch(room=5 * made.ramp(9) + made.noise(0.1), pH=7 - 7 * made.ramp(30) + made.noise(0.01))
    assert len(replay(batch)) == 2
    assert replay(batch, declared=DeclaredTags({"pH": (5, 9)}, frozenset({"room"}))) == ()


def test_a_hundred_numbered_samples_are_enough():
    values = np.random.default_rng(0).normal(size=(100, 2)) + np.outer(np.arange(100) >= 50, [30, 0])
    batch = Batch("B", np.arange(100.0), values, ("a", "b"), clock=Clock(unit_seconds=None))
    assert [(each.start, each.tags) for each in replay(batch)] == [(49, ("a",))]


@pytest.mark.parametrize("interval", [10.0, 60.0])
def test_with_history_each_feed_is_announced_within_minutes_and_nothing_else(interval):
    history = [profile_of(simulate(seed, interval=interval).batch).division for seed in range(910, 915)]
    delays = []
    for seed in range(920, 924):
        run = simulate(seed, interval=interval, recipe=Recipe(feed_days=(2, 4, 6, 8, 10)))
        found = steps(replay(run.batch, history))
        delays += [each.detected_at - feed.start for each, feed in zip(found, run.truth.feeds, strict=True)]
    assert min(delays) > 0
    assert np.median(delays) <= 300


def test_boluses_count_only_before_the_first_feed_or_at_a_high_sensitivity(history):
    run = simulate(930, recipe=Recipe(gaps=0))

    def boluses(transitions):
        return [b for b in run.truth.boluses if any(abs(each.start - b.start) < 600 for each in transitions)]

    assert all(bolus.start < run.truth.feeds[0].start for bolus in boluses(replay(run.batch)))
    assert len(boluses(replay(run.batch, history, PhaseParameters(sensitivity=4)))) >= 10


@pytest.fixture(scope="module")
def eventful():
    batch = simulate(940, recipe=Recipe(days=5, feed_days=(2, 4), spikes=30, gaps=6)).batch
    batch.values[:40, 3] = batch.values[5790:6100] = np.nan
    return batch


@settings(derandomize=True, deadline=None, max_examples=12)
@given(cuts=st.sets(st.integers(0, 7200), max_size=60), paper=st.booleans(), taught=st.booleans())
def test_the_result_is_the_same_for_any_chunking(eventful, history, cuts, paper, taught):
    arguments = history if taught else (), PAPER if paper else PhaseParameters()
    whole = replayed(clean(eventful), *arguments)
    cleaner, parts = (
        Cleaner(eventful.tags, 60.0),
        live_detector(eventful.tags, 60.0, eventful.units, *arguments),
    )
    distance = []
    for start, stop in itertools.pairwise(sorted([0, *cuts, *range(2860, 2960), len(eventful.time), 9999])):
        parts.update(
            cleaner.update(eventful.time[start:stop], eventful.values[start:stop], last=stop == 9999)
        )
        distance += list(parts.distance)
    assert whole.transitions
    assert parts.transitions == whole.transitions
    np.testing.assert_allclose(distance, whole.distance, rtol=1e-4 if paper else 0)


def test_no_later_sample_has_a_say(eventful, history):
    announced = replay(eventful, history)
    assert len(steps(announced)) == 2
    for count, transition in enumerate(announced, 1):
        for rows, known in (
            (eventful.time <= transition.detected_at, count),
            (eventful.time < transition.detected_at, count - 1),
        ):
            detector = live_detector(eventful.tags, 60.0, eventful.units, history)
            detector.update(Cleaner(eventful.tags, 60.0).update(eventful.time[rows], eventful.values[rows]))
            assert [(each.start, each.detected_at) for each in detector.transitions] == [
                (each.start, each.detected_at) for each in announced[:known]
            ]


@pytest.mark.parametrize("earlier", [0, 3])
def test_units_offsets_and_column_order_change_nothing(earlier):
    random = np.random.default_rng(5)
    scale, offset, order = 10 ** random.uniform(-4, 4, 9), random.uniform(-500, 500, 9), random.permutation(9)

    def converted(batch):
        values = (batch.values * scale + offset)[:, order]
        return replace(batch, values=values, tags=tuple(batch.tags[j] for j in order))

    # With no history, a valve's first opening is told from noise by its being at exactly 0 until then.
    after = 0 if earlier else 1.9 * DAY

    def outline(batches):
        found = replay(batches[-1], [profile_of(batch).division for batch in batches[:-1]])
        return [each for each in found if each.start > after]

    batches = [simulate(seed).batch for seed in range(950, 951 + earlier)]
    assert len(outline(batches)) >= 4
    for one, other in zip(outline([converted(batch) for batch in batches]), outline(batches), strict=True):
        assert (one.tags, one.detected_at, one.end) == (other.tags, other.detected_at, other.end)
        assert abs(one.start - other.start) <= 60  # rounding may break a tie between quantised readings


@pytest.mark.parametrize("parameters", [PhaseParameters(), PAPER])
def test_the_state_does_not_grow_with_the_batch(parameters):
    cleaner, detector, sizes = (
        Cleaner(["a", "b"], 10.0),
        live_detector(["a", "b"], 10.0, {}, (), parameters),
        [],
    )
    for part in range(3):
        values = np.random.default_rng(part).normal(size=(9000, 2))
        detector.update(cleaner.update(10.0 * np.arange(9000) + 9e4 * part, values, last=True))
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[2] <= sizes[0]


def test_the_papers_method_is_equation_7_on_a_trailing_window_against_the_given_threshold():
    made = Signals(60.0)
    batch = made.batch(volume=75 * made.ramp(20, 30) + made.noise(0.5), pH=made.noise(0.01))
    detector = replayed(clean(batch), parameters=PAPER)
    distance = window_distance(batch.values, -200, -1, 25)
    np.testing.assert_allclose(detector.distance[25:] * 12, distance[25:], rtol=1e-5)
    (found,) = detector.transitions
    assert (found.start, found.end) == tuple(batch.time[distance > 12][[0, -1]])
    assert found.tags == ("volume",)


@pytest.mark.parametrize("parameters", [PhaseParameters(), PAPER])
@pytest.mark.parametrize(("rows", "tags"), [(1, 2), (50, 0), (50, 2)])
def test_a_batch_with_nothing_in_it_has_no_transition(parameters, rows, tags):
    batch = Batch("B", np.arange(float(rows)), np.full((rows, tags), np.nan), ("a", "b")[:tags])
    assert replay(batch, parameters=parameters) == ()


def test_the_papers_method_is_refused_live_without_a_threshold():
    with pytest.raises(InputError, match="needs a threshold"):
        live_detector(["a"], 1.0, {}, parameters=PhaseParameters(method="paper"))


def divisions(batches):
    return [profile_of(batch).division for batch in batches]


@pytest.mark.parametrize("rows", [4, 8, 15])
@pytest.mark.parametrize("offset", [0, 273.15])
def test_a_probe_that_drops_out_for_a_while_is_no_transition(made, rows, offset):
    volume = 1500 + made.noise(0.5)
    volume[len(volume) // 2 :][:rows] = 0
    assert replay(made.batch(volume=volume + offset)) == ()


@pytest.mark.parametrize("rows", [4, 5])
def test_a_spike_of_five_samples_is_no_transition(made, history, rows):
    volume = 1500 + made.noise(0.5)
    volume[len(volume) // 2 :][:rows] += 60
    assert replay(made.batch(volume=volume)) == replay(made.batch(volume=volume), history) == ()


def test_a_loop_that_starts_to_hunt_is_a_regime(made):
    oxygen = 40 + 2 * made.ramp(30) * np.sin(made.time / 300) + made.noise(0.3)
    regimes = [each for each in replay(made.batch(DO=oxygen)) if each.kind == "regime"]
    assert hours(regimes) == pytest.approx([30], abs=1)


def test_a_flow_that_stops_for_good_is_a_transition(made):
    (found,) = replay(made.batch(flow=(10 + made.noise(0.1)) * (1 - made.ramp(20))))
    assert found.start == pytest.approx(20 * HOUR, abs=60)
    assert found.detected_at - found.start < 25 * 60


def test_a_spike_of_over_a_minute_is_no_transition_at_10_s():
    made = Signals(10.0)
    volume = 1500 + made.noise(0.5)
    volume[9000:9008] += 300
    assert replay(made.batch(volume=volume)) == ()


def test_dropouts_in_earlier_batches_do_not_delay_a_feed():
    made = Signals(60.0)

    def fed(dropout):
        volume = 1500 + 75 * made.ramp(20, 30) + made.noise(0.5)
        volume[2000 : 2000 + dropout] = 0
        return made.batch(volume=volume)

    (found,) = replay(fed(0), divisions(fed(8) for _ in range(5)))
    assert found.detected_at - 20 * HOUR <= 240


def test_a_bolus_inside_a_wide_tolerance_is_not_taken_for_the_feed(made):
    def fed(hour):
        return made.batch(volume=75 * made.ramp(hour, 30) + 8 * made.ramp(14, 4) + made.noise(0.3))

    (found,) = replay(fed(24), divisions(map(fed, (21, 22.5, 24, 25.5, 27))))
    assert 0 < found.detected_at - 24 * HOUR <= 240


def test_a_start_up_that_earlier_batches_had_too_is_no_transition():
    made = Signals(10.0)

    def filled():
        return made.batch(volume=200 * made.ramp(0.1, 3) + 75 * made.ramp(20, 30) + made.noise(0.5))

    history = divisions(filled() for _ in range(3))
    assert hours(replay(filled(), history)) == pytest.approx([20], abs=0.05)


@pytest.mark.parametrize("taught", [False, True])
def test_a_clear_step_is_announced_after_a_far_larger_one(made, taught):
    def stirred():
        return made.batch(stirrer=200 + 600 * made.ramp(10) + 100 * made.ramp(30) + made.noise())

    history = divisions(stirred() for _ in range(3 * taught))
    assert hours(replay(stirred(), history)) == pytest.approx([10, 30], abs=0.05)


@pytest.mark.parametrize("period", [0.7, 3])
def test_a_loop_that_goes_on_hunting_makes_no_step(period):
    made = Signals(180.0, days=4)
    swing = 6 * made.ramp(50) * np.sin(2 * np.pi * (made.time / HOUR - 50) / period)
    (found,) = replay(made.batch(DO=40 + swing + made.noise(0.4)))
    assert (found.kind, found.start) == ("regime", pytest.approx(50 * HOUR, abs=HOUR))


def test_smooth_growth_makes_no_step():
    made = Signals(180.0, days=4)
    densities = {
        f"OD {each}": 0.1 * np.exp(made.time / (20 * HOUR)) * (1 + made.noise(0.01)) for each in "abcdef"
    }
    assert steps(replay(made.batch(**densities))) == []


def test_an_on_off_output_is_announced_in_its_first_cycle_only(made):
    found = replay(made.batch(heater=100.0 * (made.time / HOUR % 1.3 > 0.8)))
    assert all(each.start < 1.4 * HOUR for each in found)


def test_filling_in_the_first_rows_hides_no_feed(made):
    volume = 1500 * (made.time > made.time[8]) + 75 * made.ramp(20, 30) + made.noise(0.5)
    assert hours(replay(made.batch(volume=volume))) == pytest.approx([20], abs=0.1)


def test_a_stir_the_other_way_is_not_taken_for_the_step_that_is_due():
    made = Signals(60.0)

    def shifted(stir=0.0):
        return made.batch(pH=7 + stir * made.ramp(19.9, 2) - 0.15 * made.ramp(20.2, 10) + made.noise(0.001))

    (found,) = replay(shifted(0.015), divisions(shifted() for _ in range(3)))
    assert found.start == pytest.approx(20.2 * HOUR, abs=120)


def test_each_stair_of_a_set_point_is_a_step(made):
    stairs = range(4, 48, 4)
    batch = made.batch(TempSP=37 - 0.5 * sum(made.ramp(hour) for hour in stairs))
    assert hours(replay(batch)) == pytest.approx(stairs, abs=0.05)
    assert hours(profile_of(batch).division.transitions) == pytest.approx(stairs, abs=0.05)


@pytest.mark.parametrize("seed", [110_009, 110_108])
def test_a_noisy_feed_that_is_cut_in_two_is_still_announced(seed):
    run = simulate(seed, interval=10.0, recipe=Recipe(feed_days=(2, 4, 6, 8, 10)[: 4 + seed % 2]))
    found = [each.start for each in steps(replay(run.batch)) if "volume" in each.tags]
    assert all(min(abs(start - feed.start) for start in found) < 600 for feed in run.truth.feeds)


def test_a_total_that_goes_on_rising_hides_no_later_step(made):
    base = 50 * made.ramp(20, 6 * 60) + made.noise(0.01)
    found = replay(made.batch(base_total=base, stirrer=300 + 200 * made.ramp(23) + made.noise()))
    assert hours(found) == pytest.approx([20, 23], abs=0.1)
