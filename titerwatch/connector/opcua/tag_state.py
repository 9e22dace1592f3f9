"""What is remembered about each tag, and about each hole in its record."""

import math
import zlib
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from asyncua import ua
from numpy.typing import NDArray

from titerwatch.connector.opcua.wire.nodes import NodeName

# A client handle is a series number, with a count of the tag's monitored items above it.
SERIES_BITS = 20
# How long a value may take from its source to the server's queue, in seconds.
DELIVERY = 60.0
GONE = (ua.StatusCodes.BadNodeIdUnknown, ua.StatusCodes.BadNodeIdInvalid)

# This is stored in the spool, so a change to it needs a new format of the spool.
RECORD = np.dtype(
    [
        ("series", "<i4"),
        # The monitored item: checksum of its node's name, client handle (0 for none) and the server's id.
        ("node", "<u4"),
        ("handle", "<u4"),
        ("item", "<u4"),
        ("generation", "<u2"),
        ("namespace", "<u2"),
        ("sampling", "<f4"),
        # Whether the item has no queue, has yet to give its initial value, and needs replacing.
        ("shallow", "?"),
        ("initial", "?"),
        ("renew", "?"),
        # The latest value: the time that it is stored under, its source time, and the checksum of its text.
        ("time", "<i8"),
        ("source", "<i8"),
        ("value", "<f8"),
        ("status", "<u4"),
        ("text", "<u4"),
        # The open hole's cause, whether an open gap stands for it, and its start (or the last hole's end).
        ("cause", "u1"),
        ("declared", "?"),
        ("hole", "<i8"),
    ]
)

# Stored beside it: what is known of the clock that stamps the tag.
CLOCK_RECORD = np.dtype(
    [
        ("series", "<i4"),
        # How far it is ahead of the server's clock, and whether it is past believing.
        ("skew", "<i8"),
        ("wrong", "?"),
        # The time of the tag's first value, and of the newest that a later one went back from.
        ("first", "<i8"),
        ("newest", "<i8"),
    ]
)

# And the size of the item's queue, or 0 where it is not known.
QUEUE_RECORD = np.dtype([("series", "<i4"), ("size", "<u4")])


def load_records(dtype: np.dtype[np.void], series: Any, saved: bytes) -> NDArray[np.void]:
    """A record for each series: the saved one, or else a blank."""
    records, stored = np.zeros(len(series), dtype), np.frombuffer(saved, dtype)
    records["series"] = series
    _, ours, theirs = np.intersect1d(series, stored["series"], return_indices=True)
    records[ours] = stored[theirs]
    return records


class GapCause(IntEnum):
    NONE = 0
    SUBSCRIPTION_LOST = 1
    SERVER_RESTARTED = 2
    MESSAGES_LOST = 3
    QUEUE_OVERFLOW = 4
    NODE_MISSING = 5
    STALLED = 6
    TAG_MOVED = 7
    FAILOVER = 8
    WRONG_CLOCK = 9


CAUSES: dict[int, str] = {
    GapCause.SUBSCRIPTION_LOST: "the server dropped the subscription",
    GapCause.SERVER_RESTARTED: "the server restarted",
    GapCause.MESSAGES_LOST: "the server could not repeat lost messages",
    GapCause.QUEUE_OVERFLOW: "the server's queue overflowed",
    GapCause.NODE_MISSING: "the node was not available",
    GapCause.STALLED: "the server stopped publishing",
    GapCause.TAG_MOVED: "the tag was moved to another node",
    GapCause.FAILOVER: "the source changed over to its other server",
    GapCause.WRONG_CLOCK: "the source's clock was wrong during an outage",
}


class Tag(NamedTuple):
    """`element` picks one from an array. `node_text` names both the node and that.

    A `signal` tag is part of its unit's batch signal.
    """

    unit: str
    name: str
    series: int
    node_text: str
    node: NodeName
    element: int | None = None
    signal: bool = False


class Hole(NamedTuple):
    """A closed hole. `anchor` is the last value before it, which history must have to vouch for its start.

    `repeat` is the (value, status, text) that closed it, if that was left out for being the anchor's again.
    """

    series: int
    anchor: int
    start: int
    end: int
    cause: int
    declared: bool
    repeat: tuple[float, int, str | None] | None


def checksum(text: str | None) -> int:
    return 0 if text is None else zlib.crc32(text.encode()) | 1


def same_value(record: Any, value: float, status: int, text: str | None) -> bool:
    """Whether the record's latest value is this one, apart from the status code's info bits."""
    equal = record["value"] == value or (math.isnan(record["value"]) and math.isnan(value))
    return bool(equal and record["status"] >> 16 == status >> 16 and record["text"] == checksum(text))
