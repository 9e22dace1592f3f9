"""Recognise the same transition in different batches, by its time and by the tags that moved."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from titerwatch.analysis.baseline.constants import (
    LEAST_TOLERANCE,
    REACH_OF_RECIPE,
    REACH_TO_NEIGHBOUR,
    TOLERANCE_SDS,
)
from titerwatch.analysis.transitions.results import Division, Expected, Move, Transition

# Forming groups costs more with each stray transition, so a sample of batches forms them and the rest join.
MOST_FOUNDERS = 100


def match(transitions: Sequence[Transition], expected: Sequence[Expected]) -> tuple[int | None, ...]:
    """For each transition, the index of the expected one that it is, or None for an extra one.

    The closest pairs go first, and each expected transition is used once. A late one still matches.
    """
    return _match(transitions, expected, max((each.time for each in expected), default=0.0))


def _match(
    transitions: Sequence[Transition], expected: Sequence[Expected], length: float
) -> tuple[int | None, ...]:
    pairs = []
    for index, candidate in enumerate(expected):
        reach = None
        for position, transition in enumerate(transitions):
            offset = abs(transition.start - candidate.time)
            if offset > max(candidate.tolerance, REACH_OF_RECIPE * length) or transition.kind != "step":
                continue
            likeness = _likeness(transition.tags, transition.moves, candidate)
            if likeness and offset <= (reach := reach or _reach(candidate, expected, length)):
                lacks_sign = bool(candidate.tags) and candidate.tags[0] not in transition.tags
                unlike = 0.5 * lacks_sign + 0.5 * (1 - candidate.share) + 0.1 * (1 - likeness)
                pairs.append((offset / (reach or 1.0) + unlike, position, index))
    matched: list[int | None] = [None] * len(transitions)
    for _, position, index in sorted(pairs):
        if matched[position] is None and index not in matched:
            matched[position] = index
    return tuple(matched)


def _likeness(tags: Sequence[str], moves: Sequence[Move], expected: Expected) -> float:
    """The share of all tags named that moved the same way in both. A transition without tags fits any."""
    if not expected.tags or not tags:
        return 0.5
    rises = {move.tag: move.change > 0 for move in expected.moves}
    opposed = {move.tag for move in moves if move.tag in rises and rises[move.tag] != (move.change > 0)}
    return len(set(tags) & set(expected.tags) - opposed) / len({*tags, *expected.tags})


def _reach(one: Expected, expected: Sequence[Expected], length: float) -> float:
    spacings = [
        REACH_TO_NEIGHBOUR * abs(other.time - one.time)
        for other in expected
        if other is not one and _likeness(other.tags, other.moves, one)
    ]
    return max(one.tolerance, min([*spacings, REACH_OF_RECIPE * length]))


def learn_expected(divisions: Sequence[Division]) -> tuple[Expected, ...]:
    """The transitions that more than half of the batches have, in order of time.

    Each tag's moves are lined up by themselves, since two tags may move together in only some batches.
    The best-attested series of moves then claim their transitions first. A batch that ended before
    a transition's time has no say on it, as long as a third of the batches had it.
    """
    ends = [division.duration for division in divisions]
    length = median(ends or [0.0])
    signs = sorted(
        {sign for division in divisions for each in division.step_transitions for sign in _signs(each)}
    )
    series = []
    for sign in signs:
        groups = _line_up(
            [[t for t in each.step_transitions if sign in _signs(t)] for each in divisions], length
        )
        series += [(len(group), len(groups), sign[0], group) for group in groups]

    claimed: set[tuple[int, Transition]] = set()
    expected = []
    for _, _, tag, members in sorted(series, key=lambda each: (-each[0], -each[1])):
        group = [transition for batch, transition in members if (batch, transition) not in claimed]
        if len(group) >= len(divisions) / 3:
            time = _time(group)
            share = len(group) / max(len(group), sum(end > time for end in ends))
            if share > 0.5:
                claimed.update(members)
                expected.append(_typical(group, tag, LEAST_TOLERANCE * length, share))
    expected.sort(key=lambda each: each.time)
    return tuple(replace(each, name=f"transition {number}") for number, each in enumerate(expected, 1))


def _signs(transition: Transition) -> set[tuple[str, bool]]:
    """Each tag that moved, and whether it rose."""
    return {(move.tag, move.change > 0) for move in transition.moves} or {("", True)}


def _line_up(batches: Sequence[Sequence[Transition]], length: float) -> list[list[tuple[int, Transition]]]:
    """Group transitions of one kind by time, with at most one from each batch in a group."""
    usual_count = median(map(len, batches))
    order = sorted(
        range(len(batches)), key=lambda b: (abs(len(batches[b]) - usual_count), [t.start for t in batches[b]])
    )

    def centres(groups: list[list[tuple[int, Transition]]]) -> list[Expected]:
        return [Expected("", _time([each for _, each in group]), 0.0, ()) for group in groups]

    sample = order[:: math.ceil(len(order) / MOST_FOUNDERS)]
    groups: list[list[tuple[int, Transition]]] = []
    for batch in sample:
        for transition, index in zip(
            batches[batch], _match(batches[batch], centres(groups), length), strict=True
        ):
            if index is None:
                groups.append([(batch, transition)])
            else:
                groups[index].append((batch, transition))

    # The first batches shaped the groups, and rare transitions narrowed their neighbours' reach.
    common = centres([group for group in groups if len(group) > len(sample) / 4])
    groups = [[] for _ in common]
    for batch in order:
        for transition, index in zip(batches[batch], _match(batches[batch], common, length), strict=True):
            if index is not None:
                groups[index].append((batch, transition))
    return [group for group in groups if group]


def _time(group: Sequence[Transition]) -> float:
    return median(transition.start for transition in group)


def _typical(group: Sequence[Transition], sign: str, least: float, share: float) -> Expected:
    time = _time(group)
    # The SD of a normal sample is 1.25 times its mean deviation; one stray batch must not widen it.
    offsets = sorted(abs(transition.start - time) for transition in group)
    cap = max(least, 4 * median(offsets))
    scatter = 1.25 * sum(min(offset, cap) for offset in offsets) / max(1, len(offsets) - 1)
    counts = Counter(tag for transition in group for tag in transition.tags)
    usual = [tag for tag, count in counts.items() if count >= len(group) / 2]
    tags = tuple(sorted(usual, key=lambda tag: (tag != sign, -counts[tag], tag)))
    moves = []
    for tag in tags:
        own = [move for transition in group for move in transition.moves if move.tag == tag]
        before = median(move.before for move in own)
        moves.append(Move(tag, before, before + median(move.change for move in own), own[0].unit))
    return Expected("", time, max(least, TOLERANCE_SDS * scatter), tags, tuple(moves), share)
