"""Divide a finished batch: the detector's scan is replayed, and its shifts are retimed with hindsight."""

import math
from collections.abc import Sequence

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.clean import Cleaned
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.signal.spacing import bridged, step_of
from titerwatch.analysis.transitions.constants import CONSTANTS, Constants, Lengths
from titerwatch.analysis.transitions.gathering import Gathering
from titerwatch.analysis.transitions.hindsight import Hindsight
from titerwatch.analysis.transitions.results import Choices, Division, phases_between
from titerwatch.analysis.transitions.scan import ShiftFinder
from titerwatch.analysis.transitions.shifts import Shift
from titerwatch.analysis.transitions.significance import habit_of


def divide(
    cleaned: Cleaned,
    history: Sequence[Division] = (),
    declared: DeclaredTags = NOTHING_DECLARED,
    c: Constants = CONSTANTS,
) -> tuple[Division, Floats]:
    """The division, and each row's highest score.

    `history` says how large each tag's real steps are, for a batch that has only boluses.
    """
    batch, quality = cleaned.batch, cleaned.quality
    rows, step = len(batch.time), step_of(batch.time)
    tags = [tag for tag in batch.tags if tag not in declared.without_transitions and quality[tag].missing < 1]
    columns = cleaned.rows.values.T[[batch.tags.index(tag) for tag in tags]]
    gathering = Gathering(tags, batch.units, declared, batch.clock, step, c)
    finder, scores = ShiftFinder(gathering.roles, batch.clock.seconds(step), rows, c), np.zeros(rows)
    found = finder.update(np.arange(rows), columns, scores)
    shifts: list[list[Shift]] = [[] for _ in tags]
    for shift in [each for each in found if each.closed] + finder.still_open:
        shifts[shift.tag].append(shift)

    lengths = Lengths.of(rows, batch.clock.seconds(step), c)
    steps, regimes, habits = [], [], {}
    for tag, role, column, own in zip(tags, gathering.roles, columns, shifts, strict=True):
        hindsight = Hindsight(bridged(column), np.isnan(column), quality[tag], role, lengths, c)
        kept, habits[tag] = hindsight.review([each for each in own if each.is_step], habit_of(tag, history))
        steps += kept
        regimes += [
            each for each in own if not each.is_step and hindsight.regime_counts(each, habits[tag].span)
        ]

    # Of moves that start together, the one whose start is surest goes first, and so times the transition.
    steps.sort(key=lambda each: (each.start + 4 * each.block, tags[each.tag]))
    regimes.sort(key=lambda each: (each.block, -round(each.score, 3), tags[each.tag]))
    for shift in steps + regimes:
        gathering.add(shift, lengths)
    first, last = float(batch.time[0]), float(batch.time[-1])
    transitions = sorted(gathering.transitions(first), key=lambda each: each.start)
    choices = {"half_window": c.window, "k": math.ceil(c.neighbours * c.window), "threshold": c.threshold}
    settings: Choices = {"method": "auto", "sensitivity": c.sensitivity, **choices}
    return Division(tuple(transitions), phases_between(transitions, first, last), settings, habits), scores
