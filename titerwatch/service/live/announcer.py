"""One batch's events as alerts, each raised once however often the batch is replayed."""

from collections.abc import Sequence

from titerwatch.analysis.batch import DAY
from titerwatch.analysis.listing import listed
from titerwatch.analysis.monitor.events import Incident, Notice
from titerwatch.service.alerts.raising import follow_up, raise_alert
from titerwatch.service.site import Site
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.batches import BatchRecord


class Announcer:
    def __init__(self, site: Site, batch: BatchRecord, step: float) -> None:
        self._site = site
        self._batch = batch
        self._step = step
        # Raised before this replay, and not met again in it. Backfilled data can shift an event a little.
        self._earlier = site.records.alerts.of_batch(batch.id)
        self._ids: dict[Incident, str] = {}
        self._followed: set[object] = set()

    def instant(self, time: float) -> int:
        return self._batch.culture_start + round(time * SECOND)

    def announce(self, events: Sequence[Incident], now: float) -> None:
        for event in events:
            if event not in self._ids:
                self._ids[event] = self._raised_before(event.first) or self._raise(event.first)
            warning = self._ids[event]
            for update in event.updates:
                if update not in self._followed:
                    self._meet_again(update)
                    follow_up(
                        self._site,
                        warning,
                        update.kind,
                        _dated(update),
                        self.instant(update.start),
                        update.tags,
                    )
                    self._followed.add(update)
            if event not in self._followed and (end := event.end(now)) is not None:
                tags = list(dict.fromkeys(tag for each in event.members for tag in each.tags))
                text = f"Day {end / DAY:.2f}. The {event.first.kind} is over: {listed(tags)} back on course"
                follow_up(self._site, warning, "ended", text, self.instant(end), event.first.tags)
                self._followed.add(event)

    def _meet_again(self, notice: Notice) -> Alert | None:
        """The earlier alert that told just this. It cannot then pass for another event that is near it."""
        told = notice.kind, self.instant(notice.start), notice.tags
        for place, alert in enumerate(self._earlier):
            if (alert.kind, alert.time, alert.tags) == told:
                return self._earlier.pop(place)
        return None

    def _raised_before(self, notice: Notice) -> str | None:
        if alert := self._meet_again(notice):
            return alert.follows or alert.id
        slack = max(5 * self._step, notice.known_at - notice.start)
        for alert in self._earlier:
            near = self.instant(notice.start - slack) <= alert.time <= self.instant(notice.known_at + slack)
            same = _family(alert.kind) == _family(notice.kind)
            if near and same and (set(alert.tags) & set(notice.tags) or not notice.tags):
                return alert.follows or alert.id
        return None

    def _raise(self, notice: Notice) -> str:
        time, batch = self.instant(notice.start), self._batch
        return raise_alert(
            self._site,
            notice.kind,
            notice.severity,
            _dated(notice),
            key=[time, *notice.tags],
            time=time,
            unit=batch.unit,
            batch=batch.id,
            tags=notice.tags,
        )


def _dated(notice: Notice) -> str:
    return f"Day {notice.start / DAY:.2f}. {notice.text}"


def _family(kind: str) -> str:
    """A transition is the same one, whatever the verdict on it."""
    return "transition" if kind.endswith("transition") and kind != "missed transition" else kind
