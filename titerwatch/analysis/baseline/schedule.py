"""Holds a running batch's transitions against the ones that its product should have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from titerwatch.analysis.baseline.alignment import known_at
from titerwatch.analysis.baseline.constants import EARLY_TOLERANCES, FEWEST_TO_EXPECT, GRACE, RELIABLE_SHARE
from titerwatch.analysis.baseline.matching import learn_expected, likeness, match
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.transitions.results import Expected, Move, Transition

Kind = Literal["expected", "unexpected", "early", "late", "missed", "unjudged"]
Spans = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Verdict:
    """A "missed" verdict has no transition, an "unexpected" one no expectation; "unjudged" may lack one.

    `at` is when it fell due.
    """

    kind: Kind
    transition: Transition | None
    expected: Expected | None
    at: float = 0.0

    @property
    def fault(self) -> tuple[str, ...] | None:
        """What went wrong, if anything: a tag's step was missed, or any step strayed. No regime strays."""
        if self.kind == "missed" and self.expected:
            return ("missed", *self.expected.tags[:1])
        stray = (
            self.kind in ("unexpected", "early", "late")
            and self.transition
            and self.transition.kind == "step"
        )
        return ("stray",) if stray else None


class Levels(NamedTuple):
    """A batch's (rows, tags) means, and when each row was known."""

    tags: Sequence[str]
    time: Floats
    values: Floats

    def made(self, move: Move, start: float, end: float) -> bool:
        """Whether the tag went half of that way between two times, if only for a while, or may have."""
        first, after = self.time.searchsorted((start, end), "right")
        if move.tag not in self.tags or not after:
            return True
        way = self.values[max(first - 1, 0) : after, self.tags.index(move.tag)] / move.change
        return bool(np.isnan(way[0] + way[-1]) or np.fmax.reduce(way - np.fmin.accumulate(way)) >= 0.5)


def schedule_of(
    profiles: Sequence[BatchProfile], expected: Sequence[Expected] = (), kind: str = "step"
) -> tuple[Expected, ...]:
    """The transitions that the user has stated, or else those that these batches usually have."""
    if expected or len(profiles) < FEWEST_TO_EXPECT:
        return tuple(sorted(expected, key=lambda each: each.time))
    return learn_expected([profile.division for profile in profiles], kind)


def blind_spans(time: Floats, values: Floats, step: float) -> list[tuple[float, float]]:
    """Those in which no tag has a reading. A transition in one cannot be called missed."""
    edges = np.flatnonzero(np.diff(np.isnan(values).all(axis=1), prepend=False, append=False))
    return [(float(time[first]), float(time[after - 1]) + step) for first, after in edges.reshape(-1, 2)]


def review(
    transitions: Sequence[Transition],
    expected: Sequence[Expected],
    now: float,
    *,
    blind: Spans = (),
    levels: Levels | None = None,
) -> list[Verdict]:
    """The verdicts due at `now`: those on transitions in order of detection, then those on absences.

    Each rests only on what was known when it fell due, so a later call repeats it. A feed that comes after it
    was called missed keeps that verdict and gains a "late" one. `blind` are the spans without data.
    A step that the `levels` show is not missed, though it was too quiet for the detector.
    """
    known = sorted((each for each in transitions if known_at(each) <= now), key=known_at)
    if not expected:
        return [Verdict("unjudged", each, None, known_at(each)) for each in known]
    sightings = _Sightings(expected, blind)
    verdicts = []
    for transition in known:
        verdict = sightings.on_time(transition) or sightings.off_time(transition)
        # A warning waits a little, as the tag that explains a transition may not be the first to move.
        at = known_at(transition) + (verdict.kind != "expected") * _grace(transition.start)
        if at <= now:
            verdicts.append(replace(verdict, at=at))
    for one, seen in zip(expected, sightings.seen, strict=True):
        absence = _absence(one, expected, seen, now, blind)
        if absence and not (levels and _came(absence, levels)):
            verdicts.append(absence)
    return verdicts


def review_finished(profile: BatchProfile, expected: Sequence[Expected]) -> list[Verdict]:
    blind = blind_spans(profile.time, profile.lowest, profile.step)
    levels = Levels(profile.tags, profile.time, profile.mean)
    return review(profile.division.transitions, expected, profile.duration, blind=blind, levels=levels)


def _came(absence: Verdict, levels: Levels) -> bool:
    if not (due := absence.expected):
        return False
    steps = [move for move in due.moves if move.feature == "level" and move.change]
    return bool(steps) and all(levels.made(move, due.time - due.tolerance, absence.at) for move in steps)


