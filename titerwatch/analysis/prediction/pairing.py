"""Match two products' tables column by column, and say what was left out and why."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Exclusion
from titerwatch.analysis.listing import listed
from titerwatch.analysis.prediction.augmentation import Pair
from titerwatch.errors import InputError

MIN_BATCHES = 5
MAX_CELLS = 1_000_000
# Beyond this ratio between the products' SDs, a column is more likely in another unit than merely wider.
_UNIT_RATIO = 30.0


@dataclass(frozen=True)
class Pairing:
    """`variables` names the columns of `pair.x`, and `batches` its target rows."""

    pair: Pair
    variables: tuple[str, ...]
    batches: tuple[str, ...]
    excluded_columns: tuple[Exclusion, ...]
    excluded_batches: tuple[Exclusion, ...]
    warnings: tuple[str, ...]

    def owned_by(self, owner: str) -> list[str]:
        return [name for name, own in zip(self.variables, self.pair.owners, strict=True) if own == owner]


def as_numbers(table: pd.DataFrame) -> Floats:
    """The table as floats: NaN for text, dates and infinities."""
    values = np.full(table.shape, np.nan)
    kinds = np.array([dtype.kind for dtype in table.dtypes], str)
    numeric = np.isin(kinds, list("biuf"))
    values[:, numeric] = table.loc[:, numeric].to_numpy(float, na_value=np.nan)
    for column in np.flatnonzero(kinds == "O"):
        parsed = pd.to_numeric(table.iloc[:, column].astype(object), errors="coerce")
        values[:, column] = parsed.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


class _Product:
    """One table's batches that have an outcome, and its columns that have enough numbers."""

    def __init__(self, table: pd.DataFrame, outcome: str, role: str, least: int) -> None:
        names = [str(name) for name in table.columns]
        if table.columns.has_duplicates:
            twice = table.columns[table.columns.duplicated()][0]
            raise InputError(f"The {role} table has two columns named {twice!r}. Rename one.")
        if outcome not in names:
            raise InputError(f"The {role} table has no column {outcome!r}. It has: {', '.join(names)}.")
        values = as_numbers(table)
        measured = ~np.isnan(values[:, names.index(outcome)])
        if measured.sum() < least:
            raise InputError(
                f"The {role} table has a number for {outcome!r} in {measured.sum()} batches, "
                f"and at least {least} are needed."
            )
        labels = batch_names(table.index)
        self.batches = tuple(labels[measured].tolist())
        self.unmeasured = [
            Exclusion(name, f"no {outcome} in the {role}") for name in labels[~measured].tolist()
        ]
        self.count = len(self.batches)
        self.columns = dict(zip(names, values[measured].T, strict=True))
        self.y = self.columns.pop(outcome)
        self.unusable: dict[str, str] = {}
        filled = table.notna().to_numpy(bool)[measured].sum(axis=0)
        for name, cells, numbers in zip(
            names, filled, (~np.isnan(values[measured])).sum(axis=0), strict=True
        ):
            if 2 * numbers < self.count:
                self.unusable[name] = "not numbers" if 2 * numbers < cells else "mostly empty"
                del self.columns[name]
        self.spread = {name: _spread(column) for name, column in self.columns.items()}

    def table(self, variables: list[str]) -> Floats:
        absent = np.full(self.count, np.nan)
        columns = [self.columns.get(name, absent) for name in variables]
        return np.array(columns).reshape(len(variables), self.count).T


def batch_names(index: pd.Index) -> np.ndarray:
    """The rows' own names, or "row 1", "row 2" and so on where they have none."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return np.array([f"row {row + 1}" for row in index], str)
    return np.array([str(name) for name in index], str)


def _spread(column: Floats) -> float:
    known = column[~np.isnan(column)]
    return float(known.std()) if len(known) and known.min() < known.max() else 0.0


def pair_up(source: pd.DataFrame | None, target: pd.DataFrame, outcome: str) -> Pairing:
    """Columns of the same name are common. Without a source, every column is the target's own."""
    old = (
        _Product(pd.DataFrame({outcome: []}), outcome, "source", 0)
        if source is None
        else _Product(source, outcome, "source", MIN_BATCHES)
    )
    new = _Product(target, outcome, "target", MIN_BATCHES)
    excluded = [
        Exclusion(name, f"{reason} in the {role}")
        for role, product in (("source", old), ("target", new))
        for name, reason in product.unusable.items()
    ]
    owners = {}
    for name in old.columns | new.columns:
        if not (old.spread.get(name) or new.spread.get(name)):
            excluded.append(Exclusion(name, "constant within each product"))
        elif name in old.columns and name in new.columns:
            owners[name] = "common"
        else:
            owners[name] = "source" if name in old.columns else "target"
    if (old.count + new.count) * len(owners) > MAX_CELLS:
        raise InputError(
            f"{old.count + new.count:,} batches of {len(owners):,} variables are more than the {MAX_CELLS:,} "
            "cells that transfer takes. Give a row for each batch, not for each sample, or leave columns out."
        )
    variables = list(owners)
    x = np.ascontiguousarray(np.vstack([old.table(variables), new.table(variables)]))
    return Pairing(
        Pair(x, np.concatenate([old.y, new.y]), old.count, tuple(owners.values())),
        tuple(variables),
        new.batches,
        tuple(excluded),
        (*old.unmeasured, *new.unmeasured),
        () if source is None else tuple(_doubts(old, new, owners, outcome)),
    )


def _doubts(old: _Product, new: _Product, owners: dict[str, str], outcome: str) -> list[str]:
    spreads = {name: (old.spread[name], new.spread[name]) for name in owners if owners[name] == "common"}
    if not spreads:
        return ["The products have no variable in common, so nothing can transfer. Check the column names."]
    spreads[outcome] = (_spread(old.y), _spread(new.y))
    apart = [name for name, both in spreads.items() if 0 < _UNIT_RATIO * min(both) < max(both)]
    if not apart:
        return []
    return [
        f"The spread of {listed(apart, 5)} differs over {_UNIT_RATIO:.0f}-fold between the products. "
        "Check that both use the same unit."
    ]
