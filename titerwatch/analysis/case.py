"""All that is known about one batch, for comparing it with others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.profile import BatchProfile


@dataclass(frozen=True)
class Case:
    """`offline` has a row for each sample, indexed by culture day, and a column for each measurement.

    `offline.attrs["units"]` maps columns to units. `outcome` is a number or a label.
    `context` holds what could be confounded with the outcome, such as the reactor and lots.
    `sources` names all that each calculated tag or lab value is made of.
    """

    name: str
    profile: BatchProfile | None = None
    offline: pd.DataFrame | None = None
    outcome: float | str | None = None
    product: str | None = None
    started: datetime | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def lab(self) -> dict[str, Floats]:
        return lab_samples(self.offline)

    def samples(self, measurement: str) -> Floats:
        """Its days and its values, as `lab_samples` gives them; both empty if the batch has none."""
        return self.lab.get(measurement, np.empty((2, 0)))

    def times_of(self, variable: str) -> Floats:
        """The times, in order, at which a tag or a lab value has a reading."""
        if self.profile and variable in self.profile.tags:
            return self.profile.time[np.isfinite(self.profile.mean[:, self.profile.tags.index(variable)])]
        return self.samples(variable)[0] * DAY


def numeric_outcomes(cases: Sequence[Case]) -> Floats:
    """NaN for a label, and for a batch without an outcome."""
    return np.array([case.outcome if isinstance(case.outcome, float) else np.nan for case in cases])


def lab_samples(offline: pd.DataFrame | None) -> dict[str, Floats]:
    """(2, samples) for each numeric column: the days on which it has a value, rising, and those values."""
    if offline is None:
        return {}
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in offline.dtypes]
    days = offline.index.to_numpy(float)
    order = days.argsort(kind="stable")
    # Without the copy, pandas 3 writes the missing values into a read-only view.
    cells = offline.to_numpy(object, copy=True, na_value=np.nan)
    days, table = days[order], cells[order][:, numeric].astype(float)
    columns = zip(offline.columns[numeric], table.T, strict=True)
    return {str(name): np.array([days, own])[:, np.isfinite(days + own)] for name, own in columns}


@dataclass(frozen=True)
class Exclusion:
    """A batch or tag that was left out."""

    name: str
    reason: str
