"""Offline measurements unfolded by sampling day, with their means, trends and cell-specific rates.

Every figure is made of samples that were taken. None is interpolated.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.features.feature import RUN, Feature, per
from titerwatch.analysis.rootcause.features.span import Axis, Span, round_step

VALUE = "value"
SECOND = "second value"
MOST_SAMPLES = 60
# A mean or trend needs this share of its span's samples.
SAMPLED = 0.6
# A whole-batch figure covers the days that this share of the batches have.
SHARED = 0.8

_VIABLE_CELLS = re.compile(r"(?<![a-z])((vcd|vcc|xv)(?![a-z])|(viable|live)[\W_]*(cell|dens|conc))", re.I)
_OTHER_THAN_COUNT = re.compile(r"(?<![a-z])(non|not|dead|integra|ivc)|diam|size|%|percent", re.I)
METABOLITE = re.compile(r"gluc|lactate|glutam|ammoni|(?<![a-z])(glc|lac|gln|glu|nh4|nh3)(?![a-z])", re.I)
_PRODUCT = re.compile(r"titer|titre|^(igg|mab|antibody|product)\d*([\W_]+conc\w*)?\s*($|[(\[])", re.I)


def counts_viable_cells(name: str) -> bool:
    return bool(_VIABLE_CELLS.search(name)) and not _OTHER_THAN_COUNT.search(name)


@dataclass(frozen=True)
class Sampled:
    """One measurement on its schedule of `times`. Most batches have the `shared` ones.

    `values`, and when each was `taken`, are (times, batches). Where a batch was sampled again at one of the
    `times`, as after a feed, these are of its first sample, and `second` has the last.
    """

    axis: Axis
    times: Floats
    taken: Floats
    values: Floats
    shared: Floats
    second: "Sampled | None" = None

    def of(self, kind: str) -> "Sampled":
        return self.second if kind == SECOND and self.second else self

    def span(self, first: int, last: int) -> Span:
        return Span("sample", float(self.times[first]), float(self.times[last]), self.axis)

    def inside(self, span: Span) -> tuple[Floats, Floats]:
        """The span's `taken` and `values`, with NaN for a batch that has too few of them."""
        rows = (self.times >= span.start) & (self.times <= span.end)
        enough = np.isfinite(self.values[rows]).sum(axis=0) >= SAMPLED * rows.sum()
        return np.where(enough, self.taken[rows], np.nan), np.where(enough, self.values[rows], np.nan)

    def mean(self, span: Span) -> Floats:
        return mean_present(self.inside(span)[1])

    def trend(self, span: Span) -> Floats:
        taken, values = self.inside(span)
        taken = taken - mean_present(taken)
        return mean_present(taken * (values - np.fmin.reduce(values))) / mean_present(taken**2)

    def at(self, position: float) -> Floats:
        return self.mean(Span("sample", position, position, self.axis))

    def area(self, span: Span) -> Floats:
        """The integral from the span's first sample to its last, for the batches that have both."""
        taken, values = (each.T for each in self.inside(span))
        known = np.isfinite(values)
        areas = [np.trapezoid(y[has], x[has]) for x, y, has in zip(taken, values, known, strict=True)]
        return np.where(known[:, 0] & known[:, -1], areas, np.nan)


