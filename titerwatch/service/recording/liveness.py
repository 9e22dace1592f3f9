"""Whether a unit's process values are live. Its batch signal alone does not make it so."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from titerwatch.connector.opcua.health import TagProblem
from titerwatch.connector.opcua.source import Source
from titerwatch.storage.instants import SECOND, show_span


class Liveness:
    """Watches the units of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        feed = source.feed
        self._process = {name: set(unit.process_tags or unit.tags) for name, unit in feed.units.items()}
        self._is_process = np.array([tag.name in self._process[tag.unit] for tag in feed.tracker.tags])
        self._newest: dict[str, tuple[int, float]] = {}

    def why_stale(self, problems: Mapping[str, Sequence[TagProblem]]) -> list[str]:
        """For each unit. Empty if it is live, or if its source is not, which has its own report."""
        tracker, units = self._source.feed.tracker, self._process
        if self._source.health().state != "live":
            self._newest.clear()
            return [""] * len(units)
        newest = np.zeros(len(units), np.int64)
        np.maximum.at(newest, tracker.unit, tracker.records["time"] * self._is_process)
        return [
            self._why(unit, at, problems.get(unit, ()))
            for unit, at in zip(units, newest.tolist(), strict=True)
        ]

    def _why(self, unit: str, newest: int, problems: Sequence[TagProblem]) -> str:
        source, now = self._source, time.monotonic()
        dead = [each for each in problems if each.state != "clock" and each.tag in self._process[unit]]
        if len(dead) == len(self._process[unit]):
            return f"None of its process tags has a good value ({dead[0].tag}: {dead[0].text})."
        known, since = self._newest.get(unit, (None, now))
        if newest != known:
            self._newest[unit] = newest, (since := now)
        # Old values that keep coming are a backfill or a replay.
        age, settings = (source.feed.bookmark.server_time - newest) / SECOND, source.settings
        if newest and age > settings.stale_after and now - since > settings.alert_after:
            return f"Its newest process value is {show_span(age)} old."
        return ""
