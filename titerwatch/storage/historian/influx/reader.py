"""InfluxQL reads, in windows and pages."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from titerwatch.errors import HistorianUnavailable
from titerwatch.storage.historian import columns
from titerwatch.storage.historian.columns import EARLIEST, LATEST, Stretch
from titerwatch.storage.historian.influx import names, replies
from titerwatch.storage.historian.influx.client import Client, QueryRefused, Result
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.samples import Readings

T = TypeVar("T")
Span = tuple[int, int]

# InfluxDB 3 Core plans a query over about 72 hours of data at most.
_WINDOW = 2 * DAY_NS
# Bounds the size of one reply.
_PAGE_CELLS = 1_500_000
_DETAIL_PAGE = 100_000
_DETAIL_COLUMNS = ",".join(map(names.identifier, replies.DETAIL_COLUMNS))


class _Page(NamedTuple):
    """At `most` so many rows `since` a time. No `tags` stands for the unit's details."""

    tags: Sequence[str]
    since: int
    most: int


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._widths: dict[str, int] = {}

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        windows = _each_window(partial(self._window, unit, list(dict.fromkeys(tags))), _windows(start, end))
        return _by_tag(tags, chain.from_iterable(windows))

    def read_many(self, stretches: Sequence[Stretch]) -> list[dict[str, Readings]]:
        """The first pages of all are asked for at once, and a short stretch has no others."""
        pages = [self._first_pages(unit, tags, start) for unit, tags, start, _ in stretches]
        asked = [
            statement
            for (unit, tags, _, end), own in zip(stretches, pages, strict=True)
            for statement in _statements(unit, tags, own, end)
        ]
        try:
            results = iter(self._client.query(asked))
        except QueryRefused:
            return [self.read(*each) for each in stretches]
        return [
            _by_tag(tags, self._paged(unit, tags, end, own, list(islice(results, len(own)))))
            for (unit, tags, _, end), own in zip(stretches, pages, strict=True)
        ]

    def details(self, unit: str, span: Span) -> Iterator[tuple[str, Readings]]:
        return chain.from_iterable(_each_window(partial(self._window, unit, []), [span]))

    def _first_pages(self, unit: str, tags: Sequence[str], start: int) -> list[_Page]:
        """Details are written first, so they are read last."""
        width, most = self._widths.get(unit, 8), min(_PAGE_CELLS // (len(tags) + 1) + 1, _DETAIL_PAGE)
        numbers = [_Page(tags[at : at + width], start, most) for at in range(0, len(tags), width)]
        return [*numbers, _Page((), start, _DETAIL_PAGE)]

    def _window(self, unit: str, tags: Sequence[str], span: Span) -> list[tuple[str, Readings]]:
        return self._paged(unit, tags, span[1], self._first_pages(unit, tags, span[0]))

    def _paged(
        self, unit: str, tags: Sequence[str], end: int, pending: list[_Page], answers: Sequence[Result] = ()
    ) -> list[tuple[str, Readings]]:
        """The numbers of `tags`, and then the unit's details, which override them.

        `answers` are those to the `pending` pages, if they were asked for already.
        """
        found: list[tuple[str, Readings]] = []
        details: list[tuple[str, Readings]] = []
        lines = 0
        while pending:
            results = answers or self._client.query(_statements(unit, tags, pending, end))
            asked, pending, answers = pending, [], ()
            for (group, since, most), result in zip(asked, results, strict=True):
                rows = replies.rows_of(result)
                if group:
                    found += replies.numbers(result)
                    lines += len(rows)
                else:
                    details += replies.details(result)
                if rows and (len(rows) >= most or replies.is_cut_short(result)):
                    last = rows[-1][0]
                    pending.append(_Page(group, last + 1 if group else self._resume(since, last), most))
        if lines:
            self._widths[unit] = _width(sum(len(each) for _, each in found), lines, len(tags))
        return found + details

    def _resume(self, since: int, last: int) -> int:
        """A page of details may end among those of one time, so the next begins with that time again."""
        if last == since:
            raise HistorianUnavailable(
                f"{self._client.name} returns fewer rows than the unit has tags. Raise its max-row-limit."
            )
        return last

    def latest(self, unit: str, tags: Sequence[str], spans: Sequence[Span]) -> dict[str, Readings]:
        """The last sample of each tag that has one. `spans` are searched in turn."""
        missing = list(dict.fromkeys(tags))

        def search(span: Span) -> dict[str, Readings]:
            selects = [_select(unit, [tag], span) for tag in missing]
            selects += [_select(unit, (), span, only=[tag]) for tag in missing]
            results = self._client.query([f"{each} ORDER BY time DESC LIMIT 1" for each in selects])
            pairs = zip(results, results[len(missing) :], strict=False)
            candidates = (replies.details(detail) + replies.numbers(number) for number, detail in pairs)
            return dict(max(each, key=lambda found: found[1].time[0]) for each in candidates if each)

        found: dict[str, Readings] = {}
        for newly in _each_window(search, spans, backwards=True):
            found |= newly
            missing = [tag for tag in missing if tag not in found]
            if not missing:
                break
        return found

    def extent(self, unit: str) -> Span | None:
        def outermost(order: str, span: Span) -> list[int]:
            numbers = f"SELECT * FROM {names.identifier(names.samples_of(unit))} WHERE {during(span)}"
            statements = [
                f"{each} ORDER BY time {order} LIMIT 1" for each in (numbers, _select(unit, (), span))
            ]
            return [row[0] for result in self._client.query(statements) for row in replies.rows_of(result)]

        everything = [(EARLIEST, LATEST)]
        firsts = next(filter(None, _each_window(lambda span: outermost("ASC", span), everything)), None)
        lasts = firsts and next(
            filter(None, _each_window(lambda span: outermost("DESC", span), everything, backwards=True)), None
        )
        return (min(firsts), max(lasts)) if firsts and lasts else None

    def events(self, unit: str, kind: str, span: Span) -> list[tuple[int, str]]:
        def ask(part: Span) -> list[list[Any]]:
            conditions = f'{of_unit(unit)} AND "kind" = {names.literal(kind)} AND {during(part)}'
            return replies.rows_of(
                *self._client.query([f'SELECT "text" FROM {names.EVENTS} WHERE {conditions}'])
            )

        return [(time, names.original(text)) for rows in _each_window(ask, [span]) for time, text in rows]

    def tags(self, unit: str) -> list[str]:
        # InfluxDB 3 lists only the last day's tag values unless it is given a time.
        since = " AND time >= 0" if self._client.is_version_3() else ""
        fields, values = self._client.query(
            [
                f"SHOW FIELD KEYS FROM {names.identifier(names.samples_of(unit))}",
                f'SHOW TAG VALUES FROM {names.DETAILS} WITH KEY = "tag" WHERE {of_unit(unit)}{since}',
            ]
        )
        stored = {row[0] for row in replies.rows_of(fields)} | {row[1] for row in replies.rows_of(values)}
        return sorted(map(names.original, stored))


def _by_tag(tags: Sequence[str], found: Iterable[tuple[str, Readings]]) -> dict[str, Readings]:
    layers: dict[str, list[Readings]] = {tag: [] for tag in tags}
    for tag, readings in found:
        if tag in layers:
            layers[tag].append(readings)
    return {tag: columns.overlay(layers.pop(tag)) for tag in list(layers)}


def _statements(unit: str, tags: Sequence[str], pages: Sequence[_Page], end: int) -> list[str]:
    return [f"{_select(unit, page.tags, (page.since, end), only=tags)} LIMIT {page.most}" for page in pages]


def during(span: Span) -> str:
    return f"time >= {span[0]} AND time < {span[1]}"


def of_unit(unit: str) -> str:
    return f'"unit" = {names.literal(unit)}'


def _select(unit: str, tags: Sequence[str], span: Span, only: Sequence[str] = ()) -> str:
    """For the numbers of `tags`, or else for the unit's details; a short list in `only` narrows those."""
    if not tags:
        select = f"SELECT {_DETAIL_COLUMNS} FROM {names.DETAILS} WHERE {of_unit(unit)} AND {during(span)}"
        if not 0 < len(only) <= 4:
            return select
        choices = " OR ".join(f'"tag" = {names.literal(tag)}' for tag in only)
        return f"{select} AND ({choices})"
    fields = ",".join(map(names.identifier, tags))
    return f"SELECT {fields} FROM {names.identifier(names.samples_of(unit))} WHERE {during(span)}"


def _width(values: int, lines: int, tags: int) -> int:
    """How many tags to ask for in one statement.

    Tags that share timestamps come cheapest together. Others fill each other's lines with nulls, and a
    statement costs about as much as 500 of those.
    """
    return min(round(2 * values / lines + math.sqrt(500 * tags / values)), 100) if values else 8


def _windows(start: int, end: int) -> list[Span]:
    """A very long span is mostly empty, so it is left whole until the server refuses it."""
    if end - start > 30 * _WINDOW:
        return [(start, end)]
    return [(at, min(at + _WINDOW, end)) for at in range(start, end, _WINDOW)]


def _each_window(ask: Callable[[Span], T], spans: Sequence[Span], backwards: bool = False) -> Iterator[T]:
    """`ask` for each span in turn, and for both halves of one that is too long for the server."""
    for start, end in spans:
        try:
            answer = ask((start, end))
        except QueryRefused:
            if end - start <= _WINDOW // 8:
                raise
            halves = [(start, (start + end) // 2), ((start + end) // 2, end)]
            yield from _each_window(ask, halves[::-1] if backwards else halves, backwards)
        else:
            yield answer
