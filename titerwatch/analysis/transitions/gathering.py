"""Shifts that start together, on any tags, are one transition."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from titerwatch.analysis.batch import HOUR, Clock
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.results import Move, Transition
from titerwatch.analysis.transitions.shifts import LEVEL, PATTERN, SLOPE, Shift

_STRONGEST = 1000.0  # a tag without noise would score without limit


class Gathering:
    """Sorts shifts, which count rows and columns, into transitions in the batch's own terms.

    A transition's first shift says when it began. It is a regime if none of its shifts is a step.
    """

    def __init__(
        self,
        tags: Sequence[str],
        units: Mapping[str, str],
        declared: DeclaredTags,
        clock: Clock,
        step: float,
        c: Constants,
    ) -> None:
        self.roles = [declared.role(tag, units.get(tag, "")) for tag in tags]
        self._tags, self._units, self._clock, self._step, self._c = tags, units, clock, step, c
        self._groups: list[list[Shift]] = []

    def add(self, shift: Shift, lengths: Lengths) -> None:
        """Put `shift` with the nearest transition that it is part of, or begin a new one."""

        def apart(group: list[Shift]) -> int:
            return abs(group[0].start - shift.start)

        for group in self._groups if shift.feature == PATTERN and shift.announced_at is not None else ():
            swings = (each.tag == shift.tag and each.size < self._c.abrupt * shift.after for each in group)
            if group[0].start >= shift.start and all(
                swings
            ):  # what seemed a step was a loop starting to hunt
                group[:] = [replace(shift, start=group[0].start, announced_at=group[0].announced_at)]
                return
        reach = lengths.longest_step + self._c.hold * shift.block
        near = [each for each in self._groups if apart(each) <= reach and self._joins(shift, each, lengths)]
        if near:
            min(near, key=apart).append(shift)
        else:
            self._groups.append([shift])

    def _joins(self, shift: Shift, group: list[Shift], lengths: Lengths) -> bool:
        first, end = group[0], max(each.end for each in group)
        doubt = max(first.block, shift.block)
        if shift.feature == first.feature == PATTERN and shift.tag == first.tag:  # a side may reach so far
            return abs(shift.start - first.start) <= self._c.hold * doubt
        if not shift.is_step:  # the same regime, seen again; or a step's echo
            return first.start - 2 * doubt <= shift.start <= end + self._c.hold / 2 * doubt
        for each in (each for each in group if each.is_step):
            fed: float = each.end + doubt
            if shift.announced_at is not None:  # a rising total may never stop, and must hide nothing
                fed = min(fed, each.start + 2 * lengths.inside)
            during_feed = self.roles[each.tag] == "totaliser" and each.start <= shift.start <= fed
            # A pump that stops is undoing its start, however long the transition took.
            undoes = 2 * abs(shift.after - each.before) < each.size
            until = max(each.end + lengths.brief, undoes * (end + lengths.together))
            if during_feed or (each.tag == shift.tag and shift.start <= until):
                return True
        if shift.start < first.start <= shift.end + doubt:  # a slow move that was only now seen for sure
            return True
        overlaps = first.start <= shift.start < end
        return abs(shift.start - first.start) < max(lengths.together + doubt, overlaps * lengths.inside)

    def transitions(self, origin: float) -> list[Transition]:
        """In the order begun. One that is still under way when the next begins ends there."""
        nexts = dict(itertools.pairwise(sorted({group[0].start for group in self._groups})))
        found = []
        for group in self._groups:
            start, steps = group[0].start, [each for each in group if each.is_step]
            alike, end = steps or group, max((each.end for each in steps), default=start + 1)
            by_tag: dict[int, list[Shift]] = {}
            for shift in sorted(alike, key=self._rank):
                by_tag.setdefault(shift.tag, []).append(shift)
            times = (origin + row * self._step for row in (start, min(end, nexts.get(start, end))))
            strength = min(max(each.score for each in alike), _STRONGEST)
            moves = tuple(map(self._move, by_tag.values()))
            found.append(Transition(next(times), next(times), strength, moves, group[0].announced_at))
        return found

    def _rank(self, shift: Shift) -> tuple[float, str]:
        """The strongest first. Rounding keeps a change of unit from reordering equals."""
        return -round(min(shift.score, _STRONGEST), 3), self._tags[shift.tag]

    def _move(self, own: Sequence[Shift]) -> Move:
        """One tag's shifts, the strongest first, as a whole."""
        tag, feature, before, after = self._tags[own[0].tag], own[0].feature, own[0].before, own[0].after
        unit = self._units.get(tag, "")
        if feature == LEVEL:
            before = min(own, key=lambda each: each.start).before
            after = max(own, key=lambda each: each.end).after
            peak = max((each.farthest for each in own), key=lambda level: abs(level - before))
            after = peak if 2 * abs(after - before) < abs(peak - before) else after  # a pulse has its height
            return Move(tag, before, after, unit)
        if feature == SLOPE:
            time, name = (HOUR, "h") if self._clock.in_seconds else (1.0, "time unit")
            unit = f"{unit}/{name}" if unit else f"per {name}"
            return Move(tag, before * time / self._step, after * time / self._step, unit, "slope")
        return Move(
            tag, before, after, unit, "scatter" if 2 * own[0].size > min(before, after) else "pattern"
        )
