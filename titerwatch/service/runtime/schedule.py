"""When the daemon's jobs run: each at its interval, and some at once when work waits for them."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler


class Job(NamedTuple):
    """`is_wanted` must be quick. Commands and workers leave work in the records, so it has to be asked."""

    run: Callable[[], object]
    seconds: float
    is_wanted: Callable[[], object] | None = None


class Schedule:
    """Each job is asked every `look_every` seconds whether it is wanted."""

    def __init__(self, jobs: Mapping[str, Job], look_every: float) -> None:
        self._jobs, self._look_every = jobs, look_every
        # A thread for each job, so that a slow one holds no other up.
        executors = {"default": ThreadPoolExecutor(len(jobs))}
        self._scheduler = BackgroundScheduler(timezone=UTC, executors=executors)
        self._stopping = threading.Event()
        self._lookout = threading.Thread(target=self._look_out, name="lookout", daemon=True)

    def start(self) -> None:
        for name, job in self._jobs.items():
            # However late a run is, it still happens, once: each job starts from what is stored.
            timing = {"seconds": job.seconds, "next_run_time": datetime.now(UTC), "misfire_grace_time": None}
            self._scheduler.add_job(job.run, "interval", id=name, coalesce=True, **timing)
        self._scheduler.start()
        self._lookout.start()

    def stop(self) -> None:
        """Waits for the jobs that are running."""
        self._stopping.set()
        self._lookout.join()
        self._scheduler.shutdown()

    def _look_out(self) -> None:
        while not self._stopping.wait(self._look_every):
            for name, job in self._jobs.items():
                # The job's own next run meets the same failure, and reports it.
                with suppress(Exception):
                    if job.is_wanted and job.is_wanted():
                        self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))
