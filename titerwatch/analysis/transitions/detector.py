"""The detector: transitions announced as a batch runs, from the samples so far alone."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from types import MappingProxyType

import numpy as np

from titerwatch.analysis.batch import Clock, Floats
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.signal.stream import CleanRows
from titerwatch.analysis.transitions.constants import CONSTANTS, Constants, Lengths
from titerwatch.analysis.transitions.gathering import Gathering
from titerwatch.analysis.transitions.results import Division, Transition
from titerwatch.analysis.transitions.scan import ShiftFinder
from titerwatch.analysis.transitions.shifts import SLOPE, Shift
from titerwatch.analysis.transitions.significance import LiveJudge, habit_of


class TransitionDetector:
    """Finds steps and changes of regime by a moving-window kNN on each tag's level, slope and pattern.

    The distance is Equation 7 of the phase-division paper, which the manual cites. The results do not
    depend on how the rows are split between calls.

    Parameters
    ----------
    tags, units
        The columns of the rows to come, and their units.
    step
        The time between rows, in the batch's time on `clock`.
    history
        Earlier batches of the product. They say how large each tag's real steps are, and when one is due.

    Attributes
    ----------
    transitions
        All so far, in the order announced. Ends, sizes and tags grow; `start` and `detected_at` stay.
    distance
        The highest score of each row of the last update, over the threshold.

    Examples
    --------
    >>> from titerwatch.analysis.signal.stream import Cleaner
    >>> time = 60.0 * np.arange(600)
    >>> volume = 1500 + 2.5 * np.clip(time / 60 - 300, 0, 30)
    >>> detector = TransitionDetector(["volume"], step=60.0, units={"volume": "L"})
    >>> detector.update(Cleaner(["volume"], step=60.0).update(time, volume[:, None]))
    >>> [(each.kind, each.start / 60, each.detected_at / 60, str(each)) for each in detector.transitions]
    [('step', 300.0, 303.0, 'volume +75 L')]
    """

    def __init__(
        self,
        tags: Sequence[str],
        step: float,
        *,
        units: Mapping[str, str] = MappingProxyType({}),
        constants: Constants = CONSTANTS,
        declared: DeclaredTags = NOTHING_DECLARED,
        history: Sequence[Division] = (),
        clock: Clock = Clock(),  # noqa: B008 (frozen)
    ) -> None:
        self._columns = [index for index, tag in enumerate(tags) if tag not in declared.without_transitions]
        tags = [tags[index] for index in self._columns]
        self._c, self._step, self._seconds = constants, step, clock.seconds(step)
        self._usual_rows = median([each.duration / step for each in history] or [0])
        self._gathering = Gathering(tags, units, declared, clock, step, constants)
        roles = self._gathering.roles
        self._finder = ShiftFinder(roles, self._seconds, self._usual_rows or math.inf, constants)
        due: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for earlier in (each for division in history for each in division.step_transitions):
            rows = max((earlier.end - earlier.start) / step, 1)
            for move in earlier.moves:
                due[move.tag].append((earlier.start / step, move.change / rows))
        cycle = Lengths.of(math.inf, self._seconds, constants).longest_step
        self._judges = [
            LiveJudge(role, habit_of(tag, history), due[tag], cycle, constants)
            for tag, role in zip(tags, roles, strict=True)
        ]
        self._under_way: dict[int, Shift] = {}  # by tag: the announced step that has not come to rest
        self._origin: float | None = None
        self.distance: Floats = np.empty(0)
        self.transitions: tuple[Transition, ...] = ()

    def update(self, rows: CleanRows) -> None:
        """Take the next rows."""
        self.distance = np.zeros(len(rows.time))
        if not len(rows.time):
            return
        if self._origin is None:
            self._origin = float(rows.time[0])
        numbers = np.rint((rows.time - self._origin) / self._step).astype(np.int64)
        changed = False
        for shift in self._finder.update(numbers, rows.values.T[self._columns], self.distance):
            # With no earlier batch to tell the length, a quarter of it is taken to have passed.
            length = self._usual_rows or max(4 * shift.known, 1 / self._c.brief)
            lengths = Lengths.of(length, self._seconds, self._c)
            changed |= shift.tag in self._under_way
            if self._is_news(shift, length, lengths):
                changed = True
                shift.announced_at = float(rows.known_at[np.searchsorted(numbers, shift.known)])
                self._gathering.add(shift, lengths)
        self.distance /= self._c.threshold
        if changed:
            found = self._gathering.transitions(self._origin)
            self.transitions = tuple(sorted(found, key=lambda each: each.detected_at or 0.0))

    def _is_news(self, shift: Shift, rows: float, lengths: Lengths) -> bool:
        judge = self._judges[shift.tag]
        if not shift.is_step:
            lasted = 2 * self._c.hold * shift.block >= lengths.shortest_regime
            return lasted and judge.regime_counts(shift, rows)
        told = self._under_way.pop(shift.tag, None)
        if shift.length > lengths.longest_step:
            if told:  # what seemed a step goes on, and so is a new slope
                told.feature, told.block, told.end = SLOPE, shift.length // self._c.hold, shift.start
                told.before, told.after = 0.0, shift.change / shift.length
            return False
        news = told is None and judge.step_counts(shift, lengths.brief)
        if told:
            told.end, told.score = shift.end, shift.score
            told.after, told.farthest = shift.after, shift.farthest
        if shift.closed:
            judge.learn(shift, announced=news or told is not None)
        elif told or news:
            self._under_way[shift.tag] = told or shift
        return news
