"""The InfluxDB historian."""

import logging
import time as clock
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from titerwatch.config.historian import HistorianSettings
from titerwatch.errors import HistorianUnavailable
from titerwatch.storage.historian import columns
from titerwatch.storage.historian.columns import EARLIEST, NO_READINGS, Rows, Stretch
from titerwatch.storage.historian.influx import names, replies
from titerwatch.storage.historian.influx.client import (
    NO_LINES,
    Busy,
    Client,
    Forbidden,
    QueryRefused,
    Refusal,
)
from titerwatch.storage.historian.influx.lines import Lines, Spelling, event_line
from titerwatch.storage.historian.influx.reader import Reader, Span, during, of_unit
from titerwatch.storage.instants import DAY_NS, HOUR_NS
from titerwatch.storage.samples import Readings, Samples

log = logging.getLogger(__name__)

_BODY_VALUES = 100_000
# InfluxDB 3 takes 10 MB and 1.x takes 25 MB. A lower limit, as a proxy may have, is learnt from its reply.
_BODY_BYTES = 8_000_000
# A large write waits this long, step by step, for a server that is catching up.
_PAUSES = (1, 2, 4, 8, 15, 30)
# A unit's samples are seldom further out of order than this.
_LATENESS = 10 * 10**9


class InfluxHistorian:
    """See `Historian` for what each method promises."""

    def __init__(self, settings: HistorianSettings) -> None:
        self._settings = settings
        self._client = Client(settings)
        self._reader = Reader(self._client)
        self._body_bytes = _BODY_BYTES
        self._spelling = Spelling((), names.samples_of)
        # For each unit, a span in which no sample has details.
        self._plain: dict[str, Span] = {}

    def check(self) -> str:
        """A write without lines tries the database and the right to write, and stores nothing."""
        self._client.query([f"SHOW FIELD KEYS FROM {names.EVENTS}"])
        self._client.write(NO_LINES)
        return (
            f"InfluxDB {self._client.version} at {self._settings.url}, database {self._settings.database!r}"
        )

    def write(self, samples: Samples) -> Mapping[int, str]:
        rows, rejected = columns.storable(samples.time)
        if len(rows):
            if (spelling := self._spelling).series is not samples.series:
                spelling = self._spelling = Spelling(samples.series, names.samples_of)
            lines = Lines(samples, rows, spelling)
            self._supersede_details(lines)
            rejected |= self._send_all(lines, lines.rows)
        return rejected

    def write_derived(self, samples: Samples) -> None:
        rows, _ = columns.storable(samples.time)
        if len(rows):
            lines = Lines(samples, rows, Spelling(samples.series, names.derived_of))
            lines.detailed[:] = False
            self._send_all(lines, lines.rows[lines.numeric[lines.rows]])

    def _supersede_details(self, lines: Lines) -> None:
        """Give details to each plain sample that replaces one with details, or the old ones would win.

        Each look at the stored details reaches some hours ahead, so a live write seldom needs one.
        """
        time = lines.samples.time[lines.rows]
        for place, first, stop in columns.runs(lines.unit[lines.rows]):
            unit = lines.spelling.units[place]
            start, end = self._plain.get(unit, (0, 0))
            if not start <= time[first] <= time[stop - 1] < end:
                for _, since, until in columns.runs(time[first:stop] // DAY_NS):
                    span = self._mark_replacements(lines, unit, lines.rows[first + since : first + until])
                self._plain[unit] = span
        rows = lines.rows[lines.detailed[lines.rows]]
        for place, _, stop in columns.runs(lines.unit[rows]):
            start, end = self._plain[unit := lines.spelling.units[place]]
            self._plain[unit] = max(start, int(lines.samples.time[rows[stop - 1]]) + 1), end

    def _mark_replacements(self, lines: Lines, unit: str, rows: Rows) -> Span:
        """Returns a span that is free of stored details."""
        time, series = lines.samples.time[rows], lines.series[rows]
        start, end = int(time[0]) - _LATENESS, int(time[-1]) + 12 * HOUR_NS
        for tag, stored in self._reader.details(unit, (start, end)):
            own = np.flatnonzero(series == lines.spelling.tags[unit].get(tag, -1))
            lines.detailed[rows[own[np.isin(time[own], stored.time)]]] = True
            start = max(start, int(stored.time[-1]) + 1)
        return start, end

    def _send_all(self, lines: Lines, rows: Rows) -> dict[int, str]:
        pauses = _PAUSES if len(rows) > _BODY_VALUES else ()
        rejected: dict[int, str] = {}
        for at in range(0, len(rows), _BODY_VALUES):
            rejected |= self._send(lines, rows[at : at + _BODY_VALUES], pauses)
        return rejected

    def _send(self, lines: Lines, rows: Rows, pauses: Sequence[float]) -> dict[int, str]:
        """Store the rows, halving a refused body until the rows at fault stand alone."""
        body, count = lines.encode(rows)
        if len(body) > self._body_bytes and len(rows) > 1:
            halves = np.array_split(rows, 2)
        else:
            refusal = self._post(body, pauses)
            if refusal is None:
                return {}
            if refusal.too_large and len(rows) == 1 and len(body) < 4096:
                raise HistorianUnavailable(f"{refusal.reason} ({len(body)} bytes). Raise its body limit.")
            if refusal.too_large and len(rows) > 1:
                self._body_bytes = max(len(body) // 2, 4096)
            series = lines.series[rows]
            one_series = series.min() == series.max()
            # A line is dropped whole, so a count settles it only if the cause is common to its fields.
            if len(rows) == 1 or (refusal.dropped == count and (refusal.expired or one_series)):
                return dict.fromkeys(rows.tolist(), refusal.reason)
            if one_series or refusal.expired or refusal.too_large:
                halves = np.array_split(rows, 2)
            else:
                lower = series <= (int(series.min()) + int(series.max())) // 2
                halves = [rows[lower], rows[~lower]]
        return self._send(lines, halves[0], pauses) | self._send(lines, halves[1], pauses)

    def _post(self, body: bytes, pauses: Sequence[float]) -> Refusal | None:
        for pause in pauses:
            try:
                return self._client.write(body)
            except Busy:
                clock.sleep(pause)
        return self._client.write(body)

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        return self._reader.read(unit, tags, *columns.clamp(start, end))

    def read_many(self, stretches: Sequence[Stretch]) -> list[dict[str, Readings]]:
        return self._reader.read_many(
            [Stretch(unit, tags, *columns.clamp(*span)) for unit, tags, *span in stretches]
        )

    def last_before(
        self, unit: str, tags: Sequence[str], time: int, since: int = EARLIEST
    ) -> dict[str, Readings]:
        recent, end = columns.clamp(max(int(time) - DAY_NS, since), time)
        spans = [(recent, end), (max(since, EARLIEST), recent)]
        found = self._reader.latest(unit, tags, [(start, end) for start, end in spans if start < end])
        return {tag: found.get(tag, NO_READINGS) for tag in tags}

    def extent(self, unit: str) -> tuple[int, int] | None:
        return self._reader.extent(unit)

    def tags(self, unit: str) -> list[str]:
        return self._reader.tags(unit)

    def write_event(self, unit: str, kind: str, time: int, fields: Mapping[str, float | str]) -> None:
        if refusal := self._client.write(event_line(unit, kind, int(time), fields)):
            log.warning("The %s event of %s is not in InfluxDB: %s", kind, unit, refusal.reason)

    def events(self, unit: str, kind: str, start: int, end: int) -> list[tuple[int, str]]:
        return self._reader.events(unit, kind, columns.clamp(start, end))

    def keeps(self) -> int | None:
        """By the default retention policy. An account that may not see it is told nothing."""
        with suppress(QueryRefused, Forbidden):
            (result,) = self._client.query([f"SHOW RETENTION POLICIES ON {self._client.database}"])
            return replies.retention(result)
        return None

    def delete(self, unit: str, start: int, end: int) -> None:
        span = columns.clamp(start, end)
        if span[0] < span[1]:
            measurements = names.samples_of(unit), names.derived_of(unit)
            self._client.query(
                [
                    *(f"DELETE FROM {names.identifier(each)} WHERE {during(span)}" for each in measurements),
                    f"DELETE FROM {names.DETAILS} WHERE {of_unit(unit)} AND {during(span)}",
                ]
            )

    def needs_maintenance(self) -> bool:
        return False

    def maintain(self) -> None:
        """InfluxDB compacts by itself."""

    def close(self) -> None:
        self._client.close()
