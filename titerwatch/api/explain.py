"""Find what differed between good and bad batches, from files or DataFrames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from titerwatch.analysis.case import Case, Exclusion
from titerwatch.analysis.rootcause.explain import explain as explain_cases
from titerwatch.analysis.rootcause.features.bases import Basis
from titerwatch.analysis.rootcause.features.functional import BasisTable
from titerwatch.analysis.rootcause.grouping import Grouping
from titerwatch.api.calculating import Calculate
from titerwatch.api.campaign import file_names, read_campaign
from titerwatch.api.declaring import Declarations, Ranges, Roles, Twins
from titerwatch.api.report_folder import check_report_folder
from titerwatch.connector.files.names import PRODUCT, hint, is_a, match_name
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.rows import find_column, read_rows
from titerwatch.connector.files.sources import Source
from titerwatch.errors import InputError
from titerwatch.reports import explanation as report

MOST_NOTES = 5


class ExplainResult(dict[str, Any]):
    """What report.json holds. Its keys are attributes too, and `findings` and `origins` are DataFrames."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    @property
    def findings(self) -> pd.DataFrame:
        columns = [
            "variable",
            "feature",
            "related",
            "when",
            "difference",
            "unit",
            "interval",
            "p_value",
            "reliable",
        ]
        return pd.DataFrame(self["findings"], columns=columns)

    @property
    def origins(self) -> pd.DataFrame:
        return pd.DataFrame(self["origins"], columns=["batch", "variable", "start", "end", "text"])


def explain(
    inline: Source | None = None,
    offline: Source | None = None,
    outcomes: Source | pd.Series | None = None,
    *,
    outcome: str,
    threshold: float | Sequence[float] | None = None,
    good: str | Sequence[str] | None = None,
    bad: str | Sequence[str] | None = None,
    out: Path | str | None = None,
    higher_is_better: bool = True,
    focus: str | None = None,
    change: str | datetime | None = None,
    since: str | datetime | None = None,
    within: str | Sequence[str] = (),
    product: str | None = None,
    bases: Path | str | pd.DataFrame | None = None,
    roles: Roles | None = None,
    twins: Twins | None = None,
    ranges: Ranges | None = None,
    calculate: Calculate | None = None,
    on_batch: Callable[[str], None] = lambda name: None,
    **read_options: Any,
) -> ExplainResult:
    """Compare batches by their `outcome`. With `out`, also write the report into that folder.

    With no `threshold` and no labels, the outcome is tested as a number. `within` names known factors.
    `inline`, `offline` and `outcomes` are each a DataFrame, a mapping of batch names to DataFrames, or a
    path. `bases` is a table with the columns variable, phase, basis and count. `on_batch` hears of each
    inline batch as it is read. `read_options` are the fields of `ReadOptions`, such as `time_column`,
    `batch_column` and `ignore`. `roles` maps tags to roles, `ranges` maps them to (low, high), and `twins`
    lists pairs. `calculate` maps new names to expressions. The other arguments are the command's options of
    the same names.
    """
    Grouping(
        threshold, good, bad, higher_is_better, change, since
    )  # Refuse bad options before the long read.
    if inline is None and offline is None:
        raise InputError("There are no data to compare. Give --inline, --offline or both.")
    check_report_folder(out)
    options = replace(
        ReadOptions(**read_options), factors=(within,) if isinstance(within, str) else tuple(within)
    )
    declarations = Declarations.of(roles, twins, ranges, calculate)
    given_bases = None if bases is None else _read_bases(bases)
    campaign = read_campaign(inline, offline, outcomes, outcome, options, on_batch, declarations)

    def named(batch: Any) -> Any:
        return batch if batch is None or isinstance(batch, datetime) else campaign.cases.spelling(str(batch))

    cases, factors = _with_factors(list(campaign.cases.values()), options.factors)
    explanation = explain_cases(
        cases,
        outcome=campaign.outcome,
        grouping=Grouping(threshold, good, bad, higher_is_better, named(change), named(since), factors),
        declared=campaign.declared,
        focus=named(focus),
        product=campaign.product(product),
        bases=given_bases,
        outcome_unit=campaign.unit,
        keep=options.keep,
        unread=[Exclusion(*each) for each in campaign.skipped.items()],
    )
    notes = campaign.notes[:MOST_NOTES]
    if more := len(campaign.notes) - len(notes):
        notes.append(f"There are {more} more such notes on reading the files; report.json has them all.")
    provenance: Mapping[str, Any] = {
        **file_names(inline=inline, offline=offline, outcomes=outcomes, bases=bases),
        **{
            name: str(value)
            for name, value in vars(options).items()
            if value not in (None, ()) and name not in ("account", "factors")
        },
    }
    if out is None:
        return ExplainResult(report.content_of(explanation, provenance, notes, campaign.reading))
    return ExplainResult(
        report.write(explanation, Path(out), provenance=provenance, notes=notes, reading=campaign.reading)
    )


def _with_factors(cases: list[Case], within: Sequence[str]) -> tuple[list[Case], list[str]]:
    """The cases, and the columns that `within` means. Within the product, all products are compared."""
    factors = []
    for wanted in within:
        if is_a(PRODUCT, wanted) and any(case.product for case in cases):
            cases = [
                replace(case, product=None, context={**case.context, wanted: case.product or ""})
                for case in cases
            ]
        columns = sorted({column for case in cases for column in case.context})
        if (column := match_name(wanted, columns)) is None:
            raise InputError(
                f"--within: no column {wanted!r} has one value for each batch. Add it to the outcomes table."
                + f" {hint(wanted, columns)}" * bool(columns)
            )
        levels = [case.context[column] for case in cases if column in case.context]
        if len(set(levels)) == len(levels):
            raise InputError(
                f"--within: no two batches have the same {column}. Give a column that sorts them."
            )
        factors.append(column)
    return cases, list(dict.fromkeys(factors))


def _read_bases(source: Source) -> BasisTable:
    table = read_rows(source).reset_index()
    columns = [find_column(table, name) for name in ("variable", "phase", "basis", "count")]
    bases = {}
    for variable, phase, family, count in table[columns].itertuples(index=False):
        if not all(isinstance(each, float) and each.is_integer() for each in (phase, count)):
            raise InputError(f"In the table of bases, {variable!r} needs whole numbers for phase and count.")
        bases[str(variable), int(phase)] = Basis.named(str(family), int(count))
    return bases
