"""A secure channel and a session. All use of asyncua's private parts is in this module.

asyncua's own subscriptions and reconnection acknowledge values before they are safe, and delete the
subscription that holds the queued ones. So only its handshake and its framing are used here.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.client.client import _first_cert_from_chain
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import nodeid_from_binary, struct_from_binary
from cryptography import x509

from titerwatch.config.source import SourceSettings
from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.endpoints import choose_endpoint, discovery_paths, path_of
from titerwatch.connector.opcua.wire.nodes import NodeName
from titerwatch.connector.opcua.wire.pki import Pki, load_pair
from titerwatch.errors import InputError

# asyncua logs whole requests, log-ins among them, and each failure that we report in our own words.
for _name in ("asyncua.client", "asyncua.common.connection", "asyncua.uaprotocol"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

_MOST_PER_CALL = 1000
_LIMITS = {
    "read": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    "browse": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    "monitor": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
}
_REFUSED_US = ("BadSecurityChecksFailed", "BadCertificateUntrusted", "BadCertificateInvalid")
_REFUSED_USER = ("BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid")
_WRONG_PATH = ("BadTcpEndpointUrlInvalid", "BadSecurityPolicyRejected", *_REFUSED_US)
_LINK_LOST = ("BadSession", "BadSecureChannel", "BadConnection", "BadTcp", "BadServerHalted", "BadShutdown")

# Accounts get locked after a few failed log-ins in a short time.
LOG_IN_PAUSE = 60.0
LINK_ERRORS = (OSError, ua.UaError, InputError)
Item = TypeVar("Item")


@dataclass(frozen=True)
class Ticket:
    """What it takes, beside the log-in, to resume a session on a new channel. Both are in hex."""

    token: str
    nonce: str


def status_name(code: int) -> str:
    return ua.StatusCode(ua.UInt32(code & 0xFFFF_0000)).name


@contextmanager
def unless_refused() -> Iterator[None]:
    """Go on if the server turns a request down, but not if the session or the channel is lost."""
    try:
        yield
    except ua.UaStatusCodeError as error:
        if status_name(error.code).startswith(_LINK_LOST):
            raise


def refuses_log_in(error: BaseException | None) -> bool:
    return isinstance(error, ua.UaStatusCodeError) and status_name(error.code) in _REFUSED_USER


def explain(error: BaseException, url: str, pki: Pki) -> str:
    """A failure to talk to a server, with its remedy."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ua.UaStatusCodeError):
        name = status_name(error.code)
        if name in _REFUSED_US:
            return f"{url} refused our certificate ({name}). On the server, trust {pki.certificate_path}."
        if name in _REFUSED_USER:
            return f"{url} refused the log-in ({name}). Check the user and the password or certificate."
        return f"{url} answered {name}: {ua.StatusCode(error.code).doc}"
    reason = "it does not answer" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
    return f"Cannot reach {url}: {reason}. Check the address, the firewall and that the server runs."


