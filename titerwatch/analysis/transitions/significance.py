"""Which of a tag's shifts matter: a feed does, and a bolus, a last digit or a loop's dead band does not."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.declared import Role
from titerwatch.analysis.signal.noise import is_last_digit, is_switch
from titerwatch.analysis.transitions.constants import Constants
from titerwatch.analysis.transitions.knn import distance_among
from titerwatch.analysis.transitions.results import Division, TagHabit, phases_between
from titerwatch.analysis.transitions.shifts import PATTERN, Shift, pace

MOVES_KEPT = 256  # a tag's moves among which a new one's neighbours are sought


def is_dilution(step: Shift, role: Role, c: Constants) -> bool:
    """Whether a measured level fell by a larger share than a dead band allows, but was not switched off."""
    return role == "measured" and c.dilution * step.before < step.after < (1 - c.dilution) * step.before


def is_repeat(step: Shift, moves: Floats, k: int, c: Constants) -> bool:
    """Whether the tag has made this move before, by Equation 7 among its other `moves` (before, after).

    A cycle's moves lie on each other. Feeds, or the stairs of a set point, each start from another level.
    """
    return len(moves) >= k and distance_among((step.before, step.after), moves, k) < c.alike * step.size


def is_cycle(step: Shift, moves: Floats, role: Role, c: Constants) -> bool:
    """The deeper a dilution, the less it is like a dead band, and the more of them there may be."""
    depth = 2 * step.size / (c.dilution * step.before) if is_dilution(step, role, c) else 1
    return is_repeat(step, moves, round(c.repeats * depth), c)


def usual_step(steps: Sequence[Shift], role: Role, c: Constants) -> float:
    """The mean size of a tag's steps, weighted by size. Filling the vessel or harvesting it is no measure."""
    if role == "totaliser":
        steps = [each for each in steps if min(abs(each.before), abs(each.after)) > c.span_share * each.size]
        steps = [each for each in steps if each.after > each.before] or steps
    sizes = [each.size for each in steps]
    return sum(size**2 for size in sizes) / sum(sizes) if any(sizes) else 0.0


def least_step(role: Role, usual: float, span: float, usual_change: float, c: Constants) -> float:
    """What a step must exceed on a tag whose large steps have the `usual` size.

    A total's small steps are boluses. On a tag that is set, any clear step was meant. A measured tag may be
    a total under another name, so its step must also show within its `span`.
    """
    shown = {"totaliser": math.inf, "measured": c.margin * c.span_share * span}.get(
        role, c.scatter_share * span
    )
    return min(c.least_share * usual, max(shown, c.clear * usual_change))


def regime_matters(shift: Shift, role: Role, rows: float, c: Constants) -> bool:
    """Whether a pattern shows on a trend, or a slope at least doubled or halved and shows in `rows` rows."""
    larger = max(abs(shift.before), abs(shift.after))
    if shift.feature == PATTERN:
        on_off = role != "measured" and is_switch(shift.usual_change, shift.span)
        return larger > max(c.scatter_share * shift.span, 0 if on_off else shift.usual_change / 2)
    if 2 * shift.size < larger:
        return False
    return shift.size > max(shift.span / rows, shift.usual_change / shift.block)


