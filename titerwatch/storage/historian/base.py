"""The one interface of all historians. Spans include `start` and exclude `end`, in UTC nanoseconds."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from titerwatch.storage.historian.columns import EARLIEST, Stretch
from titerwatch.storage.samples import Readings, Samples


class Historian(Protocol):
    """Usable from several threads and processes at once. Any call may raise `HistorianUnavailable`."""

    def check(self) -> str:
        """Prove that the historian can be reached, and describe it."""

    def write(self, samples: Samples) -> Mapping[int, str]:
        """Store samples durably. A (unit, tag, time) is stored once, however often it is written.

        Returns the rows that can never be stored, with the reason for each. All others are stored.
        """

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        """Each tag's samples in the span; empty readings for a tag that has none."""

    def read_many(self, stretches: Sequence[Stretch]) -> list[dict[str, Readings]]:
        """As `read` of each, in as few round trips as can be. It is meant for short ones."""

    def last_before(
        self, unit: str, tags: Sequence[str], time: int, since: int = EARLIEST
    ) -> dict[str, Readings]:
        """Each tag's latest sample from `since` to before `time`, which is the value that it held then."""

    def extent(self, unit: str) -> tuple[int, int] | None:
        """The times of the unit's first and last samples."""

    def tags(self, unit: str) -> list[str]:
        """Every tag that the unit has samples of."""

    def write_derived(self, samples: Samples) -> None:
        """Store computed series, such as the kNN distance, apart from the raw ones."""

    def write_event(self, unit: str, kind: str, time: int, fields: Mapping[str, float | str]) -> None:
        """Store a transition, a gap or a batch boundary for dashboards."""

    def events(self, unit: str, kind: str, start: int, end: int) -> list[tuple[int, str]]:
        """The time and text of each such event in the span."""

    def keeps(self) -> int | None:
        """The age at which the historian drops samples by itself, if it does."""

    def delete(self, unit: str, start: int, end: int) -> None:
        """Remove the unit's samples in the span."""

    def needs_maintenance(self) -> bool:
        """Whether `maintain` has anything to do."""

    def maintain(self) -> None:
        """Do a bounded amount of housekeeping, such as compaction."""

    def close(self) -> None: ...
