"""The daemon: acquisition, and the schedule of jobs around it."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from titerwatch.config.plant import Plant
from titerwatch.connector.opcua.health import Problem
from titerwatch.errors import HistorianUnavailable, InputError
from titerwatch.service.alerts.delivery import Courier, log_alerts
from titerwatch.service.alerts.raising import raise_alert
from titerwatch.service.recording.acquisition import Acquisition
from titerwatch.service.recording.continuity import Continuity
from titerwatch.service.recording.intake import Intake
from titerwatch.service.renaming import follow_renames
from titerwatch.service.runtime import systemd
from titerwatch.service.runtime.background import Background
from titerwatch.service.runtime.folder_lock import hold_data_folder
from titerwatch.service.runtime.jobs import plant_worker
from titerwatch.service.runtime.memory import release_freed_memory, share_one_heap
from titerwatch.service.runtime.metrics import Metrics
from titerwatch.service.runtime.schedule import Job, Schedule
from titerwatch.service.runtime.status import WRITTEN_EVERY, clear_status, write_status
from titerwatch.service.runtime.worker import JobFailed, Worker
from titerwatch.service.site import Site
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.integrity import require_sound_databases
from titerwatch.storage.records.alerts import LOG, Alert
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.reports import Report

log = logging.getLogger(__name__)

# A worker holds some hundreds of MB, and takes a few seconds to start.
_IDLE_SECONDS = 30.0


@contextmanager
def open_daemon(plant: Plant) -> Iterator["Daemon"]:
    share_one_heap()
    with Site(plant) as site, hold_data_folder(plant.data_dir):
        try:
            require_sound_databases(plant.data_dir)
            follow_renames(site)
            yield Daemon(site)
        finally:
            clear_status(plant.data_dir)


class Daemon:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._intake = intake = Intake(site)
        self._continuity = Continuity(site, intake.on_gap)
        self.acquisition = Acquisition(
            site.plant,
            self._continuity,
            on_stored=intake.on_stored,
            on_gap=self._continuity.on_gap,
            on_problem=self._on_problem,
            on_state_names=site.records.tags.note_state_names,
        )
        self.metrics = Metrics(site, self.acquisition.health)
        self._couriers = {
            name: Courier(site, name, self.metrics.deliveries) for name in site.plant.alerts.routes
        }
        for name, unit in site.plant.units.items():
            # The settings may have changed, and after a restore the historian is ahead of the records.
            if unit.batch.tags:
                site.records.progress.recheck_signal(name)
        site.records.alerts.forget_other_routes(list(self._couriers))
        # Two workers, so that a long report never delays an alert.
        self._live_worker, self._report_worker = plant_worker(site.plant), plant_worker(site.plant)
        self._failures: dict[str, str] = {}
        self._unstored: set[str] = set()
        self._stopping = False

    async def run(self) -> None:
        """Until cancelled."""
        jobs = self._jobs()
        for name, job in jobs.items():
            self.metrics.job_failures.labels(name)
            jobs[name] = job._replace(run=partial(self._guarded, name, job.run))
        schedule = Schedule(jobs, min(self.site.plant.jobs.interval, 1.0))
        schedule.start()
        systemd.notify("READY=1")
        watchdog = asyncio.create_task(_feed_watchdog())
        try:
            await self.acquisition.run()
        finally:
            systemd.notify("STOPPING=1")
            watchdog.cancel()
            self._stopping = True
            for courier in self._couriers.values():
                courier.stop()
            self._live_worker.close()
            self._report_worker.close()
            await asyncio.to_thread(schedule.stop)

    def compare(
        self, first: Sequence[str], second: Sequence[str], actor: Actor, margins: dict[str, str]
    ) -> Report:
        """Write a report on two groups of batches. Blocks until it is done."""
        report: Report = self._work(self._report_worker, "comparison", first, second, actor, margins)
        return report

    def _on_problem(self, problem: Problem) -> None:
        """A full disk keeps its own alert from being stored, so that goes out now, and is stored later."""
        try:
            self._intake.on_problem(problem)
        except Exception:
            if problem.key not in self._unstored:
                self._unstored.add(problem.key)
                log.warning("%s", problem.text)
                alert = Alert(
                    problem.key, "recording", "warning", problem.text, time.time_ns(), problem.unit, None, ()
                )
                for courier in self._couriers.values():
                    courier.send_unstored(alert)
            raise
        self._unstored.discard(problem.key)

    def _jobs(self) -> dict[str, Job]:
        site, records, interval = self.site, self.site.records, self.site.plant.jobs.interval
        background = Background(site, partial(self._work, self._report_worker))
        jobs = {
            "live": Job(self._live, interval, records.progress.boundary_waits),
            "report": Job(background.reports, interval, background.report_is_due),
            "forecasts": Job(background.forecasts, 6 * interval),
            "profiles": Job(background.profiles, 6 * interval),
            "lab": Job(background.lab, interval),
            "continuity": Job(partial(self._continuity.tend, self.acquisition.complete_until), interval),
            "log": Job(
                partial(log_alerts, site), interval, lambda: records.alerts.pending(LOG, time.time_ns())
            ),
            "status": Job(self._status, WRITTEN_EVERY),
            "memory": Job(self._free_memory, 3 * interval),
        }
        for name, courier in self._couriers.items():
            jobs[f"route {name}"] = Job(courier.deliver, interval, courier.has_work)
        if site.plant.historian is None:
            jobs["compaction"] = Job(background.compaction, 2 * interval)
        if site.plant.retention:
            jobs["retention"] = Job(partial(self._work, self._report_worker, "retention"), 86_400)
        return jobs

    def _guarded(self, name: str, job: Callable[[], object]) -> None:
        """A failure is counted each time, logged when it is new, and alerted on once a day."""
        try:
            job()
        except Exception as error:
            if self._stopping:
                return
            self.metrics.job_failures.labels(name).inc()
            if self._failures.get(name) != str(error):
                self._failures[name] = str(error)
                foreseen = isinstance(error, InputError | JobFailed | OSError | sqlite3.OperationalError)
                log.error("The %s job failed: %s", name, error, exc_info=not foreseen)
            # Acquisition alerts on the historian, and a failed report has its own alert.
            if not isinstance(error, HistorianUnavailable) and name != "report":
                with suppress(Exception):
                    now = time.time_ns()
                    text = f"The {name} job failed, and will be tried again: {error}"
                    key = [name, now // DAY_NS]
                    raise_alert(self.site, "job failed", "warning", text, key=key, time=now, tags=[name])
        else:
            self._failures.pop(name, None)

    def _work(self, worker: Worker, job: str, *arguments: object) -> Any:
        with self.metrics.job_seconds.labels(job).time():
            return worker.call(job, *arguments)

    def _live(self) -> None:
        """Runs each `jobs.interval`, and at once when a batch starts or ends."""
        records, behind = self.site.records, True
        while behind:
            self._intake.advance(
                {unit: self.acquisition.complete_until(unit) for unit in self.site.plant.units}
            )
            needed = records.batches.watched() or records.progress.arrivals()
            behind = bool(needed) and self._work(self._live_worker, "live")

    def _free_memory(self) -> None:
        release_freed_memory()
        self._report_worker.end_if_idle(_IDLE_SECONDS)
        if not self.site.records.batches.watched():
            self._live_worker.end_if_idle(_IDLE_SECONDS)

    def _status(self) -> None:
        health = self.acquisition.health()
        status = {"pid": os.getpid(), "flowing": health.flowing, "failing_jobs": dict(self._failures)}
        write_status(self.site.plant.data_dir, status | vars(health))


async def _feed_watchdog() -> None:
    """From the event loop, so that systemd notices if acquisition hangs."""
    while True:
        systemd.notify("WATCHDOG=1")
        await asyncio.sleep(5)
