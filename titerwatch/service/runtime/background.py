"""The report worker's jobs. The daemon looks whether each has anything to do, so that the worker can end."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from titerwatch.service.reports.queue import attempt
from titerwatch.service.site import Site
from titerwatch.storage.instants import DAY_NS

_LISTING_WAIT = 2.0


class Background:
    """`work` runs a job in the report worker."""

    def __init__(self, site: Site, work: Callable[..., Any]) -> None:
        self._site, self._records, self._work = site, site.records, work
        # By job, the inputs for which nothing is left to do.
        self._done: dict[str, object] = {}
        self._lister: threading.Thread | None = None

    def report_is_due(self) -> bool:
        return bool(self._records.reports.due(time.time_ns()))

    def reports(self) -> None:
        for due in self._records.reports.due(time.time_ns()):
            attempt(self._site, due, partial(self._work, "report"))

    def forecasts(self) -> None:
        watermarks = self._records.progress.watermarks()
        days = [
            (batch, day)
            for batch in self._records.batches.watched()
            if (day := (watermarks.get(batch.unit, 0) - batch.culture_start) // DAY_NS) >= 1
        ]
        if days:
            self._work_through("forecasts", (days, self._records.lab.revision()))

    def profiles(self) -> None:
        if finished := [batch for batch in self._records.batches.all() if not batch.watched]:
            self._work_through("profiles", finished)

    def lab(self) -> None:
        folder = self._site.plant.lab.watch
        if folder or self._records.lab.unmatched():
            inputs = len(self._records.batches.all()), folder and self._listing(folder)
            if inputs != self._done.get("lab") and not self._work("lab"):
                self._done["lab"] = inputs

    def compaction(self) -> None:
        if self._site.historian.needs_maintenance():
            self._work("compaction")

    def _work_through(self, job: str, inputs: object) -> None:
        """A step at a time until the job says that nothing is left. A report that is due goes first."""
        while inputs != self._done.get(job) and not self.report_is_due():
            if not self._work(job):
                self._done[job] = inputs

    def _listing(self, folder: Path) -> object:
        """Equal for as long as the folder is unchanged.

        A share may hang for good, so one that gives no listing is left to the worker, which can be ended.
        """
        found: list[object] = [object()]

        def look() -> None:
            try:
                with os.scandir(folder) as entries:
                    found.append({(each.name, each.stat().st_size, each.stat().st_mtime) for each in entries})
            except OSError:
                return

        if not (self._lister and self._lister.is_alive()):
            self._lister = threading.Thread(target=look, name="lab folder", daemon=True)
            self._lister.start()
            self._lister.join(_LISTING_WAIT)
        return found[-1]
