"""One subscription: found again or made anew, and read in sequence with nothing acknowledged too soon."""

import math
from contextlib import suppress
from dataclasses import replace

from asyncua import ua

from titerwatch.connector.opcua.feed import Feed
from titerwatch.connector.opcua.queues import QUICKEST_PUBLISHING
from titerwatch.connector.opcua.tag_state import GapCause
from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.link import Link, Ticket, unless_refused
from titerwatch.storage.samples import BAD

_LAST_NUMBER = 2**32 - 1
_MOST_PER_MESSAGE = 10_000
_ALWAYS_ASKED = 20
_LONGEST_BURST = 8
_GONE = (ua.uaerrors.BadNoSubscription, ua.uaerrors.BadSubscriptionIdInvalid)
_PROBE = ua.ReadParameters(
    NodesToRead=[
        ua.ReadValueId(ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_State)), ua.AttributeIds.Value)
    ]
)


class SubscriptionLost(Exception):
    """The server no longer has the subscription."""


class Stalled(Exception):
    """The server answers, but does not publish."""


def steps(earlier: int, later: int) -> int:
    """How far one sequence number is past another. They count from 1 to 2**32 - 1, then from 1 again."""
    distance = (later - earlier) % _LAST_NUMBER
    return distance if distance < _LAST_NUMBER // 2 else distance - _LAST_NUMBER


def _after(number: int, count: int) -> int:
    return (number + count - 1) % _LAST_NUMBER + 1


def _timing(link: Link, interval: float) -> tuple[float, int, int]:
    """The publishing interval in ms, and the counts of it that make the life and the keep-alive."""
    keep_alive = max(1, round(min(1.0, 2 * interval) / interval))
    return (
        interval * 1000,
        max(3 * keep_alive, math.ceil(link.settings.subscription_life / interval)),
        keep_alive,
    )


async def create_subscription(link: Link) -> ua.CreateSubscriptionResult:
    timing = _timing(link, link.settings.publish_interval)
    parameters = ua.CreateSubscriptionParameters(*timing, _MOST_PER_MESSAGE, True, 0)
    return (await link.call(ua.CreateSubscriptionRequest(Parameters=parameters))).Parameters


async def publish_sooner(
    link: Link, subscription: int, interval: float
) -> ua.ModifySubscriptionResult | None:
    """What the server grants, if that is less than the present `interval`."""
    if interval > QUICKEST_PUBLISHING:
        timing = _timing(link, QUICKEST_PUBLISHING)
        parameters = ua.ModifySubscriptionParameters(subscription, *timing, _MOST_PER_MESSAGE, 0)
        with unless_refused():
            granted = (await link.call(ua.ModifySubscriptionRequest(Parameters=parameters))).Parameters
            return granted if 0 < granted.RevisedPublishingInterval / 1000 < interval else None
    return None


