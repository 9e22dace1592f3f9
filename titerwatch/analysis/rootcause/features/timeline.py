"""The batches' common timeline: its unit, its windows, and the phases that the batches share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from titerwatch.analysis.baseline.alignment import Alignment
from titerwatch.analysis.baseline.schedule import schedule_of
from titerwatch.analysis.batch import HOUR, Floats
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.recipe_steps import usual_steps
from titerwatch.analysis.rootcause.features.span import Axis, Span, round_step
from titerwatch.analysis.transitions.results import Expected
from titerwatch.errors import InputError

MOST_WINDOWS = 20
MOST_MOMENTS = 600
FEWEST_BLOCKS = 6
# A batch under this share of the usual length ended early, and its last phase is not a whole one.
EARLY_END = 0.9
# A phase divides a recipe step if it takes at least this share of it, and leaves as much.
PART_OF_STEP = 0.1


@dataclass(frozen=True)
class Timeline:
    """`own` has each batch's start and end of each shared phase and recipe step, or NaN where it lacks one.

    `edges`, on the axis, bound windows of equal length, which need no detection and can isolate part of a
    phase. `column` names the time column.
    """

    profiles: tuple[BatchProfile | None, ...]
    column: str
    axis: Axis
    length: float
    edges: Floats
    expected: tuple[Expected, ...]
    own: dict[Span, Floats]

    @property
    def phases(self) -> dict[int, Span]:
        return {span.number - 1: span for span in self.own if span.series == "phase"}

    @property
    def steps(self) -> list[Span]:
        """The recipe steps, and after them their parts."""
        return [span for span in self.own if span.series == "step"]

    def windows(self, run: int, edges: Floats | None = None) -> list[Span]:
        """Each run of so many windows."""
        ends = (self.edges if edges is None else edges).tolist()
        return [Span("window", start, end, self.axis) for start, end in zip(ends, ends[run:], strict=False)]

    @cached_property
    def moments(self) -> list[Span]:
        """Windows as short as a report needs. In a batch of days they end on round hours."""
        blocks = min(
            len(profile.time) for profile in self.profiles if profile and profile.duration >= self.length
        )
        least, unit = self.length / min(MOST_MOMENTS, max(1, blocks - 1)), min(self.axis.scale, HOUR)
        first, last = self.edges[[0, -1]].tolist()
        return self.windows(
            1, _edges(first, last, round_step(least / unit) * unit / self.axis.scale, self.axis)
        )

    def bounds_of(self, spans: Sequence[Span]) -> Floats:
        """(batches, spans, 2): each batch's own start and end of each span."""
        usual = self.axis.time(np.array([(span.start, span.end) for span in spans]).reshape(-1, 2))
        bounds = np.tile(usual, (len(self.profiles), 1, 1))
        for row, profile in enumerate(self.profiles if self.axis.steps else ()):
            bounds[row] = Alignment(profile.steps if profile else (), self.axis.steps).own_in_steps(usual)
        for column, span in enumerate(spans):
            if span.number:
                bounds[:, column] = self.own[span]
            elif span.series == "batch":
                bounds[:, column] = [(0.0, profile.duration if profile else 0.0) for profile in self.profiles]
        return bounds

    @property
    def whole_steps(self) -> list[Span]:
        return self.steps[: len(self.axis.steps)]

    def transition(self, index: int) -> Span:
        time = float(self.axis(self.expected[index].time))
        return Span("transition", time, time, self.axis, index + 1)

    @property
    def whole(self) -> Span:
        """Each batch from its own start to its own end."""
        return Span("batch", float(self.edges[0]), float(self.edges[-1]), self.axis)


def _edges(start: float, end: float, width: float, axis: Axis) -> Floats:
    """`start`, `end`, and the multiples of `width` that lie well between them, anew in each recipe step."""
    if starts := [float(axis(step.start)) for step in axis.steps if start < axis(step.start) < end]:
        pieces = zip([start, *starts], [*starts, end], strict=True)
        plain = replace(axis, steps=())
        return np.r_[*(first + _edges(0.0, last - first, width, plain)[:-1] for first, last in pieces), end]
    inner = np.arange(math.ceil(start / width + 0.5), math.floor(end / width + 0.5)) * width
    return np.r_[start, inner, end]


