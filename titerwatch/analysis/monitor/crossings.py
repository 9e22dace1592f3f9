"""Where a batch's views cross their limits, with each crossing traced back to its onset and on to its end."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.baseline.constants import MOST_SCORE, QUIET
from titerwatch.analysis.baseline.envelope import Envelope, views_of
from titerwatch.analysis.baseline.trace import Ints, Traces
from titerwatch.analysis.baseline.views import RESTS, Quantity, View, mean_present
from titerwatch.analysis.batch import Floats


@dataclass(frozen=True)
class Crossing:
    """One variable off course from tick `start` until tick `end`, as `view` first showed at tick `seen`.

    `settled` is the tick at which the end became certain. `value` is the view's at `seen`.
    """

    column: int
    view: View
    value: float
    start: int
    seen: int
    end: int | None = None
    settled: int | None = None

    def lasts_beyond(self, tick: int) -> bool:
        return self.end is None or self.end > tick

    def overlaps(self, other: "Crossing") -> bool:
        return (
            self.column == other.column and self.lasts_beyond(other.start) and other.lasts_beyond(self.start)
        )


class Judgement:
    """One batch against the envelope. No tick has a say in what is found at an earlier one."""

    def __init__(self, envelope: Envelope, trace: Traces) -> None:
        self.envelope, self.trace, self.ticks = envelope, trace, trace.slots.size
        self.offsets, self.quiet = envelope.course.offsets(trace), envelope.grid.ticks_in(QUIET)
        self._values, self._scores, self._oddness, self._judged = {}, {}, {}, {}
        for seen in views_of(envelope.grid, self.offsets, trace.slots):
            view, (scores, oddness) = seen.view, envelope.scores(seen, trace.slots)
            self._values[view], self._scores[view], self._oddness[view] = (
                seen.values[0],
                scores[0],
                oddness[0],
            )
            self._judged[view] = (scores * seen.news)[0]
        self.crossings = list(self._crossings(self._judged, 0, self.ticks))

    def latest_score(self) -> float:
        """The highest score of any view as the batch stands; 1 is the limit."""
        return float(min(max(scores[-1:].max(initial=0.0) for scores in self._judged.values()), MOST_SCORE))

    def peak(self, crossing: Crossing, until: int | None) -> float:
        """The variable's highest score from the crossing until that tick, or to the end."""
        peaks = [
            scores[crossing.seen // view.stride : until and until // view.stride, crossing.column].max(
                initial=0
            )
            for view, scores in self._scores.items()
            if view.measure == crossing.view.measure
        ]
        return float(min(max(peaks), MOST_SCORE))

    def suspects(self, first: int, until: int) -> Iterator[Crossing]:
        """The levels and rests that were unusual between two ticks, though good batches' can be too."""
        views = [view for view in self._oddness if view.quantity not in ("variability", "lasting", "silent")]
        return self._crossings({view: self._oddness[view] for view in views}, first, until)

    def stays_unusual(self, crossing: Crossing, ticks: int) -> bool:
        """Whether a suspect lasted so long, and its level was unusual on average meanwhile."""
        oddness = self._oddness[View(crossing.view.measure)][crossing.start : crossing.end, crossing.column]
        return len(oddness) > ticks and bool(oddness.mean() > 1)

    def _crossings(self, scores: Mapping[View, Floats], first: int, until: int) -> Iterator[Crossing]:
        """A variable's quantity is followed through one excursion at a time, whichever views see it."""
        over: dict[tuple[Quantity, int], dict[View, Ints]] = {}
        for view, own in scores.items():
            beyond = own[first // view.stride : until // view.stride] > 1
            for column in np.flatnonzero(beyond.any(axis=0)).tolist():
                rows = first // view.stride + np.flatnonzero(beyond[:, column])
                over.setdefault((view.measure, column), {})[view] = (rows + 1) * view.stride - 1
        for (quantity, column), ticks in over.items():
            offsets, since = self.offsets[quantity][0, :until, column], 0
            while ticks := {view: own for view, own in ticks.items() if len(own)}:
                view = min(ticks, key=lambda each: (ticks[each][0], each.change, each.width))
                found = self._follow(offsets, column, view, int(ticks[view][0]), since)
                yield found
                if found.end is None or found.settled is None:
                    break
                # A view that still remembers this excursion has no news.
                since, settled = found.end, found.settled
                ticks = {each: own[own >= max(settled, since + each.memory)] for each, own in ticks.items()}

    def _follow(self, offsets: Floats, column: int, view: View, seen: int, since: int) -> Crossing:
        """The end is where the ticks' votes add up to most, once their sum has fallen well back."""
        value = float(self._values[view][seen // view.stride, column])
        if view.quantity in RESTS:
            # A tag that stands still has held its value since the tick before.
            start = int(np.flatnonzero(offsets[:seen] == 0).max(initial=-1)) + (view.quantity == "silent")
            votes = np.where(offsets, 1.0, -len(offsets))
        else:
            start, votes = _onset(offsets, view, value, seen, since)
        tally = np.append(0.0, votes[seen + 1 :].cumsum())
        fallen = np.flatnonzero(np.maximum.accumulate(tally) - tally >= max(self.quiet, view.width))
        if not len(fallen):
            return Crossing(column, view, value, start, seen)
        end = seen + 1 + int(np.argmax(tally[: fallen[0]]))
        return Crossing(column, view, value, start, seen, end, seen + int(fallen[0]))


def _onset(offsets: Floats, view: View, value: float, seen: int, since: int) -> tuple[int, Floats]:
    """The onset, and each tick's vote: 1 at the excursion's size, and -1 on course, as in a CUSUM chart.

    The size is that of the last part of the view's window that stands out most. The onset is no later than
    that part, and as much earlier as makes the votes add up to most.
    """
    first, opens = (max(since, seen + 1 - ticks) for ticks in (view.memory, view.width))
    before = np.nan_to_num(mean_present(offsets[first:opens])) if view.change else 0.0
    away = np.nan_to_num((offsets - before) * np.sign(value))
    sums = away[opens : seen + 1][::-1].cumsum()
    ticks = 1 + int(np.argmax(sums / np.sqrt(1 + np.arange(len(sums)))))
    votes = np.where(np.isnan(offsets), 0, 2 * away / max(sums[ticks - 1] / ticks, abs(value)) - 1)
    earlier = np.minimum(votes[first if view.change else since : seen + 1 - ticks], 1)
    return seen + 1 - ticks - int(np.argmax(np.append(0, earlier[::-1].cumsum()))), votes
