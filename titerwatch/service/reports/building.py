"""From a report's inputs to its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from titerwatch.analysis.case import Case
from titerwatch.analysis.prediction.products import predict_from_product
from titerwatch.analysis.review.equivalence import Margin, equivalence
from titerwatch.analysis.review.series import series_of
from titerwatch.analysis.rootcause.explain import explain
from titerwatch.analysis.rootcause.grouping import Grouping
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.api.review import by_series
from titerwatch.errors import InputError
from titerwatch.reports import explanation, review_equivalence, transfer
from titerwatch.service.batches.cases import BatchInputs, Profiler, inputs_of
from titerwatch.service.reports.inputs import ReportInputs, measured
from titerwatch.service.site import Site


def build(
    site: Site, inputs: ReportInputs, folder: Path, provenance: Mapping[str, Any], profiler: Profiler
) -> str:
    """Write the report into `folder`, and return its headline."""
    cases = [each.case(site, profiler) for each in inputs.batches]
    if inputs.margins:
        return _equivalence(inputs, cases, folder, provenance)
    labels, numbers = (sum(isinstance(case.outcome, kind) for case in cases) for kind in (str, float))
    # One batch marked "aborted" among the titers must not put the threshold out of use.
    labelled = labels > (0 if inputs.threshold is None else numbers)
    result = explain(
        cases,
        outcome=inputs.outcome,
        grouping=Grouping(
            threshold=None if labelled else inputs.threshold,
            good=inputs.good if labelled else None,
            bad=inputs.bad if labelled else None,
            higher_is_better=inputs.higher_is_better,
            within=inputs.within,
        ),
        declared=declared_by(inputs.batches),
        expected=inputs.expected,
        focus=inputs.focus,
        excluded=inputs.excluded,
    )
    notes = [_transfer_note(site, inputs, cases, folder, profiler)] if inputs.donors else []
    notes += [
        f"No batch has a lot called {column!r}, so it is not allowed for. Check the setting outcome.within."
        for column in inputs.within
        if not any(column in case.context for case in cases)
    ]
    return explanation.write(result, folder, provenance=provenance, notes=notes)["headline"]


def _equivalence(
    inputs: ReportInputs, cases: Sequence[Case], folder: Path, provenance: Mapping[str, Any]
) -> str:
    unit, margins = outcome_unit(inputs.batches, inputs.outcome), dict(inputs.margins)
    series = series_of(cases, inputs.outcome, unit, declared_by(inputs.batches), keep=list(margins))
    stated = {name: Margin.of(name, given) for name, given in by_series(margins, series).items()}
    names = [case.name for case in cases]
    result = equivalence(names, np.isin(names, inputs.reference), series, stated)
    content = review_equivalence.content_of(result, ("group A", "group B"), inputs.excluded)
    return review_equivalence.write(content | {"provenance": provenance}, folder)["headline"]


def outcome_unit(batches: Sequence[BatchInputs], outcome: str) -> str:
    points = (point for batch in batches for point in batch.lab if point.measurement == outcome)
    return next((point.unit for point in points if point.unit), "")


def declared_by(batches: Sequence[BatchInputs]) -> DeclaredTags:
    """What the settings of any of the batches' units say. The last batch, which is the focus, prevails."""
    every = [batch.extract.declared for batch in batches if batch.extract]
    return DeclaredTags(
        ranges={tag: span for each in every for tag, span in each.ranges.items()},
        unlinked=frozenset(tag for each in every for tag in each.unlinked),
        roles={tag: role for each in every for tag, role in each.roles.items()},
        twins=tuple(dict.fromkeys(pair for each in every for pair in each.twins)),
    )


def _transfer_note(
    site: Site, inputs: ReportInputs, cases: Sequence[Case], folder: Path, profiler: Profiler
) -> str:
    """A new product's batch, predicted with an older product's help."""
    donors = [each.case(site, profiler) for each in inputs.donors]
    focus = next(case for case in cases if case.name == inputs.focus)
    lead = f"Learning from product {donors[0].product or '(unnamed)'}"
    try:
        result = predict_from_product(
            donors, cases, focus, inputs.outcome, declared=declared_by(inputs.batches)
        )
    except InputError as error:
        return f"{lead} was not possible. {error}"
    transfer.write(result, folder / "transfer")
    return f"{lead}: {result.summary} The details are in transfer/report.html, beside this report."


def build_transfer(site: Site, source: str, target: str, folder: Path) -> str:
    """Write the transfer study of two of the plant's products into `folder`, and return its headline."""
    known = sorted({batch.product for batch in site.records.batches.all() if batch.product})
    if source == target or not {source, target} <= set(known):
        raise InputError(
            f"Name two different products. The batch records have: {', '.join(known) or 'none'}."
        )
    old, new = ([inputs_of(site, batch) for batch in measured(site, product)] for product in (source, target))
    cases = [[each.case(site) for each in batches] for batches in (old, new)]
    declared = declared_by(old + new)
    result = predict_from_product(
        cases[0], cases[1], None, site.plant.outcome.name, declared=declared, curve=True
    )
    transfer.write(result, folder)
    return result.headline
