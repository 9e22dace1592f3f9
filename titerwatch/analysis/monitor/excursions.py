"""Which tag or lab value left the good batches' course, from when to when, and by how much."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.baseline.constants import MARGINAL
from titerwatch.analysis.baseline.course import at
from titerwatch.analysis.baseline.schedule import review_finished
from titerwatch.analysis.baseline.trace import Grid
from titerwatch.analysis.baseline.views import RESTS, mean_present
from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.crossings import Crossing, Judgement
from titerwatch.analysis.monitor.origin import opening
from titerwatch.analysis.profile import BatchProfile

Kind = Literal["stuck", "level", "drift", "variability", "lab"]


@dataclass(frozen=True)
class Excursion:
    """`end` is None for one that never came back. `score` is its highest, with 1 at the limit.

    `value` and `usual` are the batch's and the good batches' mean from `start` to `end`; for "variability",
    their scatter. `text` tells of them, without the times.
    """

    variable: str
    kind: Kind
    start: float
    end: float | None
    detected_at: float
    value: float
    usual: float
    unit: str
    score: float
    text: str


def excursions(baseline: Baseline, case: Case) -> tuple[Excursion, ...]:
    """A finished batch's excursions: the origin, then the others. It is never judged against itself.

    A batch that is known to be off course can raise no false alarm, so what lasted beside the origin is told
    even if it was merely unusual.
    """
    baseline = baseline.without(case.name)
    if baseline.envelope is None:
        return ()
    envelope = baseline.envelope.for_step(case.profile.step if case.profile else 0.0)
    judgement = Judgement(envelope, envelope.grid.trace_of(case))
    certain = [each for each in judgement.crossings if each.view.quantity != "silent"]
    missed = _missed(baseline, case.profile, judgement) if case.profile else ()
    certain += [each for each in missed if not any(map(each.overlaps, certain))]
    if not certain:
        return ()
    strong = [each for each in certain if judgement.peak(each, each.end) >= MARGINAL] or certain
    lead, last = min(strong, key=lambda each: (each.seen, each.start)), judgement.ticks
    story = opening(baseline, judgement, lead, certain, last)[:1]
    start, end = story[0].start, story[0].end or last
    beside = [
        each
        for each in judgement.suspects(start, min(end + judgement.quiet, last))
        if start <= each.start < end and judgement.stays_unusual(each, min(judgement.quiet, end - start) // 2)
    ]
    for each in (*sorted(certain, key=lambda each: each.seen), *beside):
        if not any(map(each.overlaps, story)):
            story.append(each)
    story[1:] = sorted(story[1:], key=lambda each: each.start)
    return tuple(describe(baseline, judgement, each, each.end or last, case.lab) for each in story)


def _missed(baseline: Baseline, profile: BatchProfile, judgement: Judgement) -> Iterator[Crossing]:
    """Where the lack of a usual step took the batch off course. No view shows a pulse that varies in time."""
    grid = judgement.envelope.grid
    for verdict in review_finished(profile, baseline.expected):
        due = verdict.expected
        if (
            verdict.kind == "missed"
            and due
            and due.moves
            and due.tags[0] in grid.tags
            and baseline.warns(verdict)
        ):
            ticks = grid.tick_of(np.array([due.time - due.tolerance, due.time, verdict.at])).tolist()
            if found := judgement.lacking(grid.tags.index(due.tags[0]), due.moves[0].change, *ticks):
                yield found


def describe(
    baseline: Baseline, judgement: Judgement, crossing: Crossing, until: int, results: Mapping[str, Floats]
) -> Excursion:
    """The excursion as the ticks before `until` show it."""
    grid, course, column = judgement.envelope.grid, judgement.envelope.course, crossing.column
    variable, view, lab = grid.variables[column], crossing.view, column >= len(grid.tags)
    unit = baseline.units.get(variable, "")
    means = judgement.trace.mean[0, :, column]
    # The onset is somewhere inside the first tick, so that one would dilute the figures.
    span = slice(min(crossing.start + (not lab and grid.tick > grid.step), until - 1), until)
    slots = judgement.trace.slots[:, span]
    centres = at(course.centre, slots)[0, :, column]
    both = np.isfinite(means[span] + centres)
    value, usual = float(mean_present(means[span][both])), float(mean_present(centres[both]))

    kind: Kind = "lab" if lab else "level"
    if view.quantity == "variability":
        variances = judgement.trace.variance[:, span], at(course.variance, slots)
        value, usual = (math.sqrt(abs(mean_present(each[0, :, column]))) for each in variances)
        ratio = f"{value / usual:.2g} times as much as in" if usual else "unlike"
        kind, text = "variability", f"{variable} varied {ratio} good batches from moment to moment"
    elif view.quantity == "silent":
        text = f"{variable} gives no usable readings, and so is not watched"
    elif view.quantity == "addition":
        amount = _amount(abs(crossing.value), crossing.value, unit)
        text = f"{variable} gained {amount} {'less' if crossing.value < 0 else 'more'} than in good batches"
    else:
        earlier = mean_present(means[max(2 * crossing.start - crossing.seen - 1, 0) : crossing.start])
        moved = (value - earlier) * (value - usual) > (value - usual) ** 2 / 2
        verb = ("fell to" if value < usual else "rose to") if moved else "was"
        if view.quantity in RESTS:
            kind, verb = "stuck", "stuck at" if view.quantity == "stuck" else "stood still at"
        elif view.change and view.width > grid.ticks_in(1 / 12) and not lab:
            kind, verb = "drift", f"drifted {'down' if value < usual else 'up'}, and averaged"
        own, others = (_amount(each, value - usual, unit) for each in (value, usual))
        name = f"{variable}, counted from the start," if variable in grid.carried else variable
        text = f"{name} {verb} {own}, where good batches have {others}"

    start, seen = (time_of(grid, each, variable, results) for each in (crossing.start, crossing.seen))
    end = None if crossing.end is None else time_of(grid, crossing.end, variable, results)
    score = judgement.peak(crossing, until)
    return Excursion(variable, kind, start, end, max(seen, start), value, usual, unit, score, text)


def time_of(grid: Grid, tick: int, variable: str, lab: Mapping[str, Floats]) -> float:
    """That of the tick's lab sample, or else of its last reading, so that nothing is dated too early."""
    sampled = lab[variable][0] * DAY if variable in grid.labs and variable in lab else np.empty(0)
    return float(max(sampled[grid.tick_of(sampled) == tick], default=(tick + 1) * grid.tick - grid.step))


def _amount(value: float, difference: float, unit: str) -> str:
    """With the digits that show two of the difference."""
    size = abs(difference) or abs(value)
    decimals = max(0, 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0
    return f"{value:z.{decimals}f} {unit}".rstrip()
