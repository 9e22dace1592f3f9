"""When values came about whose stamps cannot be taken as they are.

The server had each within a window, which is one instant if it gives values a time of its own. Inside a wider
one, a clock that is merely off still tells the values apart. What nothing tells is reported as unknown.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from titerwatch.connector.opcua.pace import TOLERANCE, WAIT, Reading
from titerwatch.connector.opcua.tag_state import DELIVERY
from titerwatch.storage.instants import SECOND


class Placing(NamedTuple):
    """The `times` of a run of values, whose clock is `skew` ahead.

    With `by_stamps`, each time follows from its stamp. In the span `unknown`, the times may be far off.
    """

    times: list[int]
    skew: int = 0
    by_stamps: bool = True
    unknown: tuple[int, int] | None = None


def place(run: Sequence[Reading], record: Any, skews: Sequence[int], then: int) -> Placing:
    """By the first of `skews` that puts the run inside its windows and after the tag's `record`.

    If none does, the windows themselves may narrow the skew down. `then` is a true stamp after the run, or 0.
    """
    latest, stuck = int(record["time"]), _stuck(run, int(record["source"]), then)
    telling = [each for each, still in zip(run, stuck, strict=True) if not still] or run[-1:]
    least = max(each.skew for each in telling)
    most = min(each.skew + each.slack for each in telling)
    if latest > run[0].received + DELIVERY * SECOND:
        # A replay has run ahead of the present, and the tag is back from it.
        latest = 0
    most = min(most, telling[0].source - latest)
    fitting = [skew for skew in skews if least - TOLERANCE <= skew <= most + TOLERANCE // 2]
    skew = fitting[0] if fitting else least
    sure = bool(fitting) or -TOLERANCE // 2 <= most - least <= TOLERANCE
    # A clock that is right again after the run may have been so for its last values.
    sure &= not then or abs(skew) <= TOLERANCE or run[-1].slack <= TOLERANCE
    times, unknown = [], []
    if record["hole"] == latest and 0 <= run[0].source - latest <= WAIT and abs(skew) > TOLERANCE:
        # The value that ended the tag's last hole bore the same wrong clock's stamp, so the hole goes on.
        unknown += [latest, run[0].received]
    for reading, still in zip(run, stuck, strict=True):
        earliest, told = reading.received - reading.slack, reading.source - max(skew, least)
        vague = still or not sure
        if vague and reading.slack <= 2 * TOLERANCE:
            # Near enough to both ends of the window.
            told = min(max(told, reading.received - TOLERANCE), earliest + TOLERANCE)
        times.append(latest := max(latest + 1, earliest, min(told, reading.received)))
        if vague and reading.slack > 2 * TOLERANCE:
            unknown += [earliest, max(latest, reading.received)]
    span = (min(unknown), max(unknown)) if unknown else None
    return Placing(times, skew, bool(fitting) and not any(stuck), span)


def _stuck(run: Sequence[Reading], previous: int, then: int) -> list[bool]:
    """Which repeat a stamp for longer than a clock that counts whole seconds would."""
    stamps = [previous, *(each.source for each in run)]
    following = dict(zip(stamps, [*stamps[1:], then or run[-1].received], strict=True))
    return [
        each.source == before and not 0 < following[before] - before <= TOLERANCE
        for before, each in zip(stamps, run, strict=False)
    ]
