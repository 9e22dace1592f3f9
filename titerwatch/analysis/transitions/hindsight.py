"""What a finished batch shows about a tag's steps: which lasted, and which are small beside the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.profile import Quality
from titerwatch.analysis.signal.declared import Role
from titerwatch.analysis.signal.noise import middle, thinned
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.results import TagHabit
from titerwatch.analysis.transitions.shifts import PATTERN, Shift, pace
from titerwatch.analysis.transitions.significance import (
    MOVES_KEPT,
    is_cycle,
    is_dilution,
    least_step,
    regime_matters,
    usual_step,
)
from titerwatch.analysis.transitions.steps import FIRST_JUDGED
from titerwatch.analysis.transitions.timing import refined


@dataclass(frozen=True)
class Hindsight:
    """One tag's whole `column`, with straight lines across the rows that were `blank`."""

    column: Floats
    blank: NDArray[np.bool_]
    quality: Quality
    role: Role
    lengths: Lengths
    c: Constants

    @property
    def _usual_change(self) -> float:
        """A set point's few changes are meant, however alike they are."""
        return 0.0 if self.role == "set point" and not self.quality.noise else self.quality.usual_change

    def review(self, found: Sequence[Shift], earlier: TagHabit | None) -> tuple[list[Shift], TagHabit]:
        """The steps among `found` that count, retimed, and the tag's habit."""
        c, role = self.c, self.role
        # A move in the last few rows cannot be told from a spike, and no phase follows it.
        found = [each for each in found if each.start + FIRST_JUDGED + 1 < len(self.column)]
        pieces = [each for each in self._joined(found, 0) if 0 < each.length <= self.lengths.longest_step]
        noise = c.digits * self._usual_change
        noise = max(noise, self._ripple([each for each in pieces if each.size > noise]))
        span, background = self._background([each for each in pieces if each.reach > noise])

        def least(usual: float, span: float = span) -> float:
            beside_steps = least_step(role, usual, span, self._usual_change, c)
            return max(noise, max(background, beside_steps) / c.sensitivity)

        # The smallest go first, or a dead band's cycling would join the step beside it.
        large = [each for each in pieces if each.reach > (noise if is_dilution(each, role, c) else least(0))]
        lasting = list(self._lasting(self._joined(large, self.lengths.brief), noise))
        usual = usual_step([step for step, size in lasting if size > least(0)], role, c)
        bar = least(earlier.usual_step, earlier.span) if earlier and earlier.usual_step else least(usual)
        steps = [step for step, size in lasting if size > bar]
        return steps, TagHabit(bar * c.sensitivity, usual, span, *self._in_passing(pieces, steps))

    def regime_counts(self, shift: Shift, span: float) -> bool:
        """As in a running batch, but a change of slope must also stand out from the tag's usual bends."""
        side = self.c.hold * shift.block  # may reach into the start-up, which `span` leaves out
        shift.span = max(span, float(np.ptp(self.column[max(shift.start - side, 0) : shift.start + side])))
        shift.usual_change = self._usual_change
        if not regime_matters(shift, self.role, len(self.column), self.c):
            return False
        lag = self.c.hold // 2 * shift.block
        bends = np.abs(np.diff(self.column[::lag], 2))
        return shift.feature == PATTERN or shift.size * lag > self.c.abrupt * self._change(bends)

    def _ripple(self, steps: Sequence[Shift]) -> float:
        """The size up to which steps are the tag's cycling, or 0 if it does not cycle."""
        moves, cycling = np.array([(each.before, each.after) for each in steps]), []
        for index in thinned(np.arange(len(steps)), MOVES_KEPT // 4 + 1):
            first = max(index - MOVES_KEPT // 2, 0)
            others = np.delete(moves[first : first + MOVES_KEPT], index - first, axis=0)
            if is_cycle(steps[index], others, self.role, self.c):
                cycling.append(steps[index].size)
        return 2 * float(np.quantile(cycling, self.c.usual)) if cycling else 0.0

    def _background(self, steps: Sequence[Shift]) -> tuple[float, float]:
        """The tag's range after start-up, and the size of a step that would be lost in its own movement."""
        last = max(len(self.column) - 1 - FIRST_JUDGED, 0)
        rows = thinned(np.arange(min(int(self.lengths.brief), last), last + 1))
        passed = np.searchsorted([row for each in steps for row in (each.start, each.end)], rows)
        totals = np.cumsum([0.0, *(each.change for each in steps)])
        span = float(np.ptp(self.column[rows]))
        between = (self.column[rows] - totals[passed // 2])[passed % 2 == 0]
        drift = self.c.span_share * min(span, float(np.ptp(between)) if len(between) else 0.0)
        if self.role == "totaliser":
            return span, drift
        lag = max(1, round(self.lengths.shortest_regime * len(rows) / len(self.column)))
        wander = self._change(np.abs(between[lag:] - between[:-lag]))
        return span, max(drift, self.c.wander * wander)

    def _lasting(self, runs: Sequence[Shift], noise: float) -> Iterator[tuple[Shift, float]]:
        """Each run that is an abrupt step, retimed, and how much of it lasts. Any dilution counts."""
        lengths, c, since = self.lengths, self.c, 0
        edges = [0, *(row for each in runs for row in (each.start, each.end)), len(self.column) - 1]
        for index, run in enumerate(runs):
            earliest, latest = edges[2 * index], edges[2 * index + 3]
            rest = round(max(c.rest, min(lengths.brief, (latest - earliest) / c.window)))
            step = refined(run, self.column, earliest, latest, rest, noise)
            if step.length > run.length:  # the scan saw only part of a slow, noisy ramp
                step = refined(step, self.column, earliest, latest, rest, noise)
            step.block += int(self.blank[step.start : step.end].sum())
            if step.size <= noise or step.start < lengths.brief or step.length > lengths.longest_step:
                continue
            before, after = self.column[earliest : step.start + 1], self.column[step.end : latest + 1]
            diluted = is_dilution(step, self.role, c) and self._regrows(step, before, after)
            # A measured tag is given longer to show that its loop pulls it back.
            wait = lengths.shortest_regime if self.role == "measured" else lengths.brief
            rows = 2 * round(max(wait, step.length))
            lead_up = self.column[since : step.start + 1]
            kept = (middle(thinned(after[:rows])) - middle(thinned(before[-rows:]))) * np.sign(step.change)
            kept -= max(self._trend(step, lead_up[-rows:]), 0) * min(rows, len(before), len(after))
            # Its levels were taken over `rest` rows, so a trend just before it adds that much to its size.
            # Where too little comes before it to show the trend, what follows may.
            reach = 2 * (step.length + rest)
            beside = [lead_up[-reach:]] if len(lead_up) >= reach else [lead_up, after[:reach]]
            trend = max(self._trend(step, each) for each in beside) * (step.length + rest // 2)
            if (diluted or 2 * kept > step.size) and step.size > c.abrupt * trend:
                since = step.end
                yield step, np.inf if diluted else min(kept, step.size)

    def _regrows(self, step: Shift, before: Floats, after: Floats) -> bool:
        """Whether the tag is there all along, was still rising `before` the step, and goes on `after` it."""
        slope = _late_slope(before)
        rises = slope * len(before) / 4 > self.c.pace * step.size and 2 * _late_slope(after) >= slope
        return rises and float(np.mean(thinned(self.column) > 0)) > self.c.usual

    def _trend(self, step: Shift, lead_up: Floats) -> float:
        """How far in a row the tag already went the step's way."""
        lag = max(len(lead_up) // 2, 1)
        return self._change(np.sign(step.change) * (lead_up[lag:] - lead_up[:-lag])) / lag

    def _change(self, changes: Floats) -> float:
        """The median change, noise apart."""
        changes = np.sort(thinned(changes))
        return float(changes[len(changes) // 2]) - self.quality.noise if len(changes) else 0.0

    def _in_passing(self, pieces: Sequence[Shift], steps: Sequence[Shift]) -> tuple[float, float]:
        """The largest moves that were no part of a step: of those near one, and of the others."""
        largest = [0.0, 0.0]
        for piece in pieces:
            gaps = (max(each.start - piece.end, piece.start - each.end) for each in steps)
            apart = min(gaps, default=np.inf)
            if apart > 0 and piece.start >= self.lengths.brief:
                far = apart > self.lengths.brief
                largest[far] = max(largest[far], piece.reach)
        return largest[False], largest[True]

    def _joined(self, steps: Sequence[Shift], pause: float) -> list[Shift]:
        """Steps that are one: the pieces of a noisy ramp, a step and its tail, or a dip and its recovery."""
        runs: list[Shift] = []
        for step in steps:
            if runs and self._continues(runs[-1], step, pause):
                if abs(step.farthest - runs[-1].after) < self.c.span_share * runs[-1].size:
                    continue  # a faint tail must not draw a step out
                last = runs.pop()
                farthest = last.farthest if last.reach > abs(step.farthest - last.before) else step.farthest
                score = max(last.score, step.score)
                step = replace(last, end=step.end, after=step.after, farthest=farthest, score=score)
            runs.append(step)
        return runs

    def _continues(self, last: Shift, step: Shift, pause: float) -> bool:
        between, block = step.start - last.end, min(step.block, last.block)
        crept = abs(self.column[step.start] - self.column[last.end])
        rested = crept < self.c.pace * between * min(pace(last), pace(step))
        if between > max(pause, 2 * block if rested else self.c.rest * block):
            return False
        # A quick step stays apart from a long stir that it ends.
        longest = self.lengths.longest_step if pause else self.lengths.brief + step.length
        return self.c.pace * pace(step) <= pace(last) or step.end - last.start <= longest


def _late_slope(stretch: Floats) -> float:
    """From the third quarter of `stretch` to the last. One too short to tell may rise any way."""
    quarter = len(stretch) // 4
    if quarter < 2:
        return np.inf
    return (middle(thinned(stretch[-quarter:])) - middle(thinned(stretch[-2 * quarter : -quarter]))) / quarter