class Subscription:
    def __init__(self, link: Link, feed: Feed) -> None:
        self._link, self._feed, self._bookmark = link, feed, feed.bookmark
        self._acknowledge: list[int] = []
        self._resumed = False
        self._longest_burst = _LONGEST_BURST

    async def attach(self, *, resume: bool) -> None:
        """Take up the old subscription, or else make a new one."""
        if not await self.take_up(resume=resume):
            await self.replace(GapCause.SUBSCRIPTION_LOST)

    async def take_up(self, *, resume: bool) -> bool:
        """Resume the old session, or make one and transfer to it. Returns whether it has the subscription."""
        link, bookmark = self._link, self._bookmark
        self._resumed = resume and bool(bookmark.ticket) and await link.resume(Ticket(*bookmark.ticket))
        if not self._resumed:
            await link.create_session()
            # Kept before it is activated, so that a lost reply leaks no session.
            await self._keep_ticket()
            try:
                await link.activate()
            except ua.UaStatusCodeError:
                await link.close_session(delete_subscriptions=False)
                raise
        await self._keep_ticket()
        await link.survey()
        elsewhere = bookmark.url != link.url
        if not bookmark.subscription or (elsewhere and link.started != bookmark.server_started):
            return False
        found = self._resumed or await self._transfer()
        if found and elsewhere:
            # It is the same server, under another address.
            bookmark.url = link.url
            await self._keep_ticket()
        return found

    async def replace(self, cause: GapCause) -> None:
        """Give up the old subscription for a new one, which has no items yet."""
        link, bookmark, tracker = self._link, self._bookmark, self._feed.tracker
        if cause == GapCause.STALLED:
            await self._delete(bookmark.subscription)
        elif bookmark.url and link.started != bookmark.server_started:
            cause = GapCause.SERVER_RESTARTED if link.url == bookmark.url else GapCause.FAILOVER
        if cause == GapCause.FAILOVER and bookmark.subscription and bookmark.url in link.settings.urls:
            self._feed.leave_server()
        self._feed.lose_all(cause)
        tracker.records["handle"], tracker.records["item"], tracker.removed = 0, 0, tracker.removed[:0]
        bookmark.subscription, bookmark.sequence, self._acknowledge = 0, 0, []
        await self._keep_ticket()
        granted = await create_subscription(link)
        bookmark.url, bookmark.server_started, bookmark.subscription = (
            link.url,
            link.started,
            granted.SubscriptionId,
        )
        bookmark.note_timing(granted)
        await self._feed.commit()

    async def receive(self) -> bool:
        """Spool the next messages, and any that went astray before them. Returns whether more are waiting.

        A burst is entered and committed as one, as long as the server shows that it can repeat each message.
        """
        burst: list[decode.Message] = []
        try:
            for _ in range(self._longest_burst):
                published = await self._add_next(burst)
                lost = published and any(status & BAD for status in published.message.status_changes)
                if published and len(published.available) < len(burst) - 1:
                    self._longest_burst = 1
                if not published or not published.more or lost or self._longest_burst == 1:
                    break
        finally:
            self._take(burst)
        if self._feed.waiting:
            await self._feed.commit()
        if published:
            message, spooled = published.message, self._feed.spooled_sequence
            sent = {*published.available, *([] if message.keep_alive else [message.sequence])}
            self._acknowledge = sorted(number for number in sent if steps(number, spooled) >= 0)
        if lost:
            raise SubscriptionLost
        return not published or published.more

    async def _add_next(self, burst: list[decode.Message]) -> decode.Published | None:
        """Returns the server's reply, unless it was another subscription's."""
        published, bookmark = await self._publish(), self._bookmark
        message, self._acknowledge = published.message, []
        if published.subscription != bookmark.subscription:
            # Left over from a request whose reply was lost.
            await self._delete(published.subscription)
            return None
        if burst and not message.keep_alive and steps(burst[-1].sequence, message.sequence) == 1:
            burst.append(message)
            return published
        self._take(burst)
        ahead = steps(bookmark.sequence, message.sequence)
        if ahead < 0:
            # The server has started counting again, so no number says any longer what we have had.
            await self._delete(bookmark.subscription)
            raise SubscriptionLost
        if ahead > 1:
            await self._recover(ahead - 1, published.available)
        if message.keep_alive:
            self._feed.take(message, self._link.skew)
        elif ahead > 0:
            burst.append(message)
        return published

    def _take(self, burst: list[decode.Message]) -> None:
        if burst:
            values = decode.Values.join([each.values for each in burst], decode.VALUE)
            whole = replace(burst[-1], values=values)
            burst.clear()
            self._feed.take(whole, self._link.skew)

    async def salvage(self) -> bool:
        """Whether the server has sent the next message after all, in which case it is spooled."""
        message = await self._republish(_after(self._bookmark.sequence, 1))
        if not message or message.keep_alive:
            return False
        self._feed.take(message, self._link.skew)
        await self._feed.commit()
        return True

    async def _publish(self) -> decode.Published:
        link, bookmark = self._link, self._bookmark
        acknowledgements = [
            ua.SubscriptionAcknowledgement(bookmark.subscription, n) for n in self._acknowledge
        ]
        request = ua.PublishRequest(Parameters=ua.PublishParameters(acknowledgements))
        try:
            return decode.publish_response(
                await link.send(request, link.settings.timeout + bookmark.keep_alive)
            )
        except _GONE:
            # The session may be one that we made, and lost before the subscription was moved to it.
            resumed, self._resumed = self._resumed, False
            if resumed and await self._transfer():
                return await self._publish()
            raise SubscriptionLost from None
        except (TimeoutError, ua.uaerrors.BadTimeout) as error:
            await link.send(ua.ReadRequest(Parameters=_PROBE), link.settings.timeout / 4)
            raise Stalled from error

    async def _recover(self, missing: int, available: tuple[int, ...]) -> None:
        """Ask again for the messages that were sent but never spooled."""
        feed, bookmark, first = self._feed, self._bookmark, self._bookmark.sequence
        # Some servers list nothing as available, so the first few are asked for in any case.
        offsets = {steps(first, number) for number in available} | set(range(1, _ALWAYS_ASKED + 1))
        for offset in sorted(offset for offset in offsets if 0 < offset <= missing):
            number = _after(first, offset)
            if (message := await self._republish(number)) and not message.keep_alive:
                if steps(bookmark.sequence, number) > 1:
                    feed.lose_all(GapCause.MESSAGES_LOST)
                feed.take(message, self._link.skew)
                feed.republished += len(message.values.rows)
        if steps(first, bookmark.sequence) < missing:
            feed.lose_all(GapCause.MESSAGES_LOST)
            bookmark.sequence = _after(first, missing)
        await feed.commit()

    async def _republish(self, number: int) -> decode.Message | None:
        parameters = ua.RepublishParameters(self._bookmark.subscription, number)
        with unless_refused():
            reply = await self._link.send(ua.RepublishRequest(Parameters=parameters))
            # A message that cannot be decoded must not block all later ones.
            with suppress(*decode.MALFORMED):
                return decode.republish_response(reply)
        return None

    async def _transfer(self) -> bool:
        # Another server, or another run of this one, may have given our number to someone else.
        if self._link.started == self._bookmark.server_started:
            parameters = ua.TransferSubscriptionsParameters([self._bookmark.subscription], False)
            with unless_refused():
                response = await self._link.call(ua.TransferSubscriptionsRequest(Parameters=parameters))
                return all(result.StatusCode.is_good() for result in response.Parameters.Results)
        return False

    async def _delete(self, subscription: int) -> None:
        parameters = ua.DeleteSubscriptionsParameters([subscription])
        with unless_refused():
            await self._link.call(ua.DeleteSubscriptionsRequest(Parameters=parameters))

    async def _keep_ticket(self) -> None:
        # The ticket of another server is needed for as long as the subscription is there.
        if self._bookmark.url == self._link.url or not self._bookmark.subscription:
            ticket = self._link.ticket()
            self._bookmark.ticket = [ticket.token, ticket.nonce]
        await self._feed.commit()
