"""Which of a source's tags are not live, and whose clocks are wrong."""

from collections.abc import Mapping

import numpy as np
from asyncua import ua

from titerwatch.connector.opcua.feed import Feed
from titerwatch.connector.opcua.health import TagProblem
from titerwatch.connector.opcua.wire.link import status_name
from titerwatch.connector.opcua.wire.variants import NO_ELEMENT, UNDECODABLE
from titerwatch.storage.instants import SECOND, show_span
from titerwatch.storage.samples import BAD

# With these, the server only repeats what it had before it lost the instrument.
LAST_USABLE = (
    ua.StatusCodes.UncertainLastUsableValue,
    ua.StatusCodes.UncertainNoCommunicationLastUsableValue,
)
# A clock that was right again this long ago is forgiven, so that one which wavers makes one episode.
_FORGIVEN_AFTER = 600 * SECOND


def tag_problems(feed: Feed, failures: Mapping[int, str]) -> dict[str, list[TagProblem]]:
    """By unit. `failures` says, by slot, why a tag has no item."""
    tracker, problems = feed.tracker, dict[str, list[TagProblem]]()
    records, stamps = tracker.records, tracker.stamps
    codes, since = records["status"] & 0xFFFF_0000, feed.bookmark.server_time - _FORGIVEN_AFTER
    skews = {slot: each.skew for slot, each in dict(stamps.blamed).items() if each.received > since}
    skews |= {
        slot: int(stamps.clocks["skew"][slot]) for slot in np.flatnonzero(stamps.clocks["wrong"]).tolist()
    }
    unusable = records["declared"] | (codes >= BAD) | (codes == LAST_USABLE[0]) | (codes == LAST_USABLE[1])
    for slot in sorted({*np.flatnonzero(unusable).tolist(), *skews}):
        tag, code = tracker.tags[slot], int(codes[slot])
        if records["declared"][slot]:
            state, text = "missing", f"{tag.node_text}: {failures.get(slot, 'no value yet')}"
        elif code in (UNDECODABLE, NO_ELEMENT):
            state, text = "missing", f"{tag.node_text}: {status_name(code)}"
        elif unusable[slot]:
            state, text = "bad", status_name(code)
        else:
            state, text = "clock", describe_skew(skews[slot])
        problems.setdefault(tag.unit, []).append(TagProblem(tag.name, state, text))
    return problems


def describe_skew(skew: int) -> str:
    side = "ahead of" if skew > 0 else "behind"
    return f"stamped {show_span(abs(skew) / SECOND)} {side} the server's clock"
