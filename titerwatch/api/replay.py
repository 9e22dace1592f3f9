"""What the live analysis would have told, and when, from files or DataFrames."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from titerwatch.analysis.baseline.baseline import Baseline, fit_baseline
from titerwatch.analysis.baseline.constants import MOST_BATCHES
from titerwatch.analysis.baseline.outcome import is_good
from titerwatch.analysis.batch import Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.forecast import Forecaster, fit_forecast
from titerwatch.analysis.monitor.watch import played
from titerwatch.analysis.rootcause.grouping import Grouping, split
from titerwatch.analysis.rootcause.groups.selection import in_order
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.api.calculating import Calculate
from titerwatch.api.campaign import read_campaign
from titerwatch.api.declaring import Declarations, Ranges, Roles, Twins
from titerwatch.api.report_folder import check_report_folder
from titerwatch.api.threads import in_threads
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.names import batch_key, listed
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.sources import Source
from titerwatch.errors import InputError
from titerwatch.reports import replay as report

HELD_BYTES = 128_000_000


class ReplayResult(dict[str, Any]):
    """What `--json` prints. `alerts`, `forecasts` and `batches` are attributes too, as DataFrames."""

    @property
    def alerts(self) -> pd.DataFrame:
        columns = ["batch", "kind", "severity", "start", "detected_at", "end", "tags", "text", "updates"]
        return pd.DataFrame(self["alerts"], columns=columns)

    @property
    def forecasts(self) -> pd.DataFrame:
        return pd.DataFrame(self["forecasts"], columns=["batch", "day", "value", "lower", "upper"])

    @property
    def batches(self) -> pd.DataFrame:
        return pd.DataFrame(self["batches"])


def replay(
    inline: Source | None = None,
    offline: Source | None = None,
    outcomes: Source | pd.Series | None = None,
    *,
    outcome: str,
    threshold: float | Sequence[float] | None = None,
    good: str | Sequence[str] | None = None,
    bad: str | Sequence[str] | None = None,
    batches: str | Sequence[str] = (),
    out: Path | str | None = None,
    higher_is_better: bool = True,
    product: str | None = None,
    roles: Roles | None = None,
    twins: Twins | None = None,
    ranges: Ranges | None = None,
    calculate: Calculate | None = None,
    on_batch: Callable[[str], None] = lambda name: None,
    **read_options: Any,
) -> ReplayResult:
    """Play `batches` through the daemon's live analysis, with the others of their product as the history.

    With none named, each batch is played against the rest. With `out`, a report is written into that folder.
    The other arguments are those of `explain`.
    """
    grouping = Grouping(threshold, good, bad, higher_is_better)
    if inline is None:
        raise InputError("There is nothing to play. Give --inline, the tags over time.")
    check_report_folder(out)
    options = ReadOptions(**read_options)
    declarations = Declarations.of(roles, twins, ranges, calculate)
    asked = [str(name) for name in ([batches] if isinstance(batches, str) else batches)]
    held = HeldBatches(asked)
    campaign = read_campaign(
        inline, offline, outcomes, outcome, options, lambda name: None, declarations, held.offer
    )
    product = campaign.product(product)
    cases = [case for case in in_order(list(campaign.cases.values())) if product in (None, case.product)]
    recorded = [case.name for case in cases if case.profile]
    if not recorded:
        raise InputError("No batch has inline data" + (f" and the product {product!r}." if product else "."))
    named = [campaign.cases.spelling(name) for name in asked]
    if strangers := [name for name in named if name not in recorded]:
        raise InputError(
            f"There are no inline data of a batch {strangers[0]}. There are of {listed(recorded)}."
        )

    rule, rule_text = _rule(cases, campaign.outcome, grouping)
    history = History([case for case in cases if case.name not in named], cases, rule, campaign.declared)

    def play(case: Case, batch: Batch, baseline: Baseline, forecaster: Forecaster | None) -> report.Played:
        forecasts = forecaster.daily(batch, case.offline, campaign.declared) if forecaster else []
        watch = played(baseline, batch, case.offline, forecasts, rule)
        return report.Played.of(case, rule(case.outcome), baseline, watch, forecasts)

    def jobs() -> Iterator[Callable[[], report.Played]]:
        again = map(campaign.declarations.completed, read_inline(inline, options.accounted()))
        for batch in held.batches or again:
            case = campaign.cases[batch.name]
            if case.name in (named or recorded):
                on_batch(case.name)
                yield partial(play, case, batch, history.baseline(case), history.forecaster(case))

    results = {each.case.name: each for each in in_threads(jobs())}
    ordered = [results[name] for name in recorded if name in results]
    content = report.content_of(ordered, rule_text, campaign.notes) | campaign.reading
    if out is not None:
        report.write(ordered, content, Path(out))
    return ReplayResult(content)


class HeldBatches:
    """The raw samples of the batches `asked` for, or of all. If they are too many to hold, there are none."""

    def __init__(self, asked: Sequence[str]) -> None:
        self._asked = set(map(batch_key, asked))
        self._bytes = 0
        self.batches: list[Batch] = []

    def offer(self, batch: Batch) -> None:
        if not self._asked or batch_key(batch.name) in self._asked:
            self._bytes += batch.values.nbytes + batch.time.nbytes
            self.batches.append(batch)
            if self._bytes > HELD_BYTES:
                self.batches.clear()


class History:
    """The baseline and the forecaster for each batch, neither of which has seen it."""

    def __init__(
        self,
        known: Sequence[Case],
        every: Sequence[Case],
        rule: Callable[[Any], bool | None],
        declared: DeclaredTags,
    ) -> None:
        self._known, self._rule, self._declared = known, rule, declared
        self._places = {case.name: place for place, case in enumerate(every)}
        self._baselines = lru_cache(4)(self._fit_baseline)
        self._forecasters = lru_cache(self._fit_forecaster)

    def baseline(self, case: Case) -> Baseline:
        """From the good batches that are nearest in time. Where there are many, neighbours share one."""
        good = [
            each.name
            for each in self._known
            if each.product == case.product and each.profile and self._rule(each.outcome)
        ]
        spare = min(len(good) - MOST_BATCHES, MOST_BATCHES // 2)
        if spare <= 1:
            return self._baselines(frozenset(good) - {case.name})
        before = sum(self._places[name] < self._places[case.name] for name in good)
        first = min(before, len(good) - 1) // spare * spare
        others = [index for index in range(len(good)) if not first <= index < first + spare]
        nearest = sorted(others, key=lambda index: abs(index - first - spare / 2))[:MOST_BATCHES]
        return self._baselines(frozenset(good[index] for index in nearest))

    def forecaster(self, case: Case) -> Forecaster | None:
        fitted = self._forecasters(case.product)
        return fitted and fitted.without(case.name)

    def _fit_baseline(self, names: frozenset[str]) -> Baseline:
        return fit_baseline([case for case in self._known if case.name in names], self._declared)

    def _fit_forecaster(self, product: str | None) -> Forecaster | None:
        return fit_forecast([case for case in self._known if case.product == product], is_good=self._rule)


def _rule(
    cases: Sequence[Case], outcome: str, grouping: Grouping
) -> tuple[Callable[[Any], bool | None], str]:
    """What tells a good outcome, and that in words. Unlike a comparison, this needs no bad batch."""
    known = [case for case in cases if case.outcome is not None]
    thresholds, higher = grouping.thresholds, grouping.higher_is_better
    if not thresholds and not (grouping.good and all(isinstance(case.outcome, str) for case in known)):
        parted = split(known, outcome, grouping)
        if not (thresholds := list(parted.thresholds)):
            best = {case.outcome for case in known if case.name in parted.groups[0].batches}
            return (
                lambda value: value in best if value in {case.outcome for case in known} else None,
                parted.groups[0].rule,
            )
    if thresholds:
        threshold = thresholds[-1 if higher else 0]
        rule = partial(is_good, threshold=threshold, higher_is_better=higher)
        text = f"{outcome} of {threshold:g} or {'more' if higher else 'less'}"
    else:
        labels = [grouping.good] if isinstance(grouping.good, str) else list(grouping.good or ())
        rule, text = partial(is_good, good=labels), f"{outcome} of {' or '.join(labels)}"
    if not any(rule(case.outcome) for case in known):
        found = listed(sorted({str(case.outcome) for case in known})) or "not known"
        raise InputError(f"No batch has {text}, so none is good. The outcomes are {found}.")
    return rule, text
