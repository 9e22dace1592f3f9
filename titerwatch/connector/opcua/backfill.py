"""Fill holes from the server's history, and turn what is left of them into gaps."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
from asyncua import ua

from titerwatch.connector.opcua.feed import Feed
from titerwatch.connector.opcua.tag_state import CAUSES, GapCause, Hole
from titerwatch.connector.opcua.tracker import spool_rows
from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.link import Link, unless_refused
from titerwatch.storage.gap import Gap
from titerwatch.storage.spool import ROW

_PAGE = 5000
_MOST_EMPTY_PAGES = 20
_MILLISECOND = 1_000_000
_HISTORY_READ = 1 << ua.AccessLevel.HistoryRead
_NOT_VALUES = (ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported, ua.StatusCodes.BadNoData)


async def has_history(link: Link, nodes: Sequence[ua.NodeId]) -> list[bool]:
    levels = await link.read(nodes, ua.AttributeIds.AccessLevel)
    flags = await link.read(nodes, ua.AttributeIds.Historizing)
    return [
        bool((level.Value.Value or 0) & _HISTORY_READ or flag.Value.Value)
        for level, flag in zip(levels, flags, strict=True)
    ]


async def read_history(link: Link, node: ua.NodeId, start: int, end: int) -> AsyncIterator[decode.Values]:
    """The values from `start` to `end` or a little later, in order and each once, as far as there are any."""

    async def ask(
        since: int, point: bytes | None, release: bool = False
    ) -> tuple[decode.Values, bytes | None]:
        span = decode.moment(since), decode.moment(end + _MILLISECOND)
        details = ua.ReadRawModifiedDetails(False, *span, _PAGE, False)
        wanted = [ua.HistoryReadValueId(node, ContinuationPoint=point)]
        parameters = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, release, wanted)
        # Archives are slow. If it is the link that is dead, publishing finds out sooner.
        reply = await link.send(ua.HistoryReadRequest(Parameters=parameters), 6 * link.settings.timeout)
        return decode.history_response(reply)

    # When a continuation point leads nowhere, or there is none, ask afresh from the last value.
    reached, since = start - 1, start - _MILLISECOND
    while reached < end:
        before, point, idle = reached, None, 0
        while True:
            page, point = await ask(since, point)
            time = page.rows["source"]
            new = np.flatnonzero((time > reached) & ~np.isin(page.rows["status"], _NOT_VALUES))
            idle = 0 if len(new) else idle + 1
            if len(new):
                reached = int(time[new].max())
                yield page.take(new[np.argsort(time[new], kind="stable")])
            if not point or idle > (1 if len(time) else _MOST_EMPTY_PAGES):
                break
        if point:
            with suppress(ua.UaStatusCodeError):
                await ask(since, point, release=True)
        if reached == before:
            return
        since = reached


class Backfill:
    """Works off a feed's holes, beside the subscription."""

    def __init__(self, link: Link, feed: Feed) -> None:
        self._link, self._feed, self._tracker = link, feed, feed.tracker
        self._put_off: set[Hole] = set()

    async def run(self, nodes: dict[int, ua.NodeId]) -> None:
        """Settle the holes that there are now, a unit at a time. `nodes` has the node of their slots."""
        tracker = self._tracker
        slots = {hole: int(tracker.slot(hole.series)) for hole in tracker.holes}
        # History is kept by the source's time, so that of a wrong clock cannot be placed.
        fillable = {hole for hole in slots if hole.start < hole.end and hole.cause != GapCause.WRONG_CLOCK}
        wanted = {slots[hole] for hole in fillable} & nodes.keys()
        asked = sorted(slot for slot in wanted if not tracker.stamps.clocks["wrong"][slot])
        kept = dict(zip(asked, await has_history(self._link, [nodes[slot] for slot in asked]), strict=True))
        second_try, self._put_off = self._put_off, set()
        if second_try:
            await asyncio.sleep(self._link.settings.timeout / 2)
        for unit, holes in groupby(
            sorted(slots, key=slots.__getitem__), lambda hole: tracker.unit[slots[hole]]
        ):
            gaps: dict[Hole, list[Gap]] = {}
            for hole in holes:
                spans = [(hole.start, hole.end)]
                if kept.get(slots[hole]) and hole in fillable:
                    spans = await self._fill(hole, nodes[slots[hole]])
                    # An archive may be some seconds behind the live values.
                    if spans[-1][0] < hole.end and hole not in second_try:
                        self._put_off.add(hole)
                        continue
                gaps[hole] = self._gaps(hole, spans)
            found = [gap for each in gaps.values() for gap in each]
            if changeover := [gap for gap in found if gap.cause == CAUSES[GapCause.FAILOVER]]:
                self._feed.note_changeover_gaps(changeover)
            elif not any(hole.declared for hole in gaps):
                found = _merged(found, int((tracker.unit == unit).sum()), self._feed.intervals[unit])
            tracker.gaps += found
            tracker.holes = [hole for hole in tracker.holes if hole not in gaps]
        await self._feed.commit()

    def _gaps(self, hole: Hole, spans: list[tuple[int, int]]) -> list[Gap]:
        spans = [(start, end) for start, end in spans if end - start > 1]
        if hole.declared and not any(start == hole.start for start, _ in spans):
            # An empty gap withdraws the open one.
            spans.insert(0, (hole.start, hole.start))
        tag = self._tracker.tags[self._tracker.slot(hole.series)]
        return [Gap(tag.unit, tag.name, start, end, CAUSES[hole.cause]) for start, end in spans]

    async def _fill(self, hole: Hole, node: ua.NodeId) -> list[tuple[int, int]]:
        """Spool what history has inside the hole, and return the spans that it cannot vouch for."""
        since = hole.anchor if 0 < hole.anchor <= hole.start else hole.start
        spans, reached, last = list[tuple[int, int]](), 0, hole.repeat
        element = self._tracker.tags[self._tracker.slot(hole.series)].element
        with suppress(TimeoutError), unless_refused():
            async for page in read_history(self._link, node, since, hole.end):
                page = page.elements(dict.fromkeys(page.text, element))
                time = page.rows["source"]
                edges = np.r_[reached or time[0], time]
                if not reached:
                    spans.append((hole.start, int(time[0])))
                # A server records nothing while it is down, whatever it has kept from before.
                if 0 < (after := np.searchsorted(edges, self._link.started)) < len(edges):
                    spans.append((int(edges[after - 1]), int(edges[after])))
                reached = int(time[-1])
                inside = spool_rows(page, hole.series, time * ((time > hole.start) & (time < hole.end)))
                if count := len(inside.rows):
                    last = (inside.rows["value"][-1], inside.rows["status"][-1], inside.text.get(count - 1))
                    await self._feed.commit(inside)
                    self._feed.backfilled += count
        if hole.repeat and last != hole.repeat:
            # The tag left its value and came back to it, so the value that closed the hole is news after all.
            value, status, string = hole.repeat
            closing = np.array([(hole.series, status, hole.end, value)], ROW)
            await self._feed.commit(decode.Values(closing, {} if string is None else {0: string}))
        return [(max(start, hole.start), min(end, hole.end)) for start, end in [*spans, (reached, hole.end)]]


def _merged(gaps: list[Gap], tags: int, interval: float) -> list[Gap]:
    """One gap for the whole unit, where each of its tags has much the same one."""
    if not len(gaps) == len({gap.tag for gap in gaps}) == tags or len({gap.cause for gap in gaps}) > 1:
        return gaps
    starts, ends = [gap.start for gap in gaps], [gap.end for gap in gaps]
    if max(max(starts) - min(starts), max(ends) - min(ends)) > interval * 1e9:
        return gaps
    return [Gap(gaps[0].unit, None, min(starts), max(ends), gaps[0].cause)]
