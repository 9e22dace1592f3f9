"""Which batches can be compared: one product, enough data, and long enough."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from statistics import median

import numpy as np
import pandas as pd

from titerwatch.analysis.case import Case, Exclusion
from titerwatch.analysis.listing import listed
from titerwatch.analysis.rootcause.features.timeline import EARLY_END
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.screening import screen
from titerwatch.errors import InputError

ABORTED = 1 / 3


@dataclass(frozen=True)
class ComparedBatches:
    """`cases` are in order of time, and include the focus batch even when it is excluded from the groups."""

    cases: tuple[Case, ...]
    tags: tuple[str, ...]
    product: str | None
    excluded: tuple[Exclusion, ...]
    excluded_tags: tuple[Exclusion, ...]
    warnings: tuple[str, ...]


def select(
    cases: Sequence[Case], declared: DeclaredTags, focus: str | None, product: str | None
) -> ComparedBatches:
    cases = in_order([tidied(case) for case in cases])
    names = Counter(case.name for case in cases)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two batches are called {repeated[0]}. Give each its own name.")
    if focus is not None and focus not in names:
        raise InputError(f"There is no batch called {focus}. The batches are {listed(list(names))}.")
    product = chosen_product(cases, focus, product)
    reasons = {}
    for case in cases:
        if case.product != product:
            own = case.product or "not known"
            reasons[case.name] = (
                f"its product is {own}, and this report is for {product or 'batches without one'}"
            )
        elif case.profile is None and case.offline is None:
            reasons[case.name] = "it has neither inline nor offline data"

    alike = [case for case in cases if case.name not in reasons]
    shares = _lengths(alike)
    for name, share in shares.items():
        if share < ABORTED:
            reasons[name] = f"it ran for only {share:.0%} of the usual time"
    profiles = [
        replace(case.profile, name=case.name) for case in alike if case.profile and case.name not in reasons
    ]
    screening = screen(profiles, declared)
    reasons |= {each.name: each.reason for each in screening.excluded_batches}

    kept = [case for case in cases if case.name not in reasons or case.name == focus]
    warnings = []
    if short := [case.name for case in kept if ABORTED <= shares.get(case.name, 1) < EARLY_END * 0.9]:
        warnings.append(f"Shorter than usual, and used as far as the data go: {listed(short)}.")
    for source, lacking in (
        ("inline", [case.name for case in kept if case.profile is None]),
        ("offline", [case.name for case in kept if case.offline is None]),
    ):
        if 0 < len(lacking) < len(kept):
            warnings.append(f"Used without {source} data, which they lack: {listed(lacking)}.")
    excluded = tuple(Exclusion(case.name, reasons[case.name]) for case in cases if case.name in reasons)
    return ComparedBatches(
        tuple(kept), screening.tags, product, excluded, screening.excluded_tags, tuple(warnings)
    )


def is_dated(cases: Sequence[Case]) -> bool:
    """Exports that give every batch the same start say nothing about the calendar."""
    starts = {case.started for case in cases}
    return None not in starts and len(starts) > len(cases) / 2


def in_order(cases: Sequence[Case]) -> list[Case]:
    """By start where all are dated, and otherwise by name, with B2 before B10."""

    def by_name(case: Case) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), case.name), case.name

    ordered = sorted(cases, key=by_name)
    if is_dated(cases):
        ordered.sort(key=lambda case: case.started.timestamp() if case.started else 0.0)
    return ordered


def tidied(case: Case) -> Case:
    outcome = case.outcome
    if isinstance(outcome, Real):
        outcome = float(outcome) if math.isfinite(outcome) else None
    started = case.started or (case.profile.clock.origin if case.profile else None)
    has_offline = case.offline is not None and pd.notna(case.offline.to_numpy()).any()
    return replace(
        case,
        outcome=None if outcome == "" else outcome,
        started=started,
        offline=case.offline if has_offline else None,
    )


def chosen_product(cases: Sequence[Case], focus: str | None, wanted: str | None) -> str | None:
    counts = Counter(case.product for case in cases)
    if wanted is not None:
        if wanted not in counts:
            known = listed(sorted(filter(None, counts))) or "none"
            raise InputError(f"No batch is of the product {wanted!r}. The products named are: {known}.")
        return wanted
    if focus is not None:
        return next(case.product for case in cases if case.name == focus)
    return max(counts, key=lambda product: (counts[product], product or ""), default=None)


def _lengths(cases: Sequence[Case]) -> dict[str, float]:
    """Each batch's length over the usual one: by its inline data, or else by its last sample."""
    inline = {case.name: case.profile.duration for case in cases if case.profile}
    offline = {
        case.name: float(np.nanmax(case.offline.index[pd.notna(case.offline.to_numpy()).any(axis=1)]))
        for case in cases
        if case.offline is not None
    }
    shares: dict[str, float] = {}
    for lengths in (offline, inline):
        if lengths and (usual := median(lengths.values())) > 0:
            shares |= {name: length / usual for name, length in lengths.items()}
    return shares
