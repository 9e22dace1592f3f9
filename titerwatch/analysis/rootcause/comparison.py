"""Compare groups two at a time: the test, its findings, its rivals, and ccPCA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from titerwatch.analysis.case import Case, numeric_outcomes
from titerwatch.analysis.rootcause.ccpca import ClusterMap, map_clusters
from titerwatch.analysis.rootcause.evidence.findings import Finding, Search
from titerwatch.analysis.rootcause.evidence.permutation import LEVEL, smallest_p
from titerwatch.analysis.rootcause.evidence.target import FEWEST_BATCHES, Target, allowing_for
from titerwatch.analysis.rootcause.features.table import Description
from titerwatch.analysis.rootcause.grouping import Group, Split
from titerwatch.analysis.rootcause.groups.confounding import confounders
from titerwatch.analysis.signal.declared import DeclaredTags


@dataclass(frozen=True)
class Comparison:
    """Differences are `bad` minus `good`. `too_few` means that no data could make these groups reliable.

    `drifted` are the variables that go with the outcome only in that both drift. `rivals` are warnings.
    """

    good: Group
    bad: Group
    target: Target
    findings: tuple[Finding, ...]
    map: ClusterMap | None
    too_few: bool
    drifted: tuple[str, ...]
    rivals: tuple[str, ...]

    @property
    def reliable(self) -> bool:
        return any(finding.reliable for finding in self.findings)

    @property
    def p_value(self) -> float:
        return min((finding.p_value for finding in self.findings), default=1.0)

    def resembled(self, names: Sequence[str], batch: str) -> Group | None:
        """The nearer group on the map's first axis, unless the batch is outside its usual spread."""
        if self.map is None or not self.reliable:
            return None
        positions = dict(zip(names, self.map.points[:, 0], strict=True))
        own, lead = positions.pop(batch), next(each.lead for each in self.findings if each.reliable)
        clusters = {
            each: np.array([positions[n] for n in each.batches if n != batch])
            for each in (self.good, self.bad)
        }
        nearer, other = sorted(clusters, key=lambda group: abs(clusters[group].mean() - own))
        near, far = clusters[nearer], clusters[other]
        sd = near.std(ddof=1) * np.sqrt(1 + 1 / len(near))
        reach = max(stdtrit(len(near) + len(far) - 2, 0.995) * sd, abs(near.mean() - far.mean()) / 4)
        return (
            nearer
            if abs(own - near.mean()) <= reach and np.isfinite(lead.values[names.index(batch)])
            else None
        )


def compare(
    cases: Sequence[Case],
    described: Description,
    split: Split,
    within: Sequence[str],
    declared: DeclaredTags,
    origin: Mapping[str, float],
) -> tuple[Comparison, ...]:
    """The pairs share one error rate. A reliable comparison comes before one that is not.

    `origin` is that of the first pair, as `Search.findings` takes it.
    """
    tested = max(1, sum(min(len(a.batches), len(b.batches)) >= FEWEST_BATCHES for a, b in split.pairs))
    comparisons: list[Comparison] = []
    for good, bad in split.pairs:
        sides = dict.fromkeys(good.batches, 0.0) | dict.fromkeys(bad.batches, 1.0)
        side = np.array([sides.get(case.name, np.nan) for case in cases])
        # Where groups are cut from numbers, those show best whether the outcome drifts.
        numbers = np.where(np.isnan(side), np.nan, numeric_outcomes(cases))
        outcomes = numbers if np.isfinite(numbers).sum() == len(sides) else side
        allowance, values = allowing_for(cases, outcomes, within, calendar=not bad.by_date)
        target = Target(allowance, side[allowance.rows] == 1, values if split.graded else None)
        search = Search(described, target, declared, tested)
        rivals = confounders([cases[row] for row in target.rows], target.badness, good, bad, not bad.by_date)
        comparisons.append(
            Comparison(
                good,
                bad,
                target,
                search.findings({} if comparisons else origin),
                map_clusters(described.measured, target),
                too_few=target.smaller < FEWEST_BATCHES or smallest_p(target) * tested > LEVEL,
                drifted=search.drifted(),
                rivals=tuple(rivals),
            )
        )
    return tuple(sorted(comparisons, key=lambda comparison: not comparison.reliable))
