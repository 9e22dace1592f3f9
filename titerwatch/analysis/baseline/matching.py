"""Recognise the same transition in different batches, by its time and by the tags that moved."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, mode

from titerwatch.analysis.baseline.constants import (
    LEAST_TOLERANCE,
    REACH_OF_RECIPE,
    REACH_TO_NEIGHBOUR,
    TOLERANCE_SDS,
)
from titerwatch.analysis.transitions.results import Division, Expected, Transition

# Forming groups costs more with each stray transition, so a sample of batches forms them and the rest join.
MOST_FOUNDERS = 100


def match(transitions: Sequence[Transition], expected: Sequence[Expected]) -> tuple[int | None, ...]:
    """For each transition, the index of the expected one that it is, or None for an extra one.

    The closest pairs go first, and each expected transition is used once. A late one still matches.
    """
    length, pairs = max((each.time for each in expected), default=0.0), []
    for index, candidate in enumerate(expected):
        reach = None
        for position, transition in enumerate(transitions):
            offset = abs(transition.start - candidate.time)
            if offset > max(candidate.tolerance, REACH_OF_RECIPE * length):
                continue
            alike = likeness(transition, candidate)
            if alike and offset <= (reach := reach or _reach(candidate, expected, length)):
                lacks_sign = bool(candidate.tags) and candidate.tags[0] not in transition.tags
                unlike = 0.5 * lacks_sign + 0.5 * (1 - candidate.share) + 0.1 * (1 - alike)
                pairs.append((offset / (reach or 1.0) + unlike, position, index))
    return tuple(map(_closest_first(pairs).get, range(len(transitions))))


def _closest_first(pairs: Sequence[tuple[float, int, int]]) -> dict[int, int]:
    """Of (distance, position, index), those that use no position or index twice."""
    matched: dict[int, int] = {}
    for _, position, index in sorted(pairs):
        if position not in matched and index not in matched.values():
            matched[position] = index
    return matched


def likeness(one: Transition | Expected, expected: Expected) -> float:
    """The share of all tags named that moved the same way in both. A transition without tags fits any.

    A step is like no regime. What the user expects has no moves, and may come as either.
    """
    if (
        one.moves
        and expected.moves
        and (one.moves[0].feature == "level") != (expected.moves[0].feature == "level")
    ):
        return 0.0
    tags = {*one.tags}
    if not expected.tags or not tags:
        return 0.5
    if not (shared := tags.intersection(expected.tags)):
        return 0.0
    rises = {move.tag: move.change > 0 for move in expected.moves}
    opposed = {move.tag for move in one.moves if move.tag in rises and rises[move.tag] != (move.change > 0)}
    return len(shared - opposed) / len(tags.union(expected.tags))


def _reach(one: Expected, expected: Sequence[Expected], length: float) -> float:
    others = sorted(
        (each for each in expected if each is not one), key=lambda each: abs(each.time - one.time)
    )
    spacing = next((abs(other.time - one.time) for other in others if likeness(other, one)), math.inf)
    return max(one.tolerance, min(REACH_TO_NEIGHBOUR * spacing, REACH_OF_RECIPE * length))


def learn_expected(divisions: Sequence[Division], kind: str = "step") -> tuple[Expected, ...]:
    """The transitions of a `kind` that more than half of the batches have, in order of time.

    Each tag's moves are lined up by themselves, since two tags may move together in only some batches.
    The best-attested series of moves then claim their transitions first. A batch that ended before
    a transition's time has no say on it, as long as a third of the batches had it.
    """
    ends = [division.duration for division in divisions]
    length = median(ends or [0.0])
    by_sign: dict[tuple[str, bool], list[list[Transition]]] = defaultdict(lambda: [[] for _ in divisions])
    for batch, division in enumerate(divisions):
        for transition in (each for each in division.transitions if each.kind == kind):
            for sign in {(move.tag, move.change > 0) for move in transition.moves} or {("", True)}:
                by_sign[sign][batch].append(transition)
    series = []
    for (tag, _), batches in sorted(by_sign.items()):
        groups = _line_up(batches, length)
        series += [(len(group), len(groups), tag, group) for group in groups]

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
    return tuple(
        replace(each, name=f"{'transition' if kind == 'step' else kind} {number}")
        for number, each in enumerate(expected, 1)
    )


def _line_up(batches: Sequence[Sequence[Transition]], length: float) -> list[list[tuple[int, Transition]]]:
    """Group transitions of one kind by time, with at most one from each batch in a group."""
    starts, usual_count = [[each.start for each in own] for own in batches], median(map(len, batches))
    order = sorted(range(len(batches)), key=lambda b: (abs(len(batches[b]) - usual_count), starts[b]))
    sample = order[:: math.ceil(len(order) / MOST_FOUNDERS)]
    founded: list[list[float]] = []
    centres: list[float] = []
    for batch in sample:
        joined = _nearest(starts[batch], centres, length)
        for position, start in enumerate(starts[batch]):
            if position in joined:
                founded[joined[position]].append(start)
                centres[joined[position]] = median(founded[joined[position]])
            else:
                founded.append([start])
                centres.append(start)

    # The first batches shaped the groups, and rare transitions narrowed their neighbours' reach.
    centres = [median(group) for group in founded if len(group) > len(sample) / 4]
    groups: list[list[tuple[int, Transition]]] = [[] for _ in centres]
    for batch in order:
        for position, index in _nearest(starts[batch], centres, length).items():
            groups[index].append((batch, batches[batch][position]))
    return [group for group in groups if group]


def _nearest(starts: Sequence[float], centres: Sequence[float], length: float) -> dict[int, int]:
    """As `match`, by time alone. Only the centre on each side of a start can reach it."""
    order, pairs = sorted(range(len(centres)), key=centres.__getitem__), []
    times = [-math.inf, *sorted(centres), math.inf]
    for position, start in enumerate(starts):
        after = bisect(times, start)
        for place in range(max(after - 1, 1), min(after, len(centres)) + 1):
            spacing = min(times[place] - times[place - 1], times[place + 1] - times[place])
            reach = min(REACH_TO_NEIGHBOUR * spacing, REACH_OF_RECIPE * length)
            if (offset := abs(start - times[place])) <= reach:
                pairs.append((offset / (reach or 1.0), position, order[place - 1]))
    return _closest_first(pairs)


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
        feature = mode(move.feature for move in own)
        own = [move for move in own if move.feature == feature]
        before = median(move.before for move in own)
        moves.append(replace(own[0], before=before, after=before + median(move.change for move in own)))
    return Expected("", time, max(least, TOLERANCE_SDS * scatter), tags, tuple(moves), share)
