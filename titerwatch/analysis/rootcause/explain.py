"""From batches to an explanation: select, group, tell each story, compare the groups, and check."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from titerwatch.analysis.case import Case, Exclusion, numeric_outcomes
from titerwatch.analysis.listing import reasons_listed
from titerwatch.analysis.monitor.forecast import fit_forecast
from titerwatch.analysis.rootcause.comparison import compare
from titerwatch.analysis.rootcause.evidence.target import allowing_for
from titerwatch.analysis.rootcause.explanation import Explanation, Focus
from titerwatch.analysis.rootcause.features.functional import BasisTable
from titerwatch.analysis.rootcause.features.table import describe_cases, find_inputs
from titerwatch.analysis.rootcause.grouping import Grouping, Split, split
from titerwatch.analysis.rootcause.groups.remedy import Remedy, check_remedy
from titerwatch.analysis.rootcause.groups.selection import select
from titerwatch.analysis.rootcause.stories import Story, by_origin, stories_of
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.transitions.results import Expected
from titerwatch.analysis.transitions.significance import judged_together
from titerwatch.errors import InputError


def explain(
    cases: Sequence[Case],
    *,
    outcome: str,
    grouping: Grouping = Grouping(),  # noqa: B008 (frozen)
    declared: DeclaredTags = NOTHING_DECLARED,
    expected: Sequence[Expected] = (),
    focus: str | None = None,
    excluded: Sequence[Exclusion] = (),
    product: str | None = None,
    bases: BasisTable | None = None,
    outcome_unit: str = "",
    keep: Sequence[str] = (),
    unread: Sequence[Exclusion] = (),
) -> Explanation:
    """Find what differed between good and bad batches.

    With a `focus` batch, a history that cannot be split is no error: the result describes that batch and
    says what is lacking. `excluded` and `unread` are batches and columns that the caller has left out.
    `keep` names columns to use although they look like copies of the outcome. `expected` are the
    transitions that the settings state, in place of those that would be learnt.
    """
    selection = select(_with_like_steps(cases), declared, focus, product)
    left_out = {each.name: each for each in (*selection.excluded, *excluded)}
    for case in selection.cases:
        if case.outcome is None and case.name != focus:
            left_out.setdefault(case.name, Exclusion(case.name, f"it has no value of {outcome}"))
    known = [case for case in selection.cases if case.outcome is not None and case.name not in left_out]
    warnings, lacking = list(selection.warnings), ""
    try:
        remedy = check_remedy(selection.cases, {case.name for case in known}, grouping)
        groups = _groups(known, outcome, grouping, remedy)
    except InputError as error:
        reasons = reasons_listed(list(left_out.values()))
        if focus is None:
            raise InputError(f"{error} Left out: {reasons}." if reasons else str(error)) from None
        remedy, groups = None, Split()
        lacking = str(error).removesuffix(" Check the threshold.")
    left_out |= {each.name: each for each in groups.excluded}
    if focus in left_out:
        warnings.append(f"Batch {focus} is described, but is in no group: {left_out[focus].reason}.")

    # Batches still waiting for their outcome show what is usual, when there is nothing better.
    used = tuple(
        case
        for case in selection.cases
        if case.name not in left_out or case.name == focus or (lacking and case.outcome is None)
    )
    inputs = find_inputs(used, outcome, selection.tags, keep)
    excluded_columns = (*inputs.excluded, *selection.excluded_tags, *unread)
    if not (inputs.tags or inputs.measurements or focus):
        raise InputError(
            f"No column is left to compare. Left out: {reasons_listed(excluded_columns) or 'none'}."
        )
    ignore = {each.name for each in excluded_columns}
    ranked = groups.ranked
    good, bad = next(iter(ranked), None), {name for group in ranked[1:] for name in group.batches}

    # The matrices are small: more threads only wait for each other, and could change the last digits.
    with threadpool_limits(1, "blas"):
        described = describe_cases(used, inputs, bases=bases, expected=expected)
        # Each batch is held against the good ones that share its known factors.
        alike = defaultdict(list)
        for case in used:
            alike[tuple(case.context.get(column) for column in grouping.within)].append(case)
        told: dict[str, Story] = {}
        for own in alike.values():
            reference = [case for case in own if good is None or case.name in good.batches]
            wanted = [case for case in own if case.name in bad or case.name == focus]
            told |= stories_of(wanted, reference, declared, ignore, expected)
        stories = [told[case.name] for case in used if case.name in bad]
        ways = by_origin(stories, declared.twin_pairs(list(inputs.tags), inputs.tags))
        # An origin that more than half of the bad batches have leads the findings.
        shared = [way[0].excursions[0] for way in ways if len(ranked) == 2 and len(way) > len(stories) / 2]
        origin = {each.variable: each.start for each in shared}
        comparisons = compare(used, described, groups, grouping.within, declared, origin)
        main, about = next(iter(comparisons), None), None
        if focus is not None:
            case, others = told[focus].case, [each for each in used if each.name != focus]
            forecaster = fit_forecast(
                others if case.outcome is None else (), ignore=ignore, is_good=grouping.is_good
            )
            resembles = main.resembled([each.name for each in used], focus) if main else None
            about = Focus(told[focus], resembles, forecaster.predict_finished(case) if forecaster else None)
    return Explanation(
        outcome=outcome,
        outcome_unit=outcome_unit or _unit_of(used, outcome),
        product=selection.product,
        cases=used,
        declared=declared,
        described=described,
        split=groups,
        lacking=lacking,
        comparisons=comparisons,
        good=good,
        stories=stories,
        ways=ways,
        focus=about,
        remedy=remedy,
        warnings=(*(main.rivals if main else ()), *warnings),
        excluded=tuple(left_out.values()),
        excluded_columns=excluded_columns,
        settings=asdict(grouping),
    )


def _groups(cases: Sequence[Case], outcome: str, grouping: Grouping, remedy: Remedy | None) -> Split:
    """Batches after a change are a group of their own. A graded outcome is split after its allowance."""
    if remedy and not (grouping.thresholds or grouping.labels):
        inside = {*remedy.before.batches, *remedy.after.batches}
        earlier = (case.name for case in cases if case.name not in inside)
        excluded = tuple(Exclusion(name, f"it came before {grouping.since}") for name in earlier)
        return Split((remedy.before, remedy.after), excluded=excluded)
    if remedy:
        groups = split([case for case in cases if case.name not in remedy.after.batches], outcome, grouping)
        return replace(groups, groups=(*groups.groups, remedy.after))
    groups = split(cases, outcome, grouping)
    if not groups.graded:
        return groups
    numbers = numeric_outcomes(cases)
    allowance, counted = allowing_for(cases, numbers, grouping.within, calendar=True)
    if not allowance:
        return groups
    numbers = (numbers - allowance.effect(counted)).astype(np.float32)
    adjusted = [replace(cases[row], outcome=float(numbers[row])) for row in allowance.rows]
    return replace(groups, groups=split(adjusted, f"adjusted {outcome}", grouping).groups, thresholds=())


def _unit_of(cases: Sequence[Case], outcome: str) -> str:
    units = (case.offline.attrs.get("units", {}).get(outcome) for case in cases if case.offline is not None)
    return next(filter(None, units), "")


def _with_like_steps(cases: Sequence[Case]) -> list[Case]:
    divisions = iter(judged_together([case.profile.division for case in cases if case.profile]))
    return [
        replace(case, profile=replace(case.profile, division=next(divisions))) if case.profile else case
        for case in cases
    ]
