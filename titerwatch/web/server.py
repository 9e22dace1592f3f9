"""Serving the console beside the daemon."""

import asyncio
import socket
import ssl
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, closing
from email.utils import formatdate

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from titerwatch.config.web import WebSettings
from titerwatch.errors import InputError
from titerwatch.service.runtime.daemon import Daemon
from titerwatch.storage.users import Users
from titerwatch.web.app import make_app
from titerwatch.web.console import Console

MOST_CONNECTIONS = 300
_FIRST_REQUEST_SECONDS = 20


class _Connection(H11Protocol):
    """Uvicorn keeps any number of silent connections for ever, on file handles that acquisition needs."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MOST_CONNECTIONS:
            transport.abort()
        else:
            self.loop.call_later(_FIRST_REQUEST_SECONDS, self._close_if_silent)

    def data_received(self, data: bytes) -> None:
        self.server_state.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        super().data_received(data)

    def _close_if_silent(self) -> None:
        if not self.cycle:
            self.transport.abort()


class _Server(uvicorn.Server):
    """Sleeps until it is `stopped`. Uvicorn's own wakes ten times a second to look, and to note the date."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopped: Future[None] = Future()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.stopped)


def _tls(settings: WebSettings) -> ssl.SSLContext | None:
    if settings.certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.certificate, settings.key, password="")
    except OSError as error:
        raise InputError(
            f"Cannot use web.certificate {settings.certificate} with web.key {settings.key}: "
            f"{error.strerror}. They must be PEM files that belong together, and the key needs no password."
        ) from error
    return context


def _listen(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Change web.port or web.host."
        ) from error
    # Otherwise each answer's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(settings: WebSettings, port: int) -> str:
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    scheme = "https" if settings.certificate else "http"
    return settings.proxy or f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


@asynccontextmanager
async def serving(daemon: Daemon) -> AsyncIterator[str]:
    """Serve while the block runs, on a thread and an event loop apart from acquisition's.

    Yields the console's address.
    """
    plant, settings = daemon.site.plant, daemon.site.plant.web
    with ExitStack() as stack:
        users = stack.enter_context(closing(Users(plant.data_dir)))
        if settings.exposed and not users.all():
            raise InputError(
                "With these [web] settings other machines can reach the console, so it needs log-in. "
                "Add a user first: `titerwatch user add NAME --role operator`."
            )
        console = stack.enter_context(closing(Console(daemon, users, asyncio.get_running_loop())))
        config = uvicorn.Config(
            make_app(console),
            log_config=None,
            access_log=False,
            server_header=False,
            http=_Connection,
            ws="none",
            lifespan="off",
            proxy_headers=settings.proxy is not None,
            forwarded_allow_ips=[*map(str, settings.proxy_from), "127.0.0.1", "::1"],
            timeout_graceful_shutdown=2,
        )
        config.load()
        config.ssl = _tls(settings)
        listener = stack.enter_context(_listen(settings))
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
        address = _address(settings, listener.getsockname()[1])
        thread.start()
        try:
            yield address
        finally:
            console.close()
            server.stopped.set_result(None)
            await asyncio.to_thread(thread.join)
