"""A source time that cannot be true gives way to the server's; a backfill or a replay keeps its own."""

import random

import pytest

from rigs.simulated_source import SimulatedSource
from titerwatch.connector.opcua.tag_state import GapCause

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
CLOCKS = {
    "set back 15 s": lambda at: at - 15,
    "set on 15 s": lambda at: at + 15,
    "stuck": lambda at: 20,
    "an hour behind": lambda at: at - HOUR,
    "in 2000": lambda at: at - 27 * YEAR,
    "a year ahead": lambda at: at + YEAR,
}
either_server = pytest.mark.parametrize("server_stamps", [True, False], ids=["stamping", "not stamping"])


def errors(source, tag, true_times):
    times = source.times(tag)
    assert sorted(times) == list(range(len(true_times))), "each value is stored once"
    return [abs(times[value] - at) for value, at in enumerate(true_times)]


@either_server
@pytest.mark.parametrize(("period", "wrong_tags"), [(0.5, 1), (1, 3), (10, 1)])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_clock_that_goes_wrong_and_right_again_moves_no_value(clock, wrong_tags, period, server_stamps):
    source, times = (
        SimulatedSource(server_stamps=server_stamps),
        [period * n for n in range(1, int(90 / period))],
    )
    source.play(
        (at, tag, CLOCKS[clock](at) if tag < wrong_tags and 20 < at < 70 else at, value)
        for value, at in enumerate(times)
        for tag in range(3)
    )
    assert max(max(errors(source, tag, times)) for tag in range(3)) <= 2
    assert source.blamed == set(range(wrong_tags))
    assert not source.tracker.stamps.clocks["wrong"].any()
    assert abs(source.clock.complete[0] - source.clock.newest[0]) < 6e9


@either_server
@pytest.mark.parametrize("clock", [name for name in CLOCKS if name != "stuck"])
def test_a_unit_whose_clock_was_wrong_from_the_start_is_stored_in_the_present(clock, server_stamps):
    source, times = SimulatedSource(first_stamp=CLOCKS[clock](0), server_stamps=server_stamps), range(1, 40)
    source.play((at, tag, CLOCKS[clock](at), value) for value, at in enumerate(times) for tag in range(3))
    assert max(errors(source, 0, times)) <= 1 and source.blamed == {0, 1, 2}
    assert abs(source.clock.complete[0] / 1e9 - 1_800_000_000 - source.now) < 3


@either_server
@pytest.mark.parametrize("status", [0, 2**30], ids=["repeated", "now uncertain"])
@pytest.mark.parametrize("ahead", [45, 300, HOUR])
def test_a_first_stamp_from_the_future_moves_no_time_when_it_comes_again(ahead, status, server_stamps):
    source = SimulatedSource(first_stamp=ahead, server_stamps=server_stamps)
    source.play([*((at, tag, at, at) for at in range(1, 20) for tag in (0, 1)), (10, 2, ahead, -1, status)])
    assert abs(source.clock.complete[0] / 1e9 - 1_800_000_000 - source.now) < 3


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_batch_id_on_the_same_wrong_clock_as_the_probes_follows_them(clock):
    source = SimulatedSource(first_stamp=-DAY)
    probe = [(at, 0, CLOCKS[clock](at) if at > 20 else at, value) for value, at in enumerate(range(1, 60))]
    source.play([*probe, (40, 1, CLOCKS[clock](40), 0)])
    assert source.times(1) == {0: pytest.approx(40, abs=0.5)}


@pytest.mark.parametrize("stamp", [-DAY, HOUR, YEAR])
def test_one_change_stamped_before_the_last_or_in_the_future_is_stored_when_it_came(stamp):
    source = SimulatedSource()
    source.play([(30, 0, stamp, 0)])
    assert source.times(0) == {0: pytest.approx(30)} and source.blamed == {0}


@pytest.mark.parametrize(
    ("late", "was_bad", "stored"), [(300, False, -270), (HOUR, False, 30), (HOUR, True, 30 - HOUR)]
)
def test_one_late_change_in_a_live_unit_stands_unless_it_is_far_behind(late, was_bad, stored):
    source = SimulatedSource(first_stamp=-DAY)
    source.tracker.records["status"][2] = 2**31 * was_bad
    source.play([*((at, tag, at, at) for at in range(1, 60) for tag in (0, 1)), (30, 2, 30 - late, 0)])
    assert source.times(2) == {0: pytest.approx(stored)}


