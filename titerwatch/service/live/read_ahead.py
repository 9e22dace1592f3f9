"""The fresh samples of many units in one round trip, which costs more than a unit's few values do."""

from collections.abc import Iterable, Sequence
from itertools import islice

from titerwatch.storage.historian.base import Historian
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.samples import Readings

# More would save little, and keep the first unit's alerts waiting.
_AT_ONCE = 25


class ReadAhead:
    """Reads as the historian does. A read that was planned brings the next planned ones with it."""

    def __init__(self, historian: Historian) -> None:
        self._historian = historian
        self._planned: dict[Stretch, None] = {}
        self._fetched: dict[Stretch, dict[str, Readings]] = {}

    def plan(self, stretches: Iterable[Stretch]) -> None:
        """In the order in which they will be read. What was fetched earlier is forgotten."""
        self._planned, self._fetched = dict.fromkeys(stretches), {}

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        if (wanted := Stretch(unit, tuple(tags), start, end)) in self._planned:
            del self._planned[wanted]
            others = list(islice(self._planned, _AT_ONCE - 1))
            for each in others:
                del self._planned[each]
            together = [wanted, *others]
            self._fetched |= zip(together, self._historian.read_many(together), strict=True)
        return self._fetched.pop(wanted) if wanted in self._fetched else self._historian.read(*wanted)

    def last_before(self, unit: str, tags: Sequence[str], time: int) -> dict[str, Readings]:
        return self._historian.last_before(unit, tags, time)