class Link:
    """`open`, then `resume` or `create_session` and `activate`, then `survey`."""

    def __init__(self, url: str, settings: SourceSettings, pki: Pki) -> None:
        self.url = url
        self.settings = settings
        self.server_certificate: x509.Certificate | None = None
        self.namespaces: list[str] = []
        self.started = 0
        self.skew = 0.0
        self.limits = dict.fromkeys(_LIMITS, _MOST_PER_CALL)
        self._pki = pki
        self._renewal: asyncio.Task[None] | None = None
        self._client = Client(url, timeout=settings.timeout)
        self._client.name = self._client.description = "titerwatch"
        self._client.product_uri = self._client.application_uri = "urn:titerwatch"
        self._client.session_timeout = int(settings.session_timeout * 1000)

    @property
    def policy(self) -> str:
        return self._client.security_policy.URI.rpartition("#")[2]

    async def open(self) -> None:
        """Open a channel as secure as the settings ask, to a server that is trusted."""
        client = self._client
        endpoint, policy = choose_endpoint(self.url, self.settings.security, await self._endpoints())
        client._policy_ids = endpoint.UserIdentityTokens or []
        if not self.settings.open_to_all:
            self._require_safe_log_in(endpoint)
            der = _first_cert_from_chain(endpoint.ServerCertificate)
            self.server_certificate = x509.load_der_x509_certificate(der)
            self._pki.require_trusted(self.url, self.server_certificate)
            client.security_policy.peer_certificate = der
        # The host stays as it was given, as servers often name one that only they can look up.
        path = path_of(endpoint.EndpointUrl)
        if self.settings.security == "none" and path != path_of(client.server_url.geturl()):
            await self._start_afresh(path)
            await self._open_channel()
        elif self.settings.security != "none":
            await self._start_afresh(path)
            client.application_uri = self._pki.application_uri()
            client.security_policy = policy(self.server_certificate, *self._pki.own(), endpoint.SecurityMode)
            client.uaclient.set_security(client.security_policy)
            try:
                await self._open_channel()
            except AssertionError as error:
                # This is how asyncua takes a service fault in reply to OpenSecureChannel.
                raise ua.UaStatusCodeError(ua.StatusCodes.BadSecurityChecksFailed) from error
        self._renewal = asyncio.create_task(self._renew())

    async def resume(self, ticket: Ticket) -> bool:
        """Take up an earlier session, if the server still has it."""
        session = self._client.uaclient.session
        session.restore_authentication_token(nodeid_from_binary(Buffer(bytes.fromhex(ticket.token))))
        self._client._server_nonce = bytes.fromhex(ticket.nonce)  # type: ignore[assignment]
        try:
            await self.activate()
        except ua.UaStatusCodeError:
            session.reset_authentication_token()
            return False
        return True

    async def create_session(self) -> None:
        # The log-in policies that were checked stay in force, whatever the server says now.
        checked = self._client._policy_ids
        await self._client.create_session()
        self._client._policy_ids = checked

    async def activate(self) -> None:
        settings, certificate = self.settings, None
        if settings.user_certificate and settings.user_key:
            certificate, self._client.user_private_key = load_pair(
                settings.user_certificate, settings.user_key
            )
        password = settings.password.reveal() if settings.password else None
        await self._client.activate_session(settings.username, password, certificate)

    def ticket(self) -> Ticket:
        token = self._client.uaclient.session.authentication_token
        return Ticket(token.to_binary().hex(), (self._client._server_nonce or b"").hex())

    async def survey(self) -> None:
        """Learn the server's operation limits, start time, clock and namespaces."""

        async def read(number: int) -> Any:
            return (await self.read([ua.NodeId(ua.Int32(number))]))[0].Value.Value

        for kind, number in _LIMITS.items():
            self.limits[kind] = min(self.limits[kind], await read(number) or _MOST_PER_CALL)
        self.started = decode.nanoseconds(await read(ua.ObjectIds.Server_ServerStatus_StartTime))
        self.namespaces = list(await read(ua.ObjectIds.Server_NamespaceArray) or [])
        if now := await read(ua.ObjectIds.Server_ServerStatus_CurrentTime):
            self.skew = now.timestamp() - time.time()

    async def send(self, request: Any, timeout: float | None = None) -> bytes:
        """The reply to a request, undecoded. A refusal is raised."""
        if not (protocol := self._client.uaclient.protocol):
            raise ConnectionError("the connection is closed")
        # Below asyncua's own call, whose layers cost more than the decoding of a thousand values.
        async with asyncio.timeout(timeout := timeout or self.settings.timeout):
            reply = bytes(await protocol._send_request(request, timeout))
        decode.after_header(reply)
        return reply

    async def call(self, request: Any) -> Any:
        kind = getattr(ua, type(request).__name__.replace("Request", "Response"))
        return struct_from_binary(kind, Buffer(await self.send(request)))

    async def in_chunks(
        self, kind: str, items: Sequence[Item], ask: Callable[[list[Item]], Awaitable[Sequence[Any]]]
    ) -> list[Any]:
        """A result for each item, within the server's limit for this kind of call, stated or not."""
        results: list[Any] = []
        while len(results) < len(items):
            chunk = list(items[len(results) : len(results) + self.limits[kind]])
            try:
                answers = await ask(chunk)
            except (ua.uaerrors.BadTooManyOperations, ua.uaerrors.BadResponseTooLarge):
                if len(chunk) == 1:
                    raise
                self.limits[kind] = len(chunk) // 2
                continue
            if len(answers or ()) != len(chunk):
                raise ua.UaError("the server's reply has the wrong number of results")
            results += answers
        return results

    async def read(self, nodes: Sequence[ua.NodeId], attribute: int = ua.AttributeIds.Value) -> list[Any]:
        """A DataValue for each node."""

        async def ask(chunk: list[ua.NodeId]) -> list[Any]:
            wanted = [ua.ReadValueId(node, ua.IntegerId(attribute)) for node in chunk]
            parameters = ua.ReadParameters(0, ua.TimestampsToReturn.Both, wanted)
            return decode.read_response(await self.send(ua.ReadRequest(Parameters=parameters)))

        return await self.in_chunks("read", nodes, ask)

    async def locate(self, name: NodeName, remembered: str | None = None) -> ua.NodeId:
        """The node that a name means on this server."""
        node = name.resolve(self.namespaces, remembered)
        if name.spaces:
            exact = ua.NodeId(ua.String(f"{node.Identifier!s}{name.spaces}"), node.NamespaceIndex)
            if (await self.read([exact], ua.AttributeIds.NodeClass))[0].StatusCode.is_good():
                return exact
        return node

    async def close_session(self, *, delete_subscriptions: bool) -> None:
        with suppress(*LINK_ERRORS):
            await self.send(ua.CloseSessionRequest(DeleteSubscriptions=delete_subscriptions), timeout=2)

    async def close(self) -> None:
        """Drop the channel. The session lives on at the server until it times out."""
        if self._renewal:
            self._renewal.cancel()
        protocol = self._client.uaclient.protocol
        if protocol and (transport := protocol.transport):
            if protocol._connection.is_open():
                with suppress(*LINK_ERRORS):
                    await protocol.close_secure_channel()
            transport.abort()

    async def _endpoints(self) -> list[ua.EndpointDescription]:
        """Ask what the server offers, on an unsecured channel, which some allow only on a path of its own."""
        refusals: list[Exception] = []
        for path in discovery_paths(self.url):
            await self._start_afresh(path)
            try:
                await self._open_channel()
                return await self._client.get_endpoints()
            except (ua.UaStatusCodeError, AssertionError) as error:
                refusals.append(error)
        reason = status_name(refusals[0].code) if isinstance(refusals[0], ua.UaStatusCodeError) else "refused"
        if isinstance(refusals[0], ua.UaStatusCodeError) and reason not in _WRONG_PATH:
            raise refusals[0]
        raise InputError(
            f"{self.url} would not say what it offers ({reason}). Check the path at the "
            "end of the address: give the server's discovery address, as its own settings show it."
        )

    async def _start_afresh(self, path: str) -> None:
        await self.close()
        client = self._client
        client.uaclient = type(client.uaclient)(self.settings.timeout)
        client._server_url = client._server_url._replace(path=path)

    async def _open_channel(self) -> None:
        await self._client.connect_socket()
        # asyncua would wait out its timeout on a connection that was closed as soon as it was accepted.
        if not (protocol := self._client.uaclient.protocol) or protocol.is_closed:
            raise ConnectionError("the connection was closed at once")
        await self._client.send_hello()
        await self._client.open_secure_channel()

    async def _renew(self) -> None:
        try:
            while True:
                # At half its life, as the reply to a waiting request may still come under the old key.
                await asyncio.sleep(self._client.secure_channel_timeout / 2000)
                await self._client.open_secure_channel(renew=True)
                self._client.uaclient.revolve_security_token()
        except (*LINK_ERRORS, AssertionError):
            self._client.disconnect_socket()

    def _require_safe_log_in(self, endpoint: ua.EndpointDescription) -> None:
        policy = self._client.server_policy(ua.UserTokenType.UserName)
        stated = [each for each in self._client._policy_ids if each.PolicyId == policy.PolicyId]
        uri = (stated and stated[0].SecurityPolicyUri) or endpoint.SecurityPolicyUri
        if self.settings.username and self.settings.security != "encrypt" and uri.endswith("#None"):
            raise InputError(f'{self.url} would take the password in clear. Set security = "encrypt".')
        if not endpoint.ServerCertificate:
            raise InputError(f"{self.url} shows no certificate, so it cannot be trusted. Give it one.")
