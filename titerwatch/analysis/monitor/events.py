"""One event, one warning: what follows an open warning joins it as an update."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from titerwatch.analysis.listing import listed

_MOST_SENTENCES = 3


@dataclass(eq=False)
class Notice:
    """Something that began at `start`, and that the watch could tell at `known_at`.

    A `sudden` one could be a fault of its own. `end` is filled in at `settled_at`, once that is certain.
    What has no end, such as a missed feed, settles without one.
    """

    kind: str
    start: float
    known_at: float
    tags: tuple[str, ...]
    text: str
    severity: Literal["info", "warning"] = "warning"
    sudden: bool = True
    end: float | None = None
    settled_at: float | None = None


@dataclass(eq=False)
class Incident:
    """What is told as one alert: its `first` notice, and the `updates` that brought news to it."""

    first: Notice
    updates: list[Notice] = field(default_factory=list)
    members: list[Notice] = field(default_factory=list)

    def is_open(self, now: float) -> bool:
        return any(each.settled_at is None or each.settled_at > now for each in self.members)

    def end(self, now: float) -> float | None:
        """When the last of its tags came back. None while it is open, or if its kind has no end."""
        ends = [each.end for each in self.members if each.end is not None]
        return None if self.is_open(now) else max(ends, default=None)


class Incidents:
    """A batch's alerts, in the order in which they were raised. `stale` is in batch time."""

    def __init__(self, stale: float) -> None:
        self.all: list[Incident] = []
        self._stale = stale

    def add(self, notices: Iterable[Notice]) -> None:
        """Takes the notices since the last call. Those of one moment are told together, in their order."""
        ordered = sorted(notices, key=lambda each: (each.known_at, each.severity))
        for (now, severity), group in groupby(ordered, key=lambda each: (each.known_at, each.severity)):
            together = list(group)
            if severity == "info":
                self.all += [Incident(each) for each in together]
                continue
            event = self._continued(together, now)
            if event is None:
                self.all.append(event := Incident(_as_one(together)))
            elif news := [each for each in together if not any(_alike(each, told) for told in event.members)]:
                event.updates.append(_as_one(news))
            event.members += together

    def _continued(self, notices: list[Notice], now: float) -> Incident | None:
        """The open event that has one of their tags, or else the latest, unless they are a new fault."""
        events = [event for event in reversed(self.all) if event.is_open(now)]
        tags = {tag for each in notices for tag in each.tags}
        for event in events:
            if any(tags.intersection(each.tags) for each in event.members):
                return event
        if all("probe" in each.kind for each in notices):  # No upset of the culture breaks an instrument.
            return None
        if not any(each.sudden for each in notices):
            return next(iter(events), None)
        since = min(each.start for each in notices) - self._stale
        return next(
            (e for e in events if any(each.tags and each.known_at > since for each in (e.first, *e.updates))),
            None,
        )


def _alike(one: Notice, other: Notice) -> bool:
    return one.kind == other.kind and set(one.tags) <= set(other.tags)


def _as_one(notices: list[Notice]) -> Notice:
    lead = notices[0]
    tags = tuple(dict.fromkeys(tag for each in notices for tag in each.tags))
    text = "; ".join(dict.fromkeys(each.text for each in notices[:_MOST_SENTENCES]))
    if others := [tag for each in notices[_MOST_SENTENCES:] for tag in each.tags]:
        text += f"; also {listed(others)}"
    return Notice(lead.kind, lead.start, lead.known_at, tags, text)