def lay_out(profiles: Sequence[BatchProfile | None], stated: Sequence[Expected]) -> Timeline | None:
    """None when no batch has inline data."""
    present = [profile for profile in profiles if profile is not None]
    if not present:
        return None
    by_clock = {profile.clock.in_seconds: profile.name for profile in present}
    if len(by_clock) > 1:
        raise InputError(
            f"Batch {by_clock[True]} is timed in known units and batch {by_clock[False]} is not. "
            "Give all batches the same kind of time column."
        )
    length = float(np.median([profile.duration for profile in present])) or 1.0
    clock, axis = present[0].clock, Axis.of(length)
    if not clock.in_seconds:
        axis = Axis("sample" if "sample" in clock.column.casefold() else "time")
    if len({profile.clock.first for profile in present}) == 1:
        axis = replace(axis, origin=clock.first * (clock.unit_seconds or 1.0) / axis.scale)
    axis = replace(axis, steps=usual_steps([profile.steps for profile in present]))
    blocks = float(np.median([len(profile.time) for profile in present]))
    width = round_step(length / axis.scale / min(MOST_WINDOWS, max(1, blocks / FEWEST_BLOCKS)))
    # Windows go as far as three batches do, so that one endless recording cannot multiply them.
    reach = max(length, sorted(profile.duration for profile in present)[-3:][0])
    edges = _edges(math.floor(axis.origin), float(axis(reach)), width, axis).round(9)

    expected = schedule_of([_retimed(profile, axis) for profile in present], stated)
    bounds = np.full((len(profiles), len(expected) + 1, 2), np.nan)
    for row, profile in enumerate(profiles):
        if profile is None:
            continue
        for index, phase in enumerate(
            Alignment(profile.landmarks, (*expected, *axis.steps)).phases(profile.duration)
        ):
            if phase is None:
                continue
            due = expected[index].time if index < len(expected) else length
            if phase.end < profile.duration - 2 * profile.step or profile.duration >= EARLY_END * due:
                # The block at either end may hold the last or first of a step.
                block = profile.duration / len(profile.time)
                bounds[row, index] = (
                    phase.start + block * (index > 0),
                    phase.end - block * (index < len(expected)),
                )
    phases = {
        Span("phase", *_typical(profiles, own, axis), axis, number): own
        for number, own in enumerate(bounds.swapaxes(0, 1), 1)
        if np.isfinite(own).any()
    }
    steps = _steps(profiles, axis, list(phases.values()))
    return Timeline(tuple(profiles), clock.column, axis, length, edges, expected, phases | steps)


def _retimed(profile: BatchProfile, axis: Axis) -> BatchProfile:
    transitions = tuple(Alignment(profile.landmarks, axis.steps).retimed)
    return replace(profile, division=replace(profile.division, transitions=transitions))


def _typical(profiles: Sequence[BatchProfile | None], bounds: Floats, axis: Axis) -> tuple[float, float]:
    placed = [axis.of_batch(profile, own) for profile, own in zip(profiles, bounds, strict=True)]
    return tuple(np.nanmedian(placed, axis=0).tolist())


def _steps(
    profiles: Sequence[BatchProfile | None], axis: Axis, phases: Sequence[Floats]
) -> dict[Span, Floats]:
    """Each usual recipe step, and after them all, the parts into which the `phases` divide them."""
    bounds = np.full((len(axis.steps), len(profiles), 2), np.nan)
    for row, profile in enumerate(profiles):
        for index, own in enumerate(
            Alignment(profile.steps, axis.steps).steps(profile.duration) if profile else ()
        ):
            if own:
                bounds[index, row] = own.start, own.end
    found = [
        (axis(np.array([step.start, step.end])).tolist(), own)
        for step, own in zip(axis.steps, bounds, strict=True)
    ]
    for step, phase in product(bounds, phases):
        part = np.column_stack((np.maximum(step[:, 0], phase[:, 0]), np.minimum(step[:, 1], phase[:, 1])))
        share = np.nan_to_num(np.diff(part) / np.diff(step)).ravel()
        if PART_OF_STEP <= np.median(share) <= 1 - PART_OF_STEP:
            part[share <= 0] = np.nan
            found.append((_typical(profiles, part, axis), part))
    return {Span("step", ends[0], ends[1], axis, number): own for number, (ends, own) in enumerate(found, 1)}