def habit_of(tag: str, history: Sequence[Division]) -> TagHabit | None:
    """What earlier batches agree on. One bolus that came when a feed was due is warning enough."""
    habits = [each.habits[tag] for each in history if tag in each.habits]
    if not habits:
        return None
    return TagHabit(
        least=median(each.least for each in habits),
        usual_step=median(each.usual_step for each in habits),
        span=median(each.span for each in habits),
        near_steps=max(each.near_steps for each in habits),
        elsewhere=sorted(each.elsewhere for each in habits)[3 * (len(habits) - 1) // 4],
    )


def judged_together(divisions: Sequence[Division]) -> list[Division]:
    """The divisions without the steps that counted only because their batch had no larger ones.

    A batch that was never fed has boluses for its largest steps, and only the other batches can tell.
    """
    tags = {tag for division in divisions for tag in division.habits}
    least = {tag: habit.least for tag in tags if (habit := habit_of(tag, divisions))}
    judged = []
    for division in divisions:
        minor = {tag for tag, habit in division.habits.items() if 0 < habit.usual_step < least[tag]}
        kept = []
        for transition in division.transitions:
            moves = [each for each in transition.moves if each.tag not in minor or each.feature != "level"]
            if moves:
                kept.append(replace(transition, moves=tuple(moves)))
        start = min((each.start for each in division.phases[:1]), default=0.0)
        phases = phases_between(kept, start, division.duration)
        judged.append(replace(division, transitions=tuple(kept), phases=phases) if minor else division)
    return judged


class LiveJudge:
    """Says when one tag's shift is worth announcing, from earlier batches, or else from this one so far.

    `due` has the starting row and the change in a row of each step that earlier batches made.
    """

    def __init__(
        self,
        role: Role,
        habit: TagHabit | None,
        due: Sequence[tuple[float, float]],
        cycle: float,
        c: Constants,
    ) -> None:
        self._role, self._habit, self._due, self._cycle, self._c = role, habit, sorted(due), cycle, c
        self._announced: list[Shift] = []
        self._moves = np.empty((0, 3))  # the start, before and after of each
        self._usual = self._explained = self._ripple = self._in_passing = 0.0

    def regime_counts(self, shift: Shift, rows: float) -> bool:
        shift.span = max(shift.span, self._habit.span if self._habit else 0.0)
        return regime_matters(shift, self._role, rows, self._c)

    def step_counts(self, step: Shift, brief: float) -> bool:
        c, habit = self._c, self._habit
        if step.start < brief or step.known <= step.start + step.block:
            return False
        drifted = step.drift * (c.abrupt * step.length + step.known - step.end)
        if step.size <= max(c.digits * step.usual_change, drifted, step.reach / 2):
            return False
        due = self._is_due(step, brief)
        # A jump that nothing led one to expect may be a glitch, so it must come to rest first.
        if step.length <= 2 * step.block and not due and not step.closed:
            return False
        if habit is None:
            return self._stands_alone(step)
        if not habit.usual_step:  # this tag has never stepped
            return step.size > c.unproven * max(habit.least, habit.elsewhere) / c.sensitivity
        # It must beat what earlier batches did in passing at such times, but not by more than a feed would.
        # Only a ramp that is due may be announced before it has grown to count.
        least = c.margin * (habit.near_steps if due else max(habit.least, habit.elsewhere))
        least = max(least, habit.least) if step.known - step.end >= step.block else least
        most = max(habit.least, habit.usual_step / 2)
        return step.size > min(least, most) / c.sensitivity

    def _is_due(self, step: Shift, brief: float) -> bool:
        """Whether an earlier batch set out the same way at about this time, and not far faster."""
        near = self._due[bisect(self._due, (step.start - brief,)) : bisect(self._due, (step.start + brief,))]
        return any(rise * step.change > 0 and pace(step) > self._c.pace * abs(rise) for _, rise in near)

    def _stands_alone(self, step: Shift) -> bool:
        """With no earlier batch, a step must be clearer, and unlike what the tag has done so far."""
        c = self._c
        if self._too_early(step) or step.score <= c.unproven * c.threshold:
            return False
        # A total's first ticks are not yet small beside its level.
        level = math.inf if self._role == "totaliser" and step.size <= 1 else step.after
        if self._role != "set point" and is_last_digit(step.size, level):
            return False
        # A total only rises and a dilution is meant to repeat, but any other tag may cycle or wander.
        if is_cycle(step, self._moves[:, 1:], self._role, c):
            return False
        if self._role != "totaliser" and not is_dilution(step, self._role, c):
            walk = c.digits * step.usual_change * math.sqrt(step.length / step.block)
            lately = self._moves[step.start - self._moves[:, 0] < self._cycle, 1:]
            if is_repeat(step, lately, 1, c) or step.size <= c.unproven * walk:
                return False
        drift = step.span - step.reach - self._explained
        beside_steps = least_step(self._role, self._usual, step.span, step.usual_change, c)
        # Until a tag has shown its tick, its lone shots are all that a burst of them can be measured by.
        in_passing = (c.margin if step.usual_change else c.abrupt) * self._in_passing
        least = max(in_passing, c.span_share * drift, beside_steps)
        return step.size > max(self._ripple, least / c.sensitivity)

    def _too_early(self, step: Shift) -> bool:
        """A tag that moves, but has not yet shown by how much it usually does, is given longer."""
        unknown = step.span - step.reach > self._c.span_share * step.size and not step.usual_change
        return step.start < (2 * self._c.window if unknown else self._c.window / 2)

    def learn(self, step: Shift, announced: bool) -> None:
        """Take note of a step that has come to rest."""
        if step.size > self._c.digits * step.usual_change:
            self._moves = np.vstack([self._moves[1 - MOVES_KEPT :], (step.start, step.before, step.after)])
        starting_up = 2 * step.start < self._c.window
        self._explained += step.size if announced or starting_up else 0.0
        if announced:
            self._announced.append(step)
            self._usual = usual_step(self._announced, self._role, self._c)
        elif step.reach > 2 * step.size and is_last_digit(step.reach, math.inf) and step.reach <= 1:
            self._ripple = max(self._ripple, 2 * step.reach)  # a last digit has flickered
        elif not starting_up:
            self._in_passing = max(self._in_passing, step.size)
