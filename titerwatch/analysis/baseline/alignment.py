"""Puts a batch on the usual batch's clock: as a whole once it is over, and phase by phase as it runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from titerwatch.analysis.baseline.matching import match
from titerwatch.analysis.baseline.views import mean_present, run_lengths
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.recipe_steps import RecipeStep
from titerwatch.analysis.transitions.results import Expected, Phase, Transition

Landmarks = Sequence[Transition | RecipeStep]


class Alignment:
    """Ties a batch's time to the usual batch's at each recipe step and expected transition that it had.

    Steps come first, by name. `retimed` are the transitions on the clock that the steps give, and `found`
    maps an index among the expected transitions to the batch's own one.
    """

    def __init__(self, landmarks: Landmarks, usual: Sequence[Expected | RecipeStep]) -> None:
        transitions = [each for each in landmarks if isinstance(each, Transition)]
        self._expected = expected = [each for each in usual if isinstance(each, Expected)]
        self._usual_steps = [each for each in usual if isinstance(each, RecipeStep)]
        own = {each.key: each for each in landmarks if isinstance(each, RecipeStep)}
        self._steps = [(own[each.key], each) for each in self._usual_steps if each.key in own]
        self._own, self._usual = np.zeros((2, 1))
        for step, usual_step in self._steps:
            self._tie(step.start, usual_step.start)
        self._step_knots = self._own, self._usual
        self.retimed = [self._retime(each) for each in transitions] if self._steps else transitions
        pairs = zip(match(self.retimed, expected), transitions, strict=True)
        self.found = {index: each for index, each in pairs if index is not None}
        for index, each in sorted(self.found.items()):
            self._tie(each.start, expected[index].time)

    def _tie(self, own: float, usual: float) -> None:
        """Unless either clock would have to stand still or run backwards for it."""
        place = int(np.searchsorted(self._own, own))
        if (
            own not in self._own
            and usual not in self._usual
            and place == np.searchsorted(self._usual, usual) > 0
        ):
            self._own, self._usual = np.insert(self._own, place, own), np.insert(self._usual, place, usual)

    def _retime(self, transition: Transition) -> Transition:
        start, end = self.usual(np.array([transition.start, transition.end])).tolist()
        return replace(transition, start=start, end=end)

    @classmethod
    def onto(cls, landmarks: Landmarks, other: Landmarks) -> "Alignment":
        """With another batch in the place of the usual one."""
        usual = [
            each if isinstance(each, RecipeStep) else Expected("", each.start, 0.0, each.tags, each.moves)
            for each in other
        ]
        return cls(landmarks, usual)

    def usual(self, time: Floats) -> Floats:
        """The usual batch's time at each of this batch's, with every phase stretched to fit."""
        return time + np.interp(time, self._own, self._usual - self._own)

    def own(self, usual: Floats) -> Floats:
        """The inverse of `usual`."""
        return usual + np.interp(usual, self._usual, self._own - self._usual)

    def own_in_steps(self, usual: Floats) -> Floats:
        """The time as far into the batch's own recipe step, or that step's end if it came sooner."""
        own_starts, starts = self._step_knots
        latest = np.maximum(np.searchsorted(starts, usual + 1e-6, "right") - 1, 0)
        return np.minimum(
            own_starts[latest] + usual - starts[latest], np.append(own_starts[1:], np.inf)[latest]
        )

    def usual_in_steps(self, time: Floats) -> Floats:
        """The time as far into the usual recipe step. The clock waits at its end while the step goes on."""
        own_starts, starts = self._step_knots
        latest = np.maximum(np.searchsorted(own_starts, time, "right") - 1, 0)
        following = np.array([*(step.start for step in self._usual_steps if self._steps), np.inf])
        ends = np.nextafter(following[np.searchsorted(following, starts, "right")], 0)
        return np.minimum(starts[latest] + time - own_starts[latest], ends[latest])

    def phases(self, duration: float) -> tuple[Phase | None, ...]:
        """A phase before, between and after the expected transitions, so that phase n is alike in each batch.

        A missed transition still cuts the batch at its usual time, and an extra one stays inside its phase.
        A phase is None where the batch ended before it, or where its two transitions overlap.
        """
        own, usual = self._step_knots
        times = [due.time + float(np.interp(due.time, usual, own - usual)) for due in self._expected]
        cuts = [
            (self.found[index].start, self.found[index].end) if index in self.found else (time, time)
            for index, time in enumerate(times)
        ]
        starts = [0.0, *(end for _, end in cuts)]
        ends = [*(min(start, duration) for start, _ in cuts), duration]
        return tuple(Phase(*span) if span[1] > span[0] else None for span in zip(starts, ends, strict=True))

    def steps(self, duration: float) -> tuple[Phase | None, ...]:
        """The batch's own span of each usual step, or None. An extra step stays inside the one before it."""
        starts = sorted(step.start for step, _ in self._steps)
        ends = dict(zip(starts, [*starts[1:], duration], strict=False))
        spans = {usual: Phase(step.start, ends[step.start]) for step, usual in self._steps}
        return tuple(map(spans.get, self._usual_steps))


def usual_so_far(
    time: Floats, tags: Sequence[str], values: Floats, anchors: Sequence[Expected], hold: int
) -> Floats:
    """The usual batch's time by the age of each phase, from no more than `2 * hold` rows ahead.

    A phase begins when its anchor's tags have made half of their usual moves, and kept to that for `hold`
    rows. So history and a running batch are timed alike, whatever a detector made of them. The clock waits
    just short of an anchor until it comes or is overdue. The `hold` rows before it belong to no phase: NaN.
    """
    usual, shift, previous = np.array(time, dtype=float), 0.0, 0
    for due in anchors:
        moves = [move for move in due.moves if move.tag in tags and move.change]
        opens = max(previous + 1, int(time.searchsorted(due.time - due.tolerance - shift)))
        closes = int(time.searchsorted(due.time + due.tolerance - shift, "right"))
        window = values[opens - 1 : closes + hold - 1, [tags.index(move.tag) for move in moves]]
        made = (window - [move.before for move in moves]) / [move.change for move in moves]
        firsts = np.flatnonzero(run_lengths(mean_present(made.clip(0, 1), 1)[None] > 0.5)[0] == hold)
        firsts = firsts[firsts >= hold] + opens - hold
        if len(firsts):
            row = previous = int(firsts[0])
            shift = due.time - time[row] + (time[1] - time[0]) / 2
            usual[max(row - hold, 0) : row] = np.nan
        else:
            row = int(np.searchsorted(time + shift, due.time + due.tolerance))
        usual[:row] = np.minimum(usual[:row], np.nextafter(due.time, 0))
        usual[row:] = time[row:] + shift
    return usual


def known_at(transition: Transition) -> float:
    return transition.start if transition.detected_at is None else transition.detected_at