class _Sightings:
    """For each expectation, when each tag was first `seen` to move for it, and which did so on time."""

    def __init__(self, expected: Sequence[Expected], blind: Spans) -> None:
        self._expected, self._blind = expected, blind
        self.seen: list[dict[str, float]] = [{} for _ in expected]
        self._punctual: list[set[str]] = [set() for _ in expected]

    def on_time(self, transition: Transition) -> Verdict | None:
        due = [
            (offset, index)
            for index, one in enumerate(self._expected)
            if (offset := abs(transition.start - one.time)) <= one.tolerance
            and likeness(transition, one)
            and not _concerned(transition, one) <= self._punctual[index]
        ]
        if not due:
            return None
        nearest = min(due)[1]
        for _, index in due:
            # One transition can be both a feed and a temperature shift, but not two feeds.
            if index == nearest or not {*self._expected[index].tags} & {*self._expected[nearest].tags}:
                self._punctual[index] |= self._enter(transition, index)
        return Verdict("expected", transition, self._expected[nearest])

    def off_time(self, transition: Transition) -> Verdict:
        index = match([transition], self._expected)[0]
        if index is not None:
            one = self._expected[index]
            kind = _timing(transition, one, self._blind)
            if kind in ("early", "late", "unjudged") and not _concerned(transition, one) <= {
                *self.seen[index]
            }:
                self._enter(transition, index)
                return Verdict(kind, transition, one)
        return Verdict("unexpected", transition, None)

    def _enter(self, transition: Transition, index: int) -> set[str]:
        tags = _concerned(transition, self._expected[index])
        self.seen[index] = dict.fromkeys(tags, known_at(transition)) | self.seen[index]
        return tags


def _grace(time: float) -> float:
    """Time for the detector to notice: a quarter of an hour, or less in a process that is over by then."""
    return min(GRACE, time / 10)


def _concerned(transition: Transition, expected: Expected) -> set[str]:
    """The expected tags that moved. The empty name stands for an expectation that names no tag."""
    return set(transition.tags) & set(expected.tags) or {""}


def _timing(transition: Transition, expected: Expected, blind: Spans) -> Kind:
    offset = transition.start - expected.time
    if abs(offset) <= expected.tolerance:
        return "expected"
    if offset < 0:
        return "early" if -offset <= EARLY_TOLERANCES * expected.tolerance else "unexpected"
    # What first shows at the end of a gap may have happened at any time in it.
    limit = expected.time + expected.tolerance
    hidden = any(start <= limit and start <= transition.start <= end + _grace(end) for start, end in blind)
    return "unjudged" if hidden else "late"


def _absence(
    one: Expected, expected: Sequence[Expected], seen: dict[str, float], now: float, blind: Spans
) -> Verdict | None:
    opens, closes = one.time - one.tolerance, one.time + one.tolerance
    deadline = closes + _grace(closes)
    for start, end in sorted(blind):
        if start < deadline:
            deadline = max(deadline, end + _grace(end))
    if now < deadline:
        return None
    moved = {tag for tag, time in seen.items() if time <= deadline}
    if moved >= {*one.tags} and moved:
        return None
    lacking = [tag for tag in _essential(one, expected) if tag not in moved]
    if moved and not lacking:
        return None
    if moved:
        one = replace(
            one, tags=tuple(lacking), moves=tuple(move for move in one.moves if move.tag in lacking)
        )
    unseen = sum(max(0.0, min(end, closes) - max(start, opens)) for start, end in blind)
    joined_late = any(start <= 0 and end > opens for start, end in blind)
    start_up = bool(one.moves) and opens <= 0
    # A short gap can hide a whole pulse, whose start and end are due close together.
    apart = [
        abs(each.time - one.time) / 2
        for each in expected
        if each.time != one.time and {*each.tags} & {*one.tags}
    ]
    doubtful = joined_late or start_up or unseen > min([one.tolerance, *apart]) or one.share < RELIABLE_SHARE
    return Verdict("unjudged" if doubtful else "missed", None, one, deadline)


def _essential(one: Expected, expected: Sequence[Expected]) -> list[str]:
    """The tags that lead an expected transition with a move like the one here.

    A temperature shift that comes with the first feed then does not hide that the feed was skipped.
    """
    sizes = {move.tag: abs(move.change) for move in one.moves}
    leads = [each.moves[0] for each in expected if each.moves]
    return [tag for tag in sizes if any(m.tag == tag and sizes[tag] >= abs(m.change) / 2 for m in leads)]
