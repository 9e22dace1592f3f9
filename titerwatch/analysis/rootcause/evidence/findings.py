"""Turn scored features into findings: one a variable, the earliest first, with companions merged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.evidence import permutation
from titerwatch.analysis.rootcause.evidence.artefacts import without_artefacts
from titerwatch.analysis.rootcause.evidence.difference import Difference, Slope, difference, slope
from titerwatch.analysis.rootcause.evidence.extent import real_extent
from titerwatch.analysis.rootcause.evidence.order import Entrant, earliest_first, onset
from titerwatch.analysis.rootcause.evidence.target import FEWEST_BATCHES, Target
from titerwatch.analysis.rootcause.features.feature import EXTREMES, SPREADS, Feature, FeatureSet
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.table import Description
from titerwatch.analysis.rootcause.features.timeline import MOST_WINDOWS
from titerwatch.analysis.rootcause.features.transitions import AT_A_STEP, COUNTS
from titerwatch.analysis.signal.declared import DeclaredTags

MOST_FINDINGS = 12
MOST_FURTHER = 3
LEVELS = ("level", "value")
PLAIN = (*LEVELS, *AT_A_STEP)
# A phase gives way to fixed times if it keeps this share of its score: batches may not be in step.
KEPT = 0.75
# Variables are one finding if they correlate so inside the groups, or are twins and the other has this score.
TOGETHER = 0.9
TWIN_SCORE = 2.5


@dataclass(frozen=True)
class Stability:
    """With each batch left out in turn: in how many refits the difference stayed reliable."""

    refits: int
    reliable: int


@dataclass(frozen=True)
class Evidence:
    """One difference. `values` has every described batch, also those outside the two groups.

    `counted` are those values less the allowance, with NaN for any that is too wild to count in the means.
    `slope` is that of an outcome that was tested as a number, for each unit of the feature.
    """

    feature: Feature
    values: Floats
    counted: Floats
    difference: Difference
    slope: Slope | None
    p_value: float
    reliable: bool

    @property
    def set_aside(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.counted) & ~np.isnan(self.values)).tolist()


@dataclass(frozen=True)
class Finding:
    """`p_value` is that of the variable's strongest feature, and allows for all the features searched.

    `shown_by` is the end of the first span in which the variable differed reliably.
    """

    lead: Evidence
    shown_by: float
    score: float
    p_value: float
    reliable: bool
    stability: Stability
    related: tuple[Evidence, ...]
    further: tuple[Evidence, ...]

    @property
    def variable(self) -> str:
        return self.lead.feature.variable


class Search:
    """All features, tested against one target. Each p-value is multiplied by the report's `comparisons`."""

    def __init__(
        self, described: Description, target: Target, declared: DeclaredTags, comparisons: int
    ) -> None:
        self._described, self._target, self._declared = described, target, declared
        self._features, self._comparisons = described.readable.features, comparisons
        ends = (span.seconds[1] for span in {each.span for each in self._features})
        self._window = max(ends, default=0.0) / MOST_WINDOWS
        self._values = permutation.comparable(described.readable)
        self._measured = np.array([each.kind not in COUNTS for each in self._features], dtype=bool)
        self._maxima = permutation.null_maxima(self._values[:, self._measured], target)
        self._scores = np.abs(without_artefacts(permutation.scores(self._values, target), described, target))
        self._p_values = self._p(self._scores)
        # Each variable's features, the strongest first.
        self._columns: dict[str, list[int]] = defaultdict(list)
        for column in np.argsort(-self._scores, kind="stable")[: np.count_nonzero(self._scores)].tolist():
            self._columns[self._features[column].variable].append(column)

    def findings(self, origin: Mapping[str, float]) -> tuple[Finding, ...]:
        """`origin` has the variable in which most bad batches first went off course, and the first time."""
        leads, firsts, entrants = {}, {}, []
        for name, columns in self._columns.items():
            leads[name], firsts[name] = self._lead(columns)
            began = onset(leads[name].feature, firsts[name], self._window)
            if name in origin:
                began = min(began, (origin[name], origin[name]))
            score, p_value = self._scores[columns[0]], self._p_values[columns[0]]
            entrants.append(Entrant(name, began, score, p_value, self._role(name), name in origin))
        families: list[list[Evidence]] = []
        for lead in (leads[variable] for variable in earliest_first(entrants)):
            if family := next((each for each in families if self._together(each[0], lead)), None):
                family.append(lead)
            elif len(families) < MOST_FINDINGS:
                families.append([lead])
        return tuple(
            self._finding(lead, firsts[lead.feature.variable], related) for lead, *related in families
        )

    def drifted(self) -> tuple[str, ...]:
        """The variables that would be reliable but for the drift that was taken out, the clearest first."""
        if not self._target.allowance.drift:
            return ()
        plain = replace(self._target, allowance=replace(self._target.allowance, drift=0))
        scores = np.abs(permutation.scores(self._values, plain)) * self._measured
        columns = np.argsort(-scores)[: np.count_nonzero(self._p(scores) <= permutation.LEVEL)]
        names = dict.fromkeys(self._features[column].variable for column in columns)
        return tuple(name for name in names if not self._reliable(self._columns.get(name, ())))

    def _p(self, scores: Floats | float) -> Floats:
        shares = permutation.p_values(scores, self._maxima) * self._comparisons
        return np.where(self._target.smaller < FEWEST_BATCHES, 1.0, np.minimum(shares, 1.0))

    def _reliable(self, columns: Sequence[int]) -> list[int]:
        return [each for each in columns if self._p_values[each] <= permutation.LEVEL]

    def _role(self, variable: str) -> str:
        tags = self._described.inputs.tags
        return self._declared.role(variable, tags[variable]) if variable in tags else "measured"

    def _lead(self, columns: list[int]) -> tuple[Evidence, Span]:
        """How a variable first differed, and the first span in which that was reliable.

        A level is told first, or in a total a step, unless a spread differs by more. The edge of a shift also
        shows as a slope or a spread, and often scores higher so, as each batch's own offset cancels there.
        """
        features = self._features
        if not (reliable := self._reliable(columns)):
            return self._as_tested(columns[0]), features[columns[0]].span
        reliable = [each for each in reliable if features[each].span.series != "batch"] or reliable
        strongest, first, by_then = self._earliest(reliable)
        spread = abs(self._as_tested(strongest).difference.value) * (features[strongest].kind in SPREADS)
        plain = [LEVELS, AT_A_STEP]
        for kinds in reversed(plain) if self._role(features[strongest].variable) == "totaliser" else plain:
            if own := [each for each in reliable if features[each].kind in kinds]:
                told = self._told(self._earliest(own)[0])
                if told.feature.span.seconds[0] <= by_then and (
                    kinds == AT_A_STEP or abs(told.difference.value) > spread
                ):
                    return told, first
        return self._told(strongest), first

    def _earliest(self, columns: list[int]) -> tuple[int, Span, float]:
        """The strongest feature that had begun by the time the first span ended; that span; and that time."""
        spans = {each: self._features[each].span for each in columns}
        # A fault can be matched with an earlier step, so detected times count only where no fixed ones do.
        fixed = [span for span in spans.values() if span.series in ("window", "sample")]
        first = min(fixed or spans.values(), key=lambda span: span.seconds[1])
        by_then = first.seconds[1] + self._window / 2
        return next(each for each in columns if spans[each].seconds[0] <= by_then), first, by_then

    def _told(self, column: int) -> Evidence:
        """The feature over its real extent, if it parts the groups there too."""
        feature = self._features[column]
        real = real_extent(feature, self._described, self._target)
        if real != feature and (score := self._score(real, values := self._described.values_of(real))):
            holds = feature.span.series not in ("phase", "step") and self._p(score) <= permutation.LEVEL
            if holds or score >= KEPT * self._scores[column]:
                return self._compared(real, values, column)
        return self._as_tested(column)

    def _as_tested(self, column: int) -> Evidence:
        return self._compared(self._features[column], self._described.readable.values[:, column], column)

    def _score(self, feature: Feature, values: Floats) -> float:
        column = permutation.comparable(FeatureSet((feature,), values[:, None]))
        return abs(permutation.scores(column, self._target)[0])

    def _compared(self, feature: Feature, values: Floats, column: int) -> Evidence:
        target, rows, bad = self._target, self._target.rows, self._target.bad
        counted, p_value = values.copy(), float(self._p_values[column])
        counted[rows[np.isnan(target.tamed(values))]] = np.nan
        line = None if target.outcome is None else slope(counted[rows], target.outcome, target.allowance)
        # A count of steps is told as it was counted, and a spread stays above 0.
        if adjusted := target.allowance and feature.kind not in COUNTS:
            counted = target.adjusted(counted, in_proportion=feature.kind in SPREADS)
        change = difference(counted[rows[~bad]], counted[rows[bad]])
        if adjusted:
            reach = np.ptp(slope(bad.astype(float), counted[rows], target.allowance).interval) / 2
            change = replace(change, interval=(change.value - reach, change.value + reach))
        return Evidence(feature, values, counted, change, line, p_value, p_value <= permutation.LEVEL)

    def _finding(self, lead: Evidence, first: Span, related: Sequence[Evidence]) -> Finding:
        columns = self._columns[lead.feature.variable]
        refits = permutation.scores(self._values[:, columns], self._target, leaving_out=True)
        refits = np.abs(refits) * self._measured[columns]
        held = int((self._p(refits.max(axis=1)) <= permutation.LEVEL).sum())
        further: dict[str, int] = {}
        for column in self._reliable(columns):
            other = self._features[column]
            if other.kind not in EXTREMES and not (
                other.kind == lead.feature.kind and other.span.overlaps(lead.feature.span)
            ):
                further.setdefault(other.kind, column)
        chosen = list(further.items())[:MOST_FURTHER]
        told = [(self._told if kind in LEVELS else self._as_tested)(column) for kind, column in chosen]
        return Finding(
            lead,
            first.seconds[1],
            float(self._scores[columns[0]]),
            float(self._p_values[columns[0]]),
            lead.reliable,
            Stability(len(refits), held),
            tuple(related),
            tuple(each for each in told if each.feature != lead.feature),
        )

    def _together(self, lead: Evidence, other: Evidence) -> bool:
        """Whether two variables tell one story: they move together inside the groups, or are twin probes."""
        tags, names = self._described.inputs.tags, (lead.feature.variable, other.feature.variable)
        if set(names) <= set(tags) and set(names) in map(set, self._declared.twin_pairs(list(tags), tags)):
            alike = replace(lead.feature, variable=names[1])
            if self._score(alike, self._described.values_of(alike)) >= TWIN_SCORE:
                return True
        return abs(self._target.correlation_inside(lead.counted, other.counted)) >= TOGETHER
