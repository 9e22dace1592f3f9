"""The demo: a synthetic plant on a real OPC UA endpoint, played at speed through the real daemon."""

import asyncio
import json
import shutil
import socket
import sys
import time
import webbrowser
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.logging import RichHandler
from rich.progress import Progress

from titerwatch.cli.running import run_plant
from titerwatch.config.plant import load
from titerwatch.errors import InputError
from titerwatch.service.importing.history import import_history
from titerwatch.service.importing.request import ImportRequest
from titerwatch.service.review.campaign import freeze_limits, write_review
from titerwatch.service.runtime.daemon import Daemon
from titerwatch.service.runtime.folder_lock import hold_data_folder
from titerwatch.service.runtime.logs import start_logging
from titerwatch.service.runtime.worker import Worker
from titerwatch.service.site import Site
from titerwatch.simulator.campaign import Campaign, campaign, write_files
from titerwatch.simulator.culture import Run, simulate
from titerwatch.simulator.endpoint import BATCH_TAG, Endpoint, node_of
from titerwatch.simulator.recipe import OFFLINE_UNITS, TAGS, UNITS
from titerwatch.storage.instants import SECOND, to_ns
from titerwatch.storage.records.alerts import LOG
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.lab import LabResult

_MARK = (
    "# Written by `titerwatch demo`, which replaces this file and its data each time. The plant is synthetic."
)
_UNIT = "R1"
_ACTOR = Actor("demo", "synthetic data")
_ROWS_AT_A_TIME = 120
# Rows that the simulator may be ahead of the daemon, so that alerts come as the batch goes.
_LEAD_ROWS = 1500

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


def play_demo(folder: Path, port: int | None, stop: bool, interval: int, influx: str | None) -> None:
    start_logging(
        RichHandler(console=console, show_path=False, show_time=False) if console.is_terminal else None
    )
    _clear(folder)
    start = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(days=12)
    past, run = synthetic_plant(start, interval)
    with closing(
        Worker(partial(Endpoint, {_UNIT: TAGS}, start - timedelta(seconds=interval)), 300)
    ) as endpoint:
        config = folder / "plant.toml"
        config.write_text(
            _settings(endpoint.call("url"), _port(port), interval, influx, past), encoding="utf-8"
        )
        plant = load(config)
        console.print(f"Importing {len(past.runs)} past batches of a synthetic 2,000 L CHO plant ...")
        with Site(plant) as site:
            _import_history(site, past, folder / "history")
            good = [
                each.batch.name for each, group in zip(past.runs, past.groups, strict=True) if group == "high"
            ]
            freeze_limits(site, None, good[0], good[-1], Actor("demo", "the campaign's first batches"))
        run_plant(plant, partial(_show, endpoint, run, stop))


def synthetic_plant(start: datetime, interval: int) -> tuple[Campaign, Run]:
    """The past batches, and the new one that begins at `start`."""
    first = start - 26 * timedelta(days=14)
    past = campaign(1, cause="short feed", interval=interval, high_first=True, start=first)
    return past, simulate(27, name="B027", interval=interval, start=start, cause=past.cause)


def _clear(folder: Path) -> None:
    """Remove an earlier demo, and nothing else."""
    ours = [folder / name for name in ("plant.toml", "data", "history", "review")]
    if any(path.exists() for path in ours):
        if not (ours[0].is_file() and ours[0].read_bytes().startswith(_MARK.encode())):
            raise InputError(f"{folder} holds settings or data that no demo wrote. Choose another --dir.")
        with hold_data_folder(ours[1]):
            pass
        for path in ours[1:]:
            shutil.rmtree(path, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)


def _port(wanted: int | None) -> int:
    if wanted is not None:
        return wanted
    try:
        socket.create_server(("127.0.0.1", 8750)).close()
    except OSError:
        return 0
    return 8750


