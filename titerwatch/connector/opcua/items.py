"""The monitored items of a subscription: made for each tag, and retried when they fail."""

import math
import time
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from asyncua import ua

from titerwatch.config.source import SourceSettings
from titerwatch.connector.opcua.feed import Feed
from titerwatch.connector.opcua.queues import fitting_sampling
from titerwatch.connector.opcua.subscription import publish_sooner
from titerwatch.connector.opcua.tag_state import GONE, SERIES_BITS, GapCause, checksum
from titerwatch.connector.opcua.wire.link import Link, status_name, unless_refused
from titerwatch.errors import InputError
from titerwatch.storage.samples import BAD

_GENERATIONS = (1 << (31 - SERIES_BITS)) - 1
_LONGEST_RETRY = 10.0
_DEEPEST_QUEUE = 100_000


def queue_size(settings: SourceSettings, sample_interval: float) -> int:
    """What `longest_outage` needs. Some servers set all of it aside at once."""
    between_values = settings.sampling or min(sample_interval, 1.0)
    return settings.queue_size or max(
        2, min(math.ceil(settings.longest_outage / between_values), _DEEPEST_QUEUE)
    )


def item_request(
    link: Link, node: ua.NodeId, handle: int, sample_interval: float
) -> ua.MonitoredItemCreateRequest:
    """Asks for no filter, which no server can refuse: each change of value or status is reported."""
    settings = link.settings
    parameters = ua.MonitoringParameters(
        ClientHandle=handle,
        SamplingInterval=(settings.sampling or 0) * 1000,
        QueueSize=queue_size(settings, sample_interval),
        DiscardOldest=True,
    )
    wanted = ua.ReadValueId(node, ua.AttributeIds.Value)
    return ua.MonitoredItemCreateRequest(wanted, ua.MonitoringMode.Reporting, parameters)


async def create_items(
    link: Link, subscription: int, requests: Sequence[ua.MonitoredItemCreateRequest]
) -> list[ua.MonitoredItemCreateResult]:
    async def ask(chunk: list[ua.MonitoredItemCreateRequest]) -> list[ua.MonitoredItemCreateResult]:
        parameters = ua.CreateMonitoredItemsParameters(subscription, ua.TimestampsToReturn.Both, chunk)
        try:
            return (await link.call(ua.CreateMonitoredItemsRequest(Parameters=parameters))).Results
        except ua.uaerrors.BadTooManyMonitoredItems as error:
            return [ua.MonitoredItemCreateResult(ua.StatusCode(ua.UInt32(error.code)))] * len(chunk)

    return await link.in_chunks("monitor", requests, ask)