def _averaged(days: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Repeats at one time count as one sample."""
    days, repeat = np.unique(days, return_inverse=True)
    return days, np.bincount(repeat, values) / np.bincount(repeat)


def unfold(cases: Sequence[Case], names: Sequence[str]) -> dict[str, Sampled]:
    """Put samples on a shared schedule: daily, or finer where they are taken more often."""
    taken = {name: [_averaged(*case.samples(name)) for case in cases] for name in names}
    schedules = [days for each in taken.values() for days, _ in each if len(days)]
    if not schedules:
        return {}
    length = float(np.quantile([days[-1] for days in schedules], 0.75))
    axis = Axis.of(length * DAY if length > 0 else np.inf)
    gaps = axis(np.concatenate([np.diff(days) for days in schedules]) * DAY)
    step = round_step(0.9 * float(np.quantile(gaps, 0.75))) if len(gaps) else 1.0
    step = round_step(max(min(step, DAY / axis.scale), float(axis(length * DAY)) / MOST_SAMPLES))
    # Stray dates far outside the batch must not stretch the schedule.
    times: Floats = (np.arange(-MOST_SAMPLES, 2 * MOST_SAMPLES, dtype=np.float64) * step).round(6)
    unfolded = {}
    for name, each in taken.items():
        first, last = np.stack([_placed(axis(days * DAY), values, times) for days, values in each], axis=3)
        having = np.isfinite(first[1]).any(axis=0).sum()
        if sampled := _on_usual_days(axis, times, first, having, _on_usual_days(axis, times, last, having)):
            unfolded[name] = sampled
    return unfolded


def _on_usual_days(
    axis: Axis, times: Floats, placed: Floats, having: int, second: Sampled | None = None
) -> Sampled | None:
    batches = np.isfinite(placed[1]).sum(axis=1)
    usual, shared = batches > batches.max() / 10, times[batches >= SHARED * having]
    return (
        Sampled(axis, times[usual], placed[0, usual], placed[1, usual], shared, second)
        if usual.any()
        else None
    )


def _placed(taken: Floats, values: Floats, times: Floats) -> Floats:
    """(2, 2, times): the time and value of the first sample within half a step, and of a later, last one."""
    placed, step = np.full((2, 2, len(times)), np.nan), times[1] - times[0]
    slots = np.floor((taken - times[0]) / step + 0.5 + 1e-9).astype(int)
    for sample in np.flatnonzero((slots >= 0) & (slots < len(times))):
        again = int(sample > 0 and slots[sample - 1] == slots[sample])
        placed[again, :, slots[sample]] = taken[sample], values[sample]
    return placed


def offline_features(
    unfolded: Mapping[str, Sampled], units: Mapping[str, str], windows: bool
) -> Iterator[tuple[Feature, Floats]]:
    """`windows` adds the mean and trend of each run of three sampling days."""
    for name, sampled in unfolded.items():
        unit, own = units[name], {VALUE: sampled} | ({SECOND: sampled.second} if sampled.second else {})
        for kind, each in own.items():
            for day, values in enumerate(each.values):
                yield Feature(name, kind, each.span(day, day), unit, "offline"), values
            spans = [each.span(day, day + RUN - 1) for day in range(len(each.times) - RUN + 1) if windows]
            if len(each.shared) > RUN:
                spans.append(Span("batch", each.shared[0], each.shared[-1], each.axis))
            for span in spans:
                yield Feature(name, kind, span, unit, "offline"), each.mean(span)
                if kind == VALUE:
                    yield Feature(name, "trend", span, per(unit, span.axis.unit), "offline"), each.trend(span)
    if cells := next(filter(counts_viable_cells, unfolded), None):
        yield from _cell_specific(cells, unfolded, units)


def _cell_specific(
    cells: str, unfolded: Mapping[str, Sampled], units: Mapping[str, str]
) -> Iterator[tuple[Feature, Floats]]:
    """The integral of viable cells, and over each stretch of days the growth rate and each net specific rate.

    A net rate is the change in concentration over the integral of viable cells. It includes what was fed.
    The product's is its specific productivity. Where the product tells the outcome, it is not `unfolded`.
    """
    density, days = unfolded[cells], unfolded[cells].shared.tolist()
    if len(days) < 2:
        return
    cell_time = f"{units[cells] or cells} × {density.axis.unit}"
    whole = Span("sample", days[0], days[-1], density.axis)
    yield Feature(cells, "integral", whole, cell_time, "offline"), density.area(whole)
    for first in range(0, len(days) - 1, RUN):
        span = Span("sample", days[first], days[min(first + RUN, len(days) - 1)], density.axis)
        (taken, counts), area = density.inside(span), density.area(span)
        counts[counts <= 0], area[area <= 0] = np.nan, np.nan
        growth = np.log(counts[-1] / counts[0]) / (taken[-1] - taken[0])
        yield Feature(cells, "growth rate", span, per("", density.axis.unit), "offline"), growth
        for name in (each for each in unfolded if METABOLITE.search(each) or _PRODUCT.search(each)):
            kind = "net specific rate" if METABOLITE.search(name) else "specific productivity"
            rate = (unfolded[name].at(span.end) - unfolded[name].at(span.start)) / area
            yield Feature(name, kind, span, per(units[name], cell_time), "offline"), rate
