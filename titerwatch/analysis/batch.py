"""One batch's inline data, as every analysis takes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.recipe_steps import RecipeStep

Floats = NDArray[np.float64]

HOUR = 3600.0
DAY = 86400.0


@dataclass(frozen=True)
class Clock:
    """Turns time since the batch's start back into the times that the user knows.

    Dated input has an `origin`, with or without a zone. Other input has the number `first` in its first
    row, in a unit of `unit_seconds` seconds. That is None for sample numbers and for an unknown unit;
    batch time then counts in the file's own unit instead of seconds.
    """

    origin: datetime | None = None
    first: float = 0.0
    unit_seconds: float | None = 1.0
    column: str = field(default="time", compare=False)  # the time column's name in the user's table

    @property
    def in_seconds(self) -> bool:
        return self.unit_seconds is not None

    def seconds(self, step: float) -> float:
        """The seconds between rows that are `step` apart. Where the unit is unknown, a row is a minute."""
        return step if self.in_seconds else 60.0

    def label(self, time: float) -> str | float:
        """ISO 8601 for dated input, otherwise a number in the file's own unit."""
        if self.origin is None:
            return round(float(self.first + time / (self.unit_seconds or 1.0)), 9)
        elapsed = timedelta(seconds=float(time))
        if self.origin.tzinfo is None:
            return (self.origin + elapsed).isoformat()
        return (self.origin.astimezone(UTC) + elapsed).astimezone(self.origin.tzinfo).isoformat()


@dataclass(frozen=True)
class Batch:
    """`values[i, j]` is tag `j` at `time[i]` after the start, and NaN where it is missing.

    Time rises strictly. It may be uneven, and may have holes where rows are absent.
    """

    name: str
    time: Floats
    values: Floats
    tags: tuple[str, ...]
    units: Mapping[str, str] = field(default_factory=dict)
    clock: Clock = Clock()
    steps: tuple[RecipeStep, ...] = ()