@pytest.mark.parametrize("offset", [-300, -15, -5, 5])
def test_a_batch_id_alone_on_a_wrong_clock_does_not_pass_for_late(offset):
    source = SimulatedSource(first_stamp=-DAY, signal=[2])
    source.play([*((at, tag, at, at) for at in range(1, 60) for tag in (0, 1)), (30, 2, 30 + offset, 0)])
    assert source.times(2) == {0: pytest.approx(30)} and source.blamed == {2}


def test_a_slow_tag_that_is_an_hour_behind_is_found_out_by_its_second_value():
    source = SimulatedSource(first_stamp=-2 * HOUR)
    source.play((60 * n, 0, 60 * n - HOUR, n) for n in range(1, 4))
    assert source.times(0) == pytest.approx({1: 60 - HOUR, 2: 120, 3: 180})


@either_server
@pytest.mark.parametrize("live_first", [False, True])
def test_a_gateways_backfill_keeps_its_stamps_and_raises_nothing(server_stamps, live_first):
    source = SimulatedSource(server_stamps=server_stamps)
    stamps = [*range(10, 600, 10), 600, 610, 620]
    arrivals = [600 + n / 100 for n in range(59)] + [599.9 if live_first else 601, 610, 620]
    source.play((at, 0, stamp, value) for value, (at, stamp) in enumerate(zip(arrivals, stamps, strict=True)))
    assert max(errors(source, 0, stamps)) < 1e-6 and not source.blamed


def test_late_values_with_uneven_delays_keep_their_stamps():
    source, draw, stamps = SimulatedSource(), random.Random(1), range(10, 600, 10)
    source.play((stamp + draw.uniform(0, 9), 0, stamp, value) for value, stamp in enumerate(stamps))
    assert max(errors(source, 0, stamps)) == 0 and not source.blamed


def test_a_clock_that_drifts_slowly_is_believed():
    source = SimulatedSource()
    stamps = [round(0.98 * at, 3) for at in range(1, 600)]
    source.play((value + 1, 0, stamp, value) for value, stamp in enumerate(stamps))
    assert max(errors(source, 0, stamps)) < 1e-6 and not source.blamed