class Items:
    """`failures` says, by slot, why a tag has no item."""

    def __init__(self, link: Link, feed: Feed) -> None:
        self._link, self._feed, self._tracker = link, feed, feed.tracker
        self.failures: dict[int, str] = {}
        records = self._tracker.records
        self._checksums = np.array([checksum(tag.node_text) for tag in self._tracker.tags], np.uint32)
        # An item whose creation we never saw confirmed is real only if it delivers.
        self._unconfirmed = (records["item"] == 0) & (records["handle"] > 0)
        self._retry_at, self._retry_after = 0.0, 0.5

    async def nodes(
        self, slots: Sequence[int], failures: dict[int, str] | None = None
    ) -> dict[int, ua.NodeId]:
        """The node of each slot whose namespace the server has. The others are noted in `failures`."""
        nodes, known = {}, self._feed.bookmark.namespaces
        for slot in slots:
            number = self._tracker.records["namespace"][slot]
            remembered = known[number - 1] if number else None
            try:
                nodes[slot] = await self._link.locate(self._tracker.tags[slot].node, remembered)
            except InputError as error:
                if failures is not None:
                    failures[slot] = str(error)
        return nodes

    async def tend(self) -> None:
        """Call when the server has nothing queued, so that replacing an item loses little."""
        records = self._tracker.records
        moved = records["node"] != self._checksums
        unborn = self._unconfirmed & records["initial"]
        slots = np.flatnonzero(moved | unborn | records["renew"] | (records["handle"] == 0))
        if not len(slots) and not len(self._tracker.removed):
            self._retry_after = 0.5
        elif time.monotonic() >= self._retry_at:
            switched = np.flatnonzero(moved & (records["node"] > 0))
            self._tracker.open_holes(switched, GapCause.TAG_MOVED, margin=0)
            records["cause"][switched[records["cause"][switched] > 0]] = GapCause.TAG_MOVED
            records["namespace"][moved], records["node"] = 0, self._checksums
            await self._replace(slots.tolist())
            self._retry_at = time.monotonic() + self._retry_after
            self._retry_after = min(2 * self._retry_after, _LONGEST_RETRY)

    async def _replace(self, slots: list[int]) -> None:
        link, feed, records = self._link, self._feed, self._tracker.records
        old = np.concatenate([records["item"][slots], self._tracker.removed["item"]])
        self._tracker.removed = self._tracker.removed[:0]
        await link.survey()
        nodes = await self.nodes(slots, self.failures)
        self._tracker.stop_waiting(slots)
        # The new handles go to disk first: the server may act on the request though we never hear of it.
        generation = records["generation"][slots] % _GENERATIONS + 1
        records["generation"][slots], records["item"][slots] = generation, 0
        records["handle"][slots] = generation.astype(np.int32) << SERIES_BITS | records["series"][slots]
        records["initial"][slots], records["renew"][slots], self._unconfirmed[slots] = True, False, False
        await feed.commit()
        with unless_refused():
            await link.in_chunks("monitor", old[old > 0].tolist(), self._delete)
        # A part at a time: the objects for all of a large plant's items would leave the heap in shreds.
        pending = iter(nodes.items())
        while part := dict(islice(pending, link.limits["monitor"])):
            await self._create(part)
        for slot in self.failures:
            records["handle"][slot] = 0
        await feed.commit()

    async def _create(self, nodes: dict[int, ua.NodeId]) -> None:
        link, feed, records = self._link, self._feed, self._tracker.records
        requests = [
            item_request(link, node, int(records["handle"][slot]), feed.intervals[self._tracker.unit[slot]])
            for slot, node in nodes.items()
        ]
        results = await create_items(link, feed.bookmark.subscription, requests)
        for (slot, node), result in zip(nodes.items(), results, strict=True):
            if result.StatusCode.value & BAD:
                self.failures[slot] = f"the server answered {status_name(result.StatusCode.value)}"
                continue
            self.failures.pop(slot, None)
            records["item"][slot] = result.MonitoredItemId
            records["shallow"][slot] = result.RevisedQueueSize < 2
            self._tracker.queues["size"][slot] = result.RevisedQueueSize
            self._remember_namespace(slot, node)
            records["sampling"][slot] = result.RevisedSamplingInterval / 1000

    async def relieve_queues(self) -> None:
        """Where tags keep overflowing, have the server publish sooner, or else sample those more slowly."""
        feed = self._feed
        if not (crowded := feed.overflows.take_crowded()):
            return
        if granted := await publish_sooner(self._link, feed.bookmark.subscription, feed.publish_interval):
            feed.bookmark.note_timing(granted)
            feed.overflows.start_afresh()
            await feed.commit()
        else:
            await self._slow_down(crowded)

    async def _slow_down(self, crowded: dict[int, int]) -> None:
        link, feed, records = self._link, self._feed, self._tracker.records
        changes = []
        for slot, queue in crowded.items():
            handle, interval = int(records["handle"][slot]), feed.intervals[self._tracker.unit[slot]]
            parameters = item_request(link, ua.NodeId(), handle, interval).RequestedParameters
            parameters.SamplingInterval = 1000 * fitting_sampling(queue, feed.publish_interval)
            changes.append(ua.MonitoredItemModifyRequest(int(records["item"][slot]), parameters))
        # On disk first, for the warning: the server may act on the request though we never hear of it.
        slots, before = list(crowded), records["sampling"].copy()
        handles = {*feed.bookmark.slowed} & {*records["handle"].tolist()}
        feed.bookmark.slowed = sorted(handles | {*records["handle"][slots].tolist()})
        records["sampling"][slots] = [each.RequestedParameters.SamplingInterval / 1000 for each in changes]
        await feed.commit()
        granted: dict[int, float] = {}
        with unless_refused():
            results = zip(slots, await link.in_chunks("monitor", changes, self._modify), strict=True)
            granted = {
                slot: r.RevisedSamplingInterval / 1000 for slot, r in results if r.StatusCode.is_good()
            }
        records["sampling"][slots] = [granted.get(slot, before[slot]) for slot in slots]
        feed.bookmark.slowed = sorted(handles | {*records["handle"][list(granted)].tolist()})
        feed.overflows.leave(crowded.keys() - granted.keys())
        await feed.commit()

    async def _modify(
        self, changes: list[ua.MonitoredItemModifyRequest]
    ) -> list[ua.MonitoredItemModifyResult]:
        subscription = self._feed.bookmark.subscription
        parameters = ua.ModifyMonitoredItemsParameters(subscription, ua.TimestampsToReturn.Both, changes)
        response = await self._link.call(ua.ModifyMonitoredItemsRequest(Parameters=parameters))
        return list(response.Results)

    async def _delete(self, items: list[int]) -> list[ua.StatusCode]:
        parameters = ua.DeleteMonitoredItemsParameters(self._feed.bookmark.subscription, items)
        return (await self._link.call(ua.DeleteMonitoredItemsRequest(Parameters=parameters))).Results

    def _remember_namespace(self, slot: int, node: ua.NodeId) -> None:
        known = self._feed.bookmark.namespaces
        if node.NamespaceIndex < len(self._link.namespaces):
            if (uri := self._link.namespaces[node.NamespaceIndex]) not in known:
                known.append(uri)
            self._tracker.records["namespace"][slot] = known.index(uri) + 1

    def declare_missing(self, suspects: Iterable[int]) -> None:
        """Open a gap for each tag that has no item, no node behind it, or no first value in good time."""
        records = self._tracker.records
        gone = [slot for slot in np.flatnonzero(records["cause"]).tolist() if records["status"][slot] in GONE]
        mute = [slot for slot in suspects if records["initial"][slot]]
        for slot in [*self.failures, *gone, *mute]:
            self._tracker.declare(slot, self._feed.bookmark.server_time)
