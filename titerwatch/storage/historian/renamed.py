"""A historian in which a renamed unit or tag has its whole history. No stored sample is moved."""

from collections.abc import Callable, Mapping, Sequence

from titerwatch.storage.historian import columns
from titerwatch.storage.historian.base import Historian
from titerwatch.storage.historian.columns import EARLIEST, Stretch
from titerwatch.storage.names import NameHistory
from titerwatch.storage.samples import Readings, Samples


class RenamedHistorian:
    """Reads under each name that a unit or tag has had. See `Historian` for what each method promises."""

    def __init__(self, historian: Historian, names: NameHistory) -> None:
        self._historian, self._names = historian, names

    def _all_names(self, unit: str, tags: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for tag in tags for name in self._names.of_tag(unit, tag)))

    def _joined(
        self, unit: str, tags: Sequence[str], ask: Callable[[str, Sequence[str]], dict[str, Readings]]
    ) -> dict[str, Readings]:
        names = {tag: self._names.of_tag(unit, tag) for tag in tags}
        wanted = self._all_names(unit, tags)
        found = [ask(each, wanted) for each in self._names.of_unit(unit)]
        return {tag: columns.overlay([each[name] for each in found for name in names[tag]]) for tag in tags}

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        return self._joined(unit, tags, lambda name, wanted: self._historian.read(name, wanted, start, end))

    def read_many(self, stretches: Sequence[Stretch]) -> list[dict[str, Readings]]:
        asked = [
            each._replace(unit=name, tags=tuple(self._all_names(each.unit, each.tags)))
            for each in stretches
            for name in self._names.of_unit(each.unit)
        ]
        found = iter(self._historian.read_many(asked))
        return [self._joined(each.unit, each.tags, lambda *_: next(found)) for each in stretches]

    def last_before(
        self, unit: str, tags: Sequence[str], time: int, since: int = EARLIEST
    ) -> dict[str, Readings]:
        found = self._joined(
            unit, tags, lambda name, wanted: self._historian.last_before(name, wanted, time, since)
        )
        return {tag: columns.cut(each, max(len(each) - 1, 0), len(each)) for tag, each in found.items()}

    def extent(self, unit: str) -> tuple[int, int] | None:
        times = [time for name in self._names.of_unit(unit) for time in self._historian.extent(name) or ()]
        return (min(times), max(times)) if times else None

    def tags(self, unit: str) -> list[str]:
        stored = (tag for name in self._names.of_unit(unit) for tag in self._historian.tags(name))
        return sorted({self._names.tag(unit, tag) for tag in stored})

    def events(self, unit: str, kind: str, start: int, end: int) -> list[tuple[int, str]]:
        return [
            each
            for name in self._names.of_unit(unit)
            for each in self._historian.events(name, kind, start, end)
        ]

    def delete(self, unit: str, start: int, end: int) -> None:
        for name in self._names.of_unit(unit):
            self._historian.delete(name, start, end)

    def check(self) -> str:
        return self._historian.check()

    def write(self, samples: Samples) -> Mapping[int, str]:
        return self._historian.write(samples)

    def write_derived(self, samples: Samples) -> None:
        self._historian.write_derived(samples)

    def write_event(self, unit: str, kind: str, time: int, fields: Mapping[str, float | str]) -> None:
        self._historian.write_event(unit, kind, time, fields)

    def keeps(self) -> int | None:
        return self._historian.keeps()

    def needs_maintenance(self) -> bool:
        return self._historian.needs_maintenance()

    def maintain(self) -> None:
        self._historian.maintain()

    def close(self) -> None:
        self._historian.close()