def _settings(url: str, port: int, interval: int, influx: str | None, past: Campaign) -> str:
    historian = f'[historian]\nurl = {json.dumps(influx)}\ndatabase = "titerwatch_demo_{time.time():.0f}"\n'
    tags = [
        f'"{tag}" = {{ node = "{node_of(_UNIT, tag)}", unit = "{UNITS.get(tag, "")}" }}'
        for tag in (*TAGS, BATCH_TAG)
    ]
    return "\n".join(
        [
            f'{_MARK}\ndata_dir = "data"\n\n[web]\nport = {port}\n',
            *([historian] if influx else []),
            f'[outcome]\nname = "titer"\nthreshold = {past.threshold}\n\n[jobs]\ninterval = "250ms"\n',
            '[[specification]]\nname = "titer"\nlow = 3.0\n',
            f'[sources.simulator]\nurl = "{url}"\nsecurity = "none"\npublish_interval = "100ms"\n',
            f'[units.{_UNIT}]\nsource = "simulator"\nsample_interval = "{interval}s"',
            f'batch = {{ id_tag = "{BATCH_TAG}" }}\n\n[units.{_UNIT}.tags]',
            *tags,
            "",
        ]
    )


def _import_history(site: Site, past: Campaign, folder: Path) -> None:
    """By way of files, which stay for trying `phases` and `explain` on."""
    write_files(past, folder, parquet=True)
    outcomes = folder / "outcomes.csv"
    pd.read_csv(outcomes).drop(columns="group").rename(columns={"titer": "titer [g/L]"}).to_csv(
        outcomes, index=False
    )
    request = ImportRequest(inline=folder / "inline", offline=folder / "offline", outcomes=outcomes)
    import_history(site, request, _ACTOR)


async def _show(endpoint: Worker, run: Run, stop: bool, daemon: Daemon, address: str) -> None:
    console.print(f"Console: {address}")
    if not stop and sys.stdout.isatty():
        await asyncio.to_thread(webbrowser.open, address)
    while not daemon.acquisition.health().flowing:
        await asyncio.sleep(0.1)
    await _play(endpoint, run, daemon)
    records = daemon.site.records
    while not (revisions := records.reports.of(run.batch.name)):
        for alert in records.alerts.of_batch(run.batch.name):
            if alert.kind == "report failed":
                raise InputError(alert.text)
        await asyncio.sleep(0.2)
    while records.alerts.pending(LOG, time.time_ns()):
        await asyncio.sleep(0.1)
    if cause := run.truth.cause:
        print(
            f"The simulator planted, unseen by the analysis: {cause.kind}, in {', '.join(cause.variables)}."
        )
    print(
        f"The report says: {revisions[0].headline}\nReport: {daemon.site.report_path(revisions[0])}",
        flush=True,
    )
    out = daemon.site.plant.data_dir.parent / "review"
    review = await asyncio.to_thread(write_review, daemon.site, None, out)
    print(
        f"The campaign review says: {' '.join(review['summary'][:2])}\nReview: {out / 'report.html'}",
        flush=True,
    )
    if not stop:
        console.print(f"The console stays open at {address}. Press Ctrl-C to stop.")
        await asyncio.Event().wait()


async def _play(endpoint: Worker, run: Run, daemon: Daemon) -> None:
    batch, records = run.batch, daemon.site.records
    start, step = batch.clock.origin, batch.time[1] - batch.time[0]
    assert start is not None
    lab = dict(run.offline.iterrows())
    await asyncio.to_thread(endpoint.call, "show_batch", _UNIT, batch.name, start)
    with Progress(console=console, transient=True) as progress:
        task = progress.add_task(f"Batch {batch.name}", total=len(batch.time))
        for first in range(0, len(batch.time), _ROWS_AT_A_TIME):
            rows = slice(first, first + _ROWS_AT_A_TIME)
            part = replace(batch, time=batch.time[rows], values=batch.values[rows])
            await asyncio.to_thread(endpoint.call, "play", _UNIT, part)
            behind = to_ns(start) + (part.time[0] - _LEAD_ROWS * step) * SECOND
            while records.progress.watermarks().get(_UNIT, 0) < behind:
                await asyncio.sleep(0.05)
            progress.update(
                task, completed=first, description=f"Batch {batch.name}, day {part.time[0] / 86400:.1f}"
            )
            for day in [
                day for day in lab if day * 86400 <= part.time[-1] + step and records.batches.find(batch.name)
            ]:
                values = lab.pop(day).dropna().items()
                results = [
                    LabResult(batch.name, name, value, day, unit=OFFLINE_UNITS[name])
                    for name, value in values
                ]
                records.lab.add(results, _ACTOR)
                console.print(f"Day {day:g}: the lab's results are in.")
    end = start + timedelta(seconds=batch.time[-1] + step)
    await asyncio.to_thread(endpoint.call, "show_batch", _UNIT, "", end)