@either_server
@pytest.mark.parametrize("first_stamp", ["then", "now"])
@pytest.mark.parametrize(("step", "per_second"), [(60, 500), (1, 10)])
@pytest.mark.parametrize("start", [-YEAR, 5, YEAR])
def test_a_replay_with_pauses_and_a_batch_id_keeps_every_stamp(
    start, step, per_second, first_stamp, server_stamps
):
    source = SimulatedSource(
        first_stamp=start - 5 if first_stamp == "then" else 0, server_stamps=server_stamps, signal=[2]
    )
    stamps = [start + n * step for n in range(400)]
    arrivals = [5 + n / per_second + 7 * (n // 150) for n in range(400)]
    rows = [(at, tag, stamps[n], n) for n, at in enumerate(arrivals) for tag in (0, 1)]
    source.play([(4.9, 2, start, 0), *rows, (arrivals[-1] + 20, 2, stamps[-1] + step, 1)])
    assert max(errors(source, 0, stamps)) == max(errors(source, 2, [start, stamps[-1] + step])) == 0
    assert not source.blamed or (start, first_stamp) == (YEAR, "then")


def test_a_replay_that_steps_back_replaces_no_value():
    source = SimulatedSource(first_stamp=-DAY)
    source.play((1 + n / 50, 0, n - HOUR - 15 * (n >= 25), n) for n in range(40))
    assert sorted(source.times(0)) == list(range(40))


def test_a_server_whose_own_clock_is_wrong_does_not_overrule_a_right_source():
    source, times = SimulatedSource(ahead=HOUR), range(1, 30)
    source.play((at, 0, at, value) for value, at in enumerate(times))
    assert max(errors(source, 0, times)) == 0 and not source.blamed


def test_the_settings_can_have_every_stamp_trusted():
    source, stamps = SimulatedSource(first_stamp=-DAY, trusting=True), range(1 - HOUR, 30 - HOUR)
    source.play((stamp + HOUR, 0, stamp, value) for value, stamp in enumerate(stamps))
    assert max(errors(source, 0, stamps)) == 0 and not source.blamed


def test_an_old_stamp_that_comes_back_with_a_good_status_blames_no_clock():
    source = SimulatedSource(first_stamp=-DAY)
    source.play([(10, 0, 10, 0, 2**31), (20, 0, -DAY, 1)])
    assert source.times(0) == pytest.approx({0: 10, 1: 20}) and not source.blamed


def test_values_in_doubt_hold_the_unit_back_and_survive_a_crash():
    source = SimulatedSource()
    source.play([(10, 0, YEAR, 0)], rest=1)
    assert source.times(0) == {} and source.clock.complete[0] <= (1_800_000_000 + 10) * 10**9 + 100
    source.restart()
    source.play([])
    assert source.times(0) == {0: pytest.approx(10)}


@pytest.mark.parametrize("seed", range(5))
def test_random_clock_faults_leave_each_value_once_within_two_seconds(seed):
    draw, source, changes, times = random.Random(seed), SimulatedSource(), [], []
    at = 1.0
    while at < 300:
        offset = draw.choice([0, 0, "stuck", 5, -5, 15, -15, HOUR, -HOUR, YEAR, -27 * YEAR])
        began = at
        for _ in range(draw.randint(1, 40)):
            at = round(at + 0.2, 1)
            changes += [(at, tag, began if offset == "stuck" else at + offset, len(times)) for tag in (0, 1)]
            times.append(at)
    source.play(changes)
    assert max(errors(source, 0, times)) <= 2


@either_server
def test_a_clock_that_counts_whole_seconds_is_not_wrong(server_stamps):
    source, times = SimulatedSource(server_stamps=server_stamps), [n / 5 for n in range(5, 100)]
    source.play((at + 0.1, 0, int(at), value) for value, at in enumerate(times))
    assert max(errors(source, 0, times)) < 1 and not source.blamed


@either_server
@pytest.mark.parametrize(
    ("offset", "since"), [(-15, 10), (15, 10), (-15, 50), (-HOUR, 10), (-HOUR, 50), (YEAR, 50)]
)
def test_values_that_queued_through_an_outage_are_placed_though_their_clock_is_wrong(
    offset, since, server_stamps
):
    source, times = SimulatedSource(server_stamps=server_stamps), range(1, 130)
    source.outages = [(30, 100)]
    source.play((at, 0, at + offset * (at > since), value) for value, at in enumerate(times))
    assert max(errors(source, 0, times)) <= 2 and source.blamed == {0}


def holes(source):
    start = 1_800_000_000 * 10**9
    return [
        (round((each.start - start) / 1e9), round((each.end - start) / 1e9)) for each in source.tracker.holes
    ]


@pytest.mark.parametrize(
    "changes", [[(50, 50 + HOUR)], [(at, 29) for at in range(30, 103)]], ids=["lone", "stuck"]
)
def test_queued_values_whose_time_nothing_tells_lie_in_a_gap(changes):
    source = SimulatedSource(server_stamps=False)
    source.outages = [(30, 100)]
    source.play([(29, 0, 29, 0), *((at, 0, stamp, at) for at, stamp in changes)], rest=60)
    assert holes(source) == [pytest.approx((30, 100), abs=2)]


def test_a_clock_that_counts_whole_seconds_keeps_its_stamps_through_an_outage():
    source, times = SimulatedSource(server_stamps=False), [n / 5 for n in range(100, 550)]
    source.outages = [(30, 100)]
    source.play((at + 0.1, 0, int(at), value) for value, at in enumerate(times))
    assert max(errors(source, 0, times)) < 1 and not source.blamed and not holes(source)


@pytest.mark.parametrize(("before", "after"), [(-15, 0), (0, 15), (15, 0), (-HOUR, 0), (YEAR, 0)])
def test_a_clock_that_is_set_during_an_outage_moves_no_value_outside_a_gap(before, after):
    source, times = SimulatedSource(server_stamps=False), range(1, 130)
    source.outages = [(30, 100)]
    source.play(
        (at, 0, at + (before if at < 50 else after) * (at > 9), value) for value, at in enumerate(times)
    )
    moved = [at for at, error in zip(times, errors(source, 0, times), strict=True) if error > 2]
    assert [at for at in moved if not any(start < at <= end for start, end in holes(source))] == []


def test_a_hole_that_ends_on_a_wrong_stamp_is_made_longer():
    source = SimulatedSource()
    source.tracker.lose([0], GapCause.SUBSCRIPTION_LOST)
    source.tracker.records["initial"][0] = True
    source.play((at, 0, at - 15, at) for at in range(60, 70))
    assert holes(source) == [(0, 45), (45, 61)]


def moved_outside_gaps(source, times):
    spans = [
        (each.start / 1e9 - 1_800_000_000, each.end / 1e9 - 1_800_000_000) for each in source.tracker.holes
    ]
    moved = [at for at, error in zip(times, errors(source, 0, times), strict=True) if error > 2.001]
    return [at for at in moved if not any(start < at <= end for start, end in spans)]


@either_server
@pytest.mark.parametrize("seed", range(10))
def test_random_clock_faults_in_late_messages_move_no_value_outside_a_gap(seed, server_stamps):
    draw, source = random.Random(seed), SimulatedSource(tags=1, server_stamps=server_stamps)
    source.outages = [(at, at + draw.choice([1, 2, 3, 5, 10, 15])) for at in range(10, 180, 17)]
    changes, at = [], 1.0
    while at < 200:
        for offset in (0, draw.choice(["stuck", 5, -5, 15, -15, -300, HOUR, -27 * YEAR])):
            began = at
            for _ in range(draw.randint(5, 40)):
                at = round(at + 0.2, 1)
                changes.append((at, 0, began if offset == "stuck" else at + offset, len(changes)))
    source.play(changes, rest=20)
    assert moved_outside_gaps(source, [at for at, *_ in changes]) == []
    assert not (server_stamps and source.tracker.holes)


@either_server
@pytest.mark.parametrize("then", [0, 15])
def test_a_set_point_follows_a_probe_whose_wrong_clock_shows_a_moment_later(then, server_stamps):
    source = SimulatedSource(server_stamps=server_stamps)
    times = [n / 5 for n in range(5, 200)]
    offsets = [0 if at < 20.1 else -15 if at < 21.5 else then for at in times]
    probe = [(at, 0, at + offset, n) for n, (at, offset) in enumerate(zip(times, offsets, strict=True))]
    source.play([*probe, (20, 1, 5, 0)])
    assert source.times(1) == {0: pytest.approx(20, abs=0.5)}


def test_a_batch_id_on_a_slow_clock_does_not_pass_for_late_while_plant_time_catches_up():
    source = SimulatedSource(signal=[2])
    source.play([], rest=30)
    # As after a repeated message, which is as old as the outage.
    source.clock.now -= 10 * 10**9
    source.play([(32, 2, 27, 0)])
    assert source.times(2) == {0: pytest.approx(32)}


@pytest.mark.parametrize(
    ("stamp", "probe_sticks", "stored"), [(10, False, 33), (29, True, 33), (32, False, 32), (29, False, 29)]
)
def test_a_batch_id_that_changed_in_a_hole_keeps_its_stamp_only_if_that_can_be_true(
    stamp, probe_sticks, stored
):
    source = SimulatedSource(signal=[2])
    times = [n / 5 for n in range(5, 158)]
    source.play(((at, 0, min(at, 29) if probe_sticks else at, at) for at in times), rest=0)
    # The unit is complete only up to an earlier time, as while stamps are in doubt.
    source.clock.complete -= 25 * 10**9
    source.tracker.lose_all(GapCause.SUBSCRIPTION_LOST, (1_800_000_000 + 30) * 10**9)
    source.tracker.records["initial"][2] = True
    source.play([(33, 2, stamp, 0)])
    assert source.times(2) == {0: pytest.approx(stored)}


def test_a_batch_id_whose_item_had_stalled_keeps_its_old_stamp():
    source = SimulatedSource(signal=[2])
    source.play([], rest=30)
    source.tracker.lose([2], GapCause.STALLED)
    source.tracker.records["initial"][2] = True
    source.play([(33, 2, 10, 0)])
    assert source.times(2) == {0: pytest.approx(10)}


def test_values_that_overflow_while_the_clock_is_briefly_stuck_lie_in_a_hole():
    source, overflow, lost = SimulatedSource(tags=1), 0x480, (10.8, 11.0, 11.2, 11.4)
    times = [at for at in (round(0.2 * n, 1) for n in range(1, 80)) if at not in lost]
    source.play(
        (at, 0, 10 if 10 < at < 12 else at, value, overflow * (at == 11.6)) for value, at in enumerate(times)
    )
    (hole,) = source.tracker.holes
    assert hole.start / 1e9 - 1_800_000_000 < lost[0] and lost[-1] < hole.end / 1e9 - 1_800_000_000
