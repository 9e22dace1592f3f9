"""Plant time follows the samples, and no single clock can lead it astray."""

import numpy as np

from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.storage.instants import SECOND

NOW = 1_800_000_000
DAY = 86_400


class Unit:
    """Four tags at 10 s, on a server that publishes each second."""

    def __init__(self, initial):
        self.clock, self.server = PlantClock([10], [4], settle=1), NOW
        self.publish(initial, initial=True)

    def publish(self, samples=(), initial=False):
        self.server += 1
        self.clock.tick(SECOND)
        tag, time = np.array(list(samples), np.int64).reshape(-1, 2).T
        self.clock.see(
            np.zeros_like(tag), tag, time * SECOND, np.full(len(tag), initial), self.server * SECOND
        )
        self.clock.settle(np.array([2**63 - 1]))
        return self.complete

    def idle(self, seconds):
        return [self.publish() for _ in range(seconds)][-1]

    @property
    def complete(self):
        return int(self.clock.complete[0]) // SECOND


def together(time):
    return [(tag, time) for tag in range(4)]


def test_time_runs_on_at_the_servers_pace_while_tags_hold():
    assert Unit(together(NOW - 9 * DAY)).idle(100) == NOW - 9 * DAY + 99


def test_setpoints_from_last_week_do_not_hold_a_live_unit_back():
    unit = Unit([(0, NOW - 7 * DAY), (1, NOW - 7 * DAY), (2, NOW), (3, NOW)])
    assert unit.idle(1) == NOW


def test_one_change_at_the_servers_time_brings_an_idle_unit_up_to_date():
    unit = Unit(together(NOW - 7 * DAY))
    unit.publish([(0, NOW)])
    assert NOW <= unit.idle(40) <= unit.server


def test_a_lone_wild_timestamp_moves_nothing_however_long_the_rest_hold():
    unit = Unit(together(NOW))
    unit.publish([(0, NOW + 999 * DAY)])
    unit.publish([(1, NOW - 999 * DAY)])
    assert NOW < unit.idle(500) <= unit.server


def test_tags_on_a_wrong_clock_do_not_outvote_one_that_agrees_with_the_server():
    unit = Unit(together(NOW))
    unit.publish([(3, unit.server)])
    for second in range(200):
        right = [(3, unit.server)] * (second % 10 == 0)
        assert NOW <= unit.publish([*right, *together(unit.server + DAY)[:3]]) <= unit.server


def test_a_replay_is_followed_through_hours_in_one_message_and_over_a_break():
    start = NOW - 30 * DAY
    unit = Unit(together(start))
    unit.publish([(0, start + 60 * minute) for minute in range(1, 601)])
    assert unit.idle(1) == start + 36_000
    unit.publish(together(start + 3 * DAY))
    assert unit.idle(1) == start + 3 * DAY


def test_time_goes_back_when_the_whole_units_clock_is_corrected():
    unit = Unit(together(NOW + 365 * DAY))
    assert unit.idle(1) == NOW + 365 * DAY
    unit.publish(together(NOW))
    assert unit.idle(1) == NOW


def test_a_backlog_that_comes_a_tag_at_a_time_does_not_leave_the_time_behind():
    past = NOW - 9 * DAY
    unit = Unit(together(past))
    for tag in range(3):
        unit.publish([(tag, past + DAY), (3, past + 10 * (tag + 1))])
    assert unit.idle(2) >= past + DAY


def test_tags_that_catch_up_within_one_message_do_not_set_the_time_back():
    past = NOW - 9 * DAY
    unit, day = Unit(together(past)), range(past + 60, past + DAY + 1, 60)
    unit.publish([(0, time) for time in day])
    unit.publish([(tag, time) for tag in (1, 2, 3) for time in day])
    assert unit.idle(1) == past + DAY + 1
