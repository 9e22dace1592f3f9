"""A span for which values could not be had."""

from dataclasses import dataclass

SAMPLES_LOST = "the historian was changed or emptied"
"""The cause of a gap whose samples had been stored."""


@dataclass(frozen=True)
class Gap:
    """Values between `start` and `end` (UTC nanoseconds) may be missing. No `tag` means all of the unit's.

    One that still goes on ends at `FOREVER`. A later gap with the same unit, tag and start replaces it.
    """

    unit: str
    tag: str | None
    start: int
    end: int
    cause: str
