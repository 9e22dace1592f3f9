"""Running the daemon with its console until a signal stops them."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from titerwatch.config.plant import Plant
from titerwatch.service.runtime.daemon import Daemon, open_daemon
from titerwatch.web.server import serving

log = logging.getLogger("titerwatch")

Companion = Callable[[Daemon, str], Coroutine[Any, Any, None]]


async def _announce(daemon: Daemon, address: str) -> None:
    plant = daemon.site.plant
    tags = sum(len(unit.tags) for unit in plant.units.values())
    log.info(
        "Recording %d tags of %d unit(s) into %s. Console: %s",
        tags,
        len(plant.units),
        plant.data_dir,
        address,
    )
    await asyncio.Event().wait()


async def _run(daemon: Daemon, companion: Companion) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    async with serving(daemon) as address:
        tasks = [
            asyncio.create_task(each) for each in (daemon.run(), companion(daemon, address), stop.wait())
        ]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for task in tasks:
            with suppress(asyncio.CancelledError):
                task.result()


def run_plant(plant: Plant, companion: Companion = _announce) -> None:
    """`companion` runs beside the daemon, and is given the console's address. When it returns, both stop."""
    with open_daemon(plant) as daemon:
        asyncio.run(_run(daemon, companion))
