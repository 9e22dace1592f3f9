"""Where a batch's views cross their limits, with each crossing traced back to its onset and on to its end."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from titerwatch.analysis.baseline.constants import MOST_SCORE, QUIET
from titerwatch.analysis.baseline.envelope import Envelope, views_of
from titerwatch.analysis.baseline.trace import Traces
from titerwatch.analysis.baseline.views import RESTS, Quantity, View, mean_present
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

# For a quantity of a column, the ticks at which each view of it is over a limit.
Beyond = dict[tuple[Quantity, int], dict[View, list[int]]]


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
        self._seen = {
            seen.view: seen for seen in views_of(envelope.grid, envelope.course, self.offsets, trace.slots)
        }
        self._scores = {view: envelope.scores(seen, trace.slots) for view, seen in self._seen.items()}
        judged = {
            view: self._judged(view) for view, scores in self._scores.items() if scores.max(initial=0) > 1
        }
        self.crossings = list(self._crossings(_beyond(judged), 0, self.ticks))

    def latest_score(self) -> float:
        """The highest score of any view as the batch stands; 1 is the limit."""
        return float(min(max(self._judged(view)[0, -1:].max(initial=0.0) for view in self._seen), MOST_SCORE))

    def peak(self, crossing: Crossing, until: int | None) -> float:
        """The variable's highest score from the crossing until that tick, or to the end."""
        peaks = self._peaks[crossing.view.measure][0, crossing.seen : until, crossing.column]
        return min(float(peaks.max(initial=0)), MOST_SCORE)

    def suspects(self, first: int, until: int) -> Iterator[Crossing]:
        """The levels and rests that were unusual between two ticks, though good batches' can be too."""
        return self._crossings(self._unusual, first, until)

    def stays_unusual(self, crossing: Crossing, ticks: int) -> bool:
        """Whether a suspect lasted so long, and its level was unusual on average meanwhile."""
        oddness = self._oddness[View(crossing.view.measure)][
            0, crossing.start : crossing.end, crossing.column
        ]
        return len(oddness) > ticks and bool(oddness.mean() > 1)

    def lacking(self, column: int, step: float, opens: int, due: int, seen: int) -> Crossing | None:
        """What came of lacking a step of this size. None if that brought the tag back towards the course."""
        offsets = self.offsets["level"][0, :, column]
        before, after = (
            mean_present(offsets[span])
            for span in (slice(max(2 * opens - due, 0), opens + 1), slice(due, seen + 1))
        )
        if seen >= self.ticks or not -np.sign(step) * after > abs(np.nan_to_num(before)):
            return None
        return replace(self._follow(offsets, column, View("level"), float(after), due, due), seen=seen)

    def _judged(self, view: View) -> Floats:
        return self._scores[view] * self._seen[view].news

    @cached_property
    def _peaks(self) -> dict[Quantity, Floats]:
        """The highest score of the views that are taken at each tick."""
        peaks = {quantity: np.zeros_like(each) for quantity, each in self.offsets.items()}
        for view, scores in self._scores.items():
            np.maximum(rows := view.rows(peaks[view.measure]), scores, out=rows)
        return peaks

    @cached_property
    def _oddness(self) -> dict[View, Floats]:
        telling = (
            each
            for view, each in self._seen.items()
            if view.quantity not in ("variability", "lasting", "silent")
        )
        return {seen.view: self.envelope.oddness(seen, self.trace.slots) for seen in telling}

    @cached_property
    def _unusual(self) -> Beyond:
        return _beyond(self._oddness)

    def _crossings(self, beyond: Beyond, first: int, until: int) -> Iterator[Crossing]:
        """A variable's quantity is followed through one excursion at a time, whichever views see it."""
        for (quantity, column), views in beyond.items():
            offsets, since, news = self.offsets[quantity][0, :until, column], 0, first
            while True:
                # A view that still remembers the last excursion has no news.
                firsts = [
                    (ticks[index], view.change, view.width, view)
                    for view, ticks in views.items()
                    if (index := bisect_left(ticks, max(news, since and since + view.memory))) < len(ticks)
                ]
                if not firsts or min(firsts)[0] >= until:
                    break
                seen, _, _, view = min(firsts, key=lambda each: each[:3])
                value = float(self._seen[view].values[0, seen // view.stride, column])
                yield (found := self._follow(offsets, column, view, value, seen, since))
                if found.end is None or found.settled is None:
                    break
                since, news = found.end, found.settled

    def _follow(
        self, offsets: Floats, column: int, view: View, value: float, seen: int, since: int
    ) -> Crossing:
        if view.quantity in RESTS:
            # A tag that stands still has held its value since the tick before.
            start = int(np.flatnonzero(offsets[:seen] == 0).max(initial=-1)) + (view.quantity == "silent")
            votes = np.where(offsets, 1.0, -len(offsets))
        else:
            first, opens = (max(since, seen + 1 - ticks) for ticks in (view.memory, view.width))
            before = float(mean_present(offsets[first:opens])) if view.change else 0.0
            away = (offsets - (before if math.isfinite(before) else 0)) * (1 if value > 0 else -1)
            start, votes = _onset(away, abs(value), first if view.change else since, opens, seen)
        end, settled = _end(votes, seen, max(self.quiet, view.width))
        return Crossing(column, view, value, start, seen, *((end, settled) if end else ()))


def _beyond(scores: Mapping[View, Floats]) -> Beyond:
    found: Beyond = {}
    for view, own in scores.items():
        columns, rows = np.divmod(np.flatnonzero((own[0] > 1).T), own.shape[1])
        ticks, measure, first = ((rows + 1) * view.stride - 1).tolist(), view.measure, 0
        for column, count in enumerate(np.bincount(columns).tolist()):
            if count:
                found.setdefault((measure, column), {})[view] = ticks[first : first + count]
                first += count
    return found


@compiled()
def _onset(away: Floats, size: float, earliest: int, opens: int, seen: int) -> tuple[int, Floats]:
    """The onset, and each tick's vote: 1 at the excursion's size, and -1 on course, as in a CUSUM chart.

    The size is that of the last part of the view's window that stands out most, if that is more than the
    view's. The onset is no later than that part, and as much earlier as makes the votes add up to most.
    """
    total, best, start, part = 0.0, -np.inf, seen, 0.0
    for tick in range(seen, opens - 1, -1):
        total, ticks = total + (away[tick] if np.isfinite(away[tick]) else 0), seen + 1 - tick
        if total / np.sqrt(ticks) > best:
            best, start, part = total / np.sqrt(ticks), tick, total / ticks
    votes, tally, best = np.zeros(len(away)), 0.0, 0.0
    for tick, offset in enumerate(away):
        votes[tick] = 2 * offset / max(part, size) - 1 if np.isfinite(offset) else 0
    for tick in range(start - 1, earliest - 1, -1):
        tally += min(votes[tick], 1)
        if tally > best:
            best, start = tally, tick
    return start, votes


@compiled(allocates=False)
def _end(votes: Floats, seen: int, fall: int) -> tuple[int, int]:
    """Where the votes add up to most, and where their sum has since fallen so far. Zeros until it has."""
    tally, best, end = 0.0, 0.0, seen + 1
    for tick in range(seen + 1, len(votes)):
        tally += votes[tick]
        if tally > best:
            best, end = tally, tick + 1
        elif best - tally >= fall:
            return end, tick
    return 0, 0
