"""What the console's routes share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request, Response
from fastapi.responses import FileResponse

from titerwatch.service.runtime.daemon import Daemon
from titerwatch.service.runtime.jobs import plant_worker
from titerwatch.storage.users import Users

STATIC = Path(__file__).parent / "static"
# Otherwise a browser learns of each module only from the one that imports it, five round trips deep.
_PRELOADS = ", ".join(
    f"</static/{path.relative_to(STATIC).as_posix()}>; rel=modulepreload"
    for path in sorted(STATIC.rglob("*.js"))
    if path.parent.name != "vendor"
)
# A report runs its own inline scripts. In a sandbox they are another site to the console.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'"
)
# Threads for each kind of slow work. A queue in one lane delays no other, and no quick page.
_LANES = {"trends": 2, "worker": 1, "replays": 1, "comparisons": 1, "passwords": 1}
# A worker holds some 300 MB. An open page of a running batch uses its own each quarter of an hour.
_IDLE_SECONDS = 1200


class Json(Response):
    """Takes NumPy arrays, and writes NaN as null."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def refusal(status: int, text: str) -> Json:
    return Json({"error": text}, status)


def shell(status: int = 200) -> Response:
    """Every page is the same shell, which the browser fills from the API."""
    return FileResponse(STATIC / "index.html", status, {"link": _PRELOADS}, "text/html")


class Console:
    """`loop` is the daemon's own event loop. The console runs on another."""

    def __init__(self, daemon: Daemon, users: Users, loop: asyncio.AbstractEventLoop) -> None:
        self.daemon = daemon
        self.site = daemon.site
        self.settings = daemon.site.plant.web
        self.users = users
        self.loop = loop
        self._needs_login = self.settings.exposed
        self._lanes = {name: ThreadPoolExecutor(size, f"console {name}") for name, size in _LANES.items()}
        # A replay reads a whole batch, which must not hold up a lab result or an envelope.
        self._workers = {lane: plant_worker(self.site.plant) for lane in ("worker", "replays")}
        self._prepared: set[str] = set()
        self._end_idle_workers()

    @property
    def needs_login(self) -> bool:
        """Once true, it stays so: removing the last user must not open a running console."""
        self._needs_login = self._needs_login or bool(self.users.all())
        return self._needs_login

    async def in_lane(self, lane: str, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._lanes[lane].submit(work, *arguments))

    async def in_worker(self, job: str, *arguments: Any, lane: str = "worker") -> Any:
        return await self.in_lane(lane, self._workers[lane].call, job, *arguments)

    def prepare(self, job: str) -> None:
        """Have the worker get ready, once, so that a daemon which nobody looks at never starts it."""
        if job not in self._prepared:
            self._prepared.add(job)
            self._lanes["worker"].submit(self._workers["worker"].call, job)

    def _end_idle_workers(self) -> None:
        for worker in self._workers.values():
            worker.end_if_idle(_IDLE_SECONDS)
        if not self._workers["worker"].running:
            self._prepared.clear()
        self._next_look = self.loop.call_later(60, self._end_idle_workers)

    def close(self) -> None:
        self._next_look.cancel()
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers.values():
            worker.close()


async def _console_of(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


Served = Annotated[Console, Depends(_console_of)]
