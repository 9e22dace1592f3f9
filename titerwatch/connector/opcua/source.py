"""Keeps one source's values flowing into the spool, through whatever befalls the server or the network."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from titerwatch.config.plant import Plant
from titerwatch.connector.opcua.backfill import Backfill
from titerwatch.connector.opcua.changeover import fetch_left_queue
from titerwatch.connector.opcua.enumerations import state_names
from titerwatch.connector.opcua.feed import Feed, FeedSetup
from titerwatch.connector.opcua.health import SourceHealth
from titerwatch.connector.opcua.items import Items
from titerwatch.connector.opcua.subscription import Stalled, Subscription, SubscriptionLost
from titerwatch.connector.opcua.tag_state import GapCause, Tag
from titerwatch.connector.opcua.watchdog import Watchdog
from titerwatch.connector.opcua.wire.link import (
    LINK_ERRORS,
    LOG_IN_PAUSE,
    Link,
    explain,
    refuses_log_in,
    unless_refused,
)
from titerwatch.connector.opcua.wire.nodes import NodeName, parse_node
from titerwatch.connector.opcua.wire.pki import Pki
from titerwatch.errors import InputError
from titerwatch.storage.spool import Spool

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0
# Suspicion of a subscription grows by 1 with each connection that brings no message, and by this much more
# when publishing times out while reads work. At twice this much, the subscription is replaced.
_STALL = 3
_SAVE_EVERY = 30.0
_BUSY_FOR = 60.0


def source_nodes(plant: Plant, source: str) -> dict[tuple[str, str], NodeName]:
    """The node of each (unit, tag) that the source serves."""
    nodes = {}
    for name, unit in plant.units.items():
        for tag, settings in unit.tags.items() if unit.source == source else ():
            try:
                nodes[name, tag] = parse_node(settings.node)
            except InputError as error:
                raise InputError(f"units.{name}.tags.{tag}: {error}.") from None
    return nodes


class Source:
    """`on_spooled` gets each unit's plant time before which everything is in the spool.

    `on_state_names` gets a unit, a tag of its batch signal and the names of that tag's numbers, in a thread.
    """

    def __init__(
        self,
        plant: Plant,
        name: str,
        spool: Spool,
        pki: Pki,
        writer: Executor,
        on_spooled: Callable[[dict[str, int]], None],
        on_state_names: Callable[[str, str, dict[int, str]], None],
    ) -> None:
        self.name, self.settings, self._pki, self._writer = name, plant.sources[name], pki, writer
        if self.settings.password:
            self.settings.password.reveal()
        units = {unit: settings for unit, settings in plant.units.items() if settings.source == name}
        nodes = source_nodes(plant, name)
        series = spool.register(nodes)
        tags = [
            Tag(
                unit,
                tag,
                series[unit, tag],
                units[unit].tags[tag].address,
                node,
                units[unit].tags[tag].element,
                tag in units[unit].batch.tags,
            )
            for (unit, tag), node in nodes.items()
        ]
        self._signal_slots = [slot for slot, tag in enumerate(tags) if tag.name in units[tag.unit].state_tags]
        self._on_state_names = on_state_names
        self._load = partial(Feed, FeedSetup(name, self.settings, units, tags, spool, writer, on_spooled))
        self.feed = self._load()
        self.link: Link | None = None
        self.error: BaseException | None = None
        self.items: Items | None = None
        self._health = SourceHealth(name, self.settings.url, "connecting")
        self._heard_at = time.monotonic()
        self._watchdog = Watchdog(self.settings.timeout)
        self._logged: dict[str, str] = {}
        self._suspicion = self._failed_attachments = 0

    async def run(self) -> None:
        """Until cancelled. The session is left on the server, to queue values for the next start.

        Some servers refuse to transfer the subscription of a session that was closed.
        """
        pause = _FIRST_PAUSE
        self.feed.announce()
        while True:
            began = time.monotonic()
            # The server that has our subscription may hold values, so it goes first, and gets some time.
            for url in sorted(self.settings.urls, key=lambda url: url != self.feed.bookmark.url):
                try:
                    await self._connect_and_read(url)
                except Exception as error:
                    self._note_failure(error, url)
                if self._heard_at > began or time.monotonic() - self._heard_at < self.settings.timeout:
                    break
            if self._heard_at > began + self.settings.publish_interval:
                pause = _FIRST_PAUSE
            locking_out = refuses_log_in(self.error) and self._failed_attachments > 1
            await asyncio.sleep(LOG_IN_PAUSE if locking_out else pause * random.uniform(0.7, 1))
            pause = min(1.5 * pause, _LONGEST_PAUSE)

    def health(self) -> SourceHealth:
        feed, health = self.feed, self._health
        if feed.blocked:
            health = replace(health, state="blocked", text=f"The spool cannot be written: {feed.blocked}.")
        return replace(
            health,
            silent_for=time.monotonic() - self._heard_at,
            clock_skew=self.link.skew if self.link else None,
            received=feed.received,
            republished=feed.republished,
            backfilled=feed.backfilled,
        )

    async def _connect_and_read(self, url: str) -> None:
        link = Link(url, self.settings, self._pki)
        fetching: list[asyncio.Task[None]] = []
        try:
            await link.open()
            old, feed = self.feed, await asyncio.get_running_loop().run_in_executor(self._writer, self._load)
            feed.received, feed.republished, feed.backfilled = old.received, old.republished, old.backfilled
            feed.tracker.heard = old.tracker.heard
            feed.tracker.stamps.blamed = old.tracker.stamps.blamed
            self.feed, subscription = feed, Subscription(link, feed)
            # A server may drop the channel, and not just refuse, when it does not know the old session.
            self._failed_attachments += 1
            await subscription.attach(resume=self._failed_attachments % 4 != 0)
            self._failed_attachments = 0
            self.link = link
            self._health = replace(self._health, url=url, state="recovering")
            if self.settings.standby:
                fetching = [asyncio.create_task(self._fetch_left_queues(feed))]
            stalled = self._suspicion >= 2 * _STALL and not await subscription.salvage()
            cause = GapCause.STALLED if stalled else GapCause.NONE
            self._suspicion = 1 if stalled else self._suspicion + 1
            while True:
                if cause:
                    await subscription.replace(cause)
                try:
                    await self._read(link, subscription)
                except SubscriptionLost:
                    log.warning("Source %s: the server dropped the subscription.", self.name)
                    cause = GapCause.SUBSCRIPTION_LOST
                    await asyncio.sleep(_FIRST_PAUSE)
        finally:
            for task in fetching:
                task.cancel()
            await asyncio.gather(*fetching, return_exceptions=True)
            await link.close()

    async def _read(self, link: Link, subscription: Subscription) -> None:
        feed = self.feed
        items = self.items = Items(link, feed)
        backfill = Backfill(link, feed)
        filling: asyncio.Task[None] | None = None
        if not feed.tracker.records["handle"].any():
            await items.tend()
        named = await self._read_state_names(link, items, [])
        tended_at, calm = time.monotonic(), 0
        try:
            while True:
                more = await subscription.receive()
                self._note_message()
                # A server may say that it has no more when it has only emptied one of its queues.
                calm += not more
                if more and time.monotonic() - tended_at < _BUSY_FOR:
                    continue
                if calm > 1:
                    await self._watchdog.run_if_due(link, feed, items)
                    await items.tend()
                    await items.relieve_queues()
                    named = await self._read_state_names(link, items, named)
                tended_at = time.monotonic()
                items.declare_missing(self._watchdog.suspects)
                if feed.tracker.gaps or tended_at - feed.saved_at > _SAVE_EVERY:
                    await feed.commit()
                if filling and filling.done():
                    filling.result()
                    filling = None
                if feed.tracker.holes and not filling:
                    slots = {int(feed.tracker.slot(hole.series)) for hole in feed.tracker.holes}
                    filling = asyncio.create_task(backfill.run(await items.nodes(sorted(slots))))
                if more:
                    feed.announce()
                else:
                    feed.caught_up()
        except SubscriptionLost:
            # The feed stays in use, so the backfill must not be cut off between two of its steps.
            if filling:
                await filling
            raise
        finally:
            if filling:
                filling.cancel()
                await asyncio.gather(filling, return_exceptions=True)

    async def _fetch_left_queues(self, feed: Feed) -> None:
        for url in sorted(self.settings.urls, key=lambda url: url != feed.bookmark.url):
            try:
                await fetch_left_queue(feed, url, self._pki)
            except Exception:
                log.exception("Source %s: cannot fetch what %s had queued.", self.name, url)

    async def _read_state_names(self, link: Link, items: Items, named: list[int]) -> list[int]:
        """Returns the batch signal's items. Their names are read if they are other than the `named` ones."""
        records = self.feed.tracker.records
        if (present := records["item"][self._signal_slots].tolist()) != named:
            nodes = await items.nodes([slot for slot in self._signal_slots if records["item"][slot]])
            with unless_refused():
                for slot, names in zip(nodes, await state_names(link, list(nodes.values())), strict=True):
                    tag = self.feed.tracker.tags[slot]
                    await asyncio.to_thread(self._on_state_names, tag.unit, tag.name, names)
        return [*present]

    def _note_message(self) -> None:
        self._heard_at, self._suspicion, self.error = time.monotonic(), 0, None
        if self._health.state != "live":
            log.info("Source %s: reading from %s.", self.name, self._health.url)
            self._health, self._logged = replace(self._health, state="live", text=""), {}

    def _note_failure(self, error: Exception, url: str) -> None:
        stalled = isinstance(error, Stalled)
        self._suspicion += _STALL * stalled
        text = f"{url} has stopped publishing." if stalled else explain(error, url, self._pki)
        if text != self._logged.get(url):
            self._logged[url] = text
            unforeseen = not stalled and not isinstance(error, LINK_ERRORS)
            log.warning("Source %s: %s Trying again.", self.name, text, exc_info=unforeseen)
        reconnects = self._health.reconnects + (self._health.state == "live")
        self.error = error
        self._health = replace(self._health, url=url, state="down", text=text, reconnects=reconnects)
