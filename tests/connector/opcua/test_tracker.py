"""The tracker's account of servers that behave in ways that node-opcua does not."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.connector.opcua.pace import ServerClock
from titerwatch.connector.opcua.tag_state import GapCause, Tag
from titerwatch.connector.opcua.tracker import TagTracker
from titerwatch.connector.opcua.wire.decode import VALUE, Values
from titerwatch.connector.opcua.wire.nodes import parse_node
from titerwatch.storage.instants import SECOND

NOW = 1_800_000_000 * SECOND
HANDLE = 1 << 20


def new_tracker(state=None):
    tags = [Tag("R1", name, series, "i=1", parse_node("i=1")) for series, name in enumerate("ab")]
    tracker = TagTracker(tags, ["R1"], PlantClock([10], [2], 1), state or {})
    tracker.records["handle"] = HANDLE + np.arange(2)
    return tracker


def admit(tracker, *samples):
    """Each sample is (series, second, value) or (series, second, value, status)."""
    rows = [
        (HANDLE + series, sum(status), NOW + second * SECOND, 0, value)
        for series, second, value, *status in samples
    ]
    server = ServerClock(NOW + 30 * SECOND, NOW - 999 * SECOND)
    stored = tracker.admit(Values(np.array(rows, VALUE), {}), server).rows
    return [(series, time - NOW, value, status) for series, status, time, value in stored.tolist()]


def spans(tracker):
    return [(hole.series, (hole.start - NOW) // SECOND, (hole.end - NOW) // SECOND) for hole in tracker.holes]


def test_an_initial_value_that_the_server_stamps_anew_is_not_stored_twice_even_after_a_crash():
    tracker = new_tracker()
    admit(tracker, (0, 0, 37.0), (1, 0, 1.0))
    tracker = new_tracker(tracker.state())
    tracker.lose([0, 1], GapCause.SERVER_RESTARTED)
    tracker.records["initial"] = True
    assert admit(tracker, (0, 9, 37.0), (1, 9, 2.0)) == [(1, 9 * SECOND, 2.0, 0)]
    assert spans(tracker) == [(0, 0, 9), (1, 0, 9)]
    assert new_tracker(tracker.state()).holes == tracker.holes


def test_a_gap_in_a_long_held_tag_starts_near_the_outage_and_not_at_its_last_change():
    tracker = new_tracker()
    admit(tracker, (0, -500, 37.0), (1, 0, 1.0))
    tracker.clock.complete[:] = NOW
    tracker.lose([0], GapCause.SUBSCRIPTION_LOST)
    admit(tracker, (0, 30, 33.0))
    assert spans(tracker) == [(0, -60, 30)]


def test_a_hole_does_not_run_on_to_a_wild_timestamp():
    tracker = new_tracker()
    admit(tracker, (0, 0, 1.0), (1, 0, 1.0))
    tracker.lose([0], GapCause.SUBSCRIPTION_LOST)
    tracker.records["initial"][0] = True
    admit(tracker, (0, 10**9, 2.0), (1, 20, 2.0))
    assert spans(tracker) == [(0, 0, 30)]


def test_an_item_with_no_queue_has_a_hole_after_an_interruption():
    tracker = new_tracker()
    tracker.records["shallow"][0] = True
    admit(tracker, (0, 0, 1.0), (1, 0, 1.0))
    admit(tracker, (0, 1, 2.0))
    tracker.interrupted = True
    admit(tracker, (0, 30, 9.0), (1, 30, 9.0))
    assert spans(tracker) == [(0, 1, 30)]


def test_values_from_an_item_that_was_replaced_are_left_out():
    tracker = new_tracker()
    tracker.records["handle"][0] += HANDLE
    assert admit(tracker, (0, 0, 1.0), (1, 0, 2.0), (5, 0, 3.0)) == [(1, 0, 2.0, 0)]


samples = st.tuples(
    st.integers(0, 1), st.integers(0, 4), st.sampled_from([1.0, 2.0]), st.sampled_from([0, 2**30, 2**31])
)


@settings(derandomize=True, deadline=None)
@given(st.lists(samples, max_size=12))
def test_how_values_are_split_into_messages_changes_nothing(values):
    whole, single = new_tracker(), new_tracker()
    together = admit(whole, *values)
    assert sorted(together) == sorted(row for value in values for row in admit(single, value))
    assert whole.records.tobytes() == single.records.tobytes()


def test_a_full_queue_after_an_interruption_is_a_hole_though_the_server_marks_no_overflow():
    tracker = new_tracker()
    tracker.queues["size"] = 3
    admit(tracker, (0, 0, 1.0), (1, 0, 1.0))
    tracker = new_tracker(tracker.state())
    tracker.interrupted = True
    admit(tracker, (0, 28, 7.0), (0, 29, 8.0), (0, 30, 9.0), (1, 29, 8.0), (1, 30, 9.0))
    assert spans(tracker) == [(0, 0, 28)]
