"""The heavy work of the daemon and the console, which runs in worker processes."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from titerwatch.config.plant import Plant
from titerwatch.service.alerts.raising import raise_alert
from titerwatch.service.lab.views import summary_view
from titerwatch.service.runtime.logs import start_logging
from titerwatch.service.runtime.worker import Worker
from titerwatch.service.site import Site
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.reports import Due, Report

if TYPE_CHECKING:
    from titerwatch.service.live.baselines import Baselines
    from titerwatch.service.live.runner import LiveRunner
    from titerwatch.service.review.campaign import Reviews

# Seconds for work that can wait, after which a due report gets its turn.
_BUDGET = 5.0


def _within_budget(steps: Iterator[object]) -> bool:
    """Take steps for a while. Returns whether some may be left."""
    deadline = time.monotonic() + _BUDGET
    return any(time.monotonic() > deadline for _ in steps)


class WorkerJobs:
    """One method a job. Each loads only the libraries that it needs, so they stay out of the daemon."""

    def __init__(self, plant: Plant) -> None:
        start_logging()
        self._site = Site(plant)

    @cached_property
    def _live(self) -> "LiveRunner":
        from titerwatch.service.live.runner import LiveRunner

        return LiveRunner(self._site)

    def live(self) -> bool:
        return self._live.run()

    def report(self, due: Due) -> Report | None:
        from titerwatch.service.reports.revisions import write_due

        return write_due(self._site, due)

    def comparison(
        self, first: Sequence[str], second: Sequence[str], actor: Actor, margins: dict[str, str]
    ) -> Report:
        from titerwatch.service.reports.revisions import write_comparison

        return write_comparison(self._site, first, second, actor, margins)

    def forecasts(self) -> bool:
        from titerwatch.service.live.forecasts import update_forecasts

        return _within_budget(update_forecasts(self._site))

    def profiles(self) -> bool:
        from titerwatch.service.batches.profiles import prepare_profiles

        return _within_budget(prepare_profiles(self._site))

    def lab(self) -> bool:
        from titerwatch.service.lab.folder import files_wait, scan_folder

        for problem in scan_folder(self._site):
            raise_alert(self._site, "lab file", "warning", problem, key=problem, time=time.time_ns())
        return files_wait(self._site)

    def retention(self) -> None:
        from titerwatch.service.retention import apply_retention

        apply_retention(self._site, time.time_ns())

    def compaction(self) -> None:
        self._site.historian.maintain()

    # What the console asks for.

    @cached_property
    def _baselines(self) -> "Baselines":
        from titerwatch.service.live.baselines import Baselines

        return Baselines(self._site)

    def prepare_trends(self) -> None:
        """Load the libraries and fit the envelope that the next page will most likely need."""
        import_module("titerwatch.service.console.trend_analysis")
        _ = self._site.historian
        for batch in self._site.records.batches.watched()[:1]:
            self._baselines.of(batch)

    def prepare_lab(self) -> None:
        import_module("titerwatch.service.console.uploads")

    def trend_analysis(
        self, batch: str, tags: Sequence[str], overlays: Sequence[str], by_phase: bool
    ) -> dict[str, Any]:
        from titerwatch.service.console.trend_analysis import trend_analysis_view

        record = self._site.records.batches.get(batch)
        return trend_analysis_view(self._site, self._baselines, record, tags, overlays, by_phase)

    def replay(self, batch: str) -> dict[str, Any]:
        from titerwatch.service.live.hindsight import hindsight

        return hindsight(self._site, self._baselines, self._site.records.batches.get(batch))

    def requested_report(self, batch: str, actor: Actor) -> Report:
        from titerwatch.service.reports.revisions import write_batch_report

        return write_batch_report(self._site, batch, actor)

    @cached_property
    def _reviews(self) -> "Reviews":
        from titerwatch.service.review.campaign import Reviews

        return Reviews(self._site)

    def review(self, product: str | None, chart: str | None) -> dict[str, Any]:
        return self._reviews.view(product, chart)

    def review_page(self, product: str | None) -> str:
        return self._reviews.page(product)

    def freeze_limits(self, given: dict[str, Any], actor: Actor) -> dict[str, Any]:
        from titerwatch.service.review.campaign import freeze_limits

        frozen = freeze_limits(self._site, actor=actor, **given)
        return {"product": frozen.product, "baseline": frozen.baseline, "charts": len(frozen.charts)}

    def lab_file(self, content: bytes, given: dict[str, Any], actor: Actor | None) -> dict[str, Any]:
        from titerwatch.service.console.uploads import read_upload

        return read_upload(self._site, content, actor, **given)

    def lab_entry(self, deed: str, given: dict[str, Any], actor: Actor) -> dict[str, Any]:
        """`deed` names a function of `service.lab.entry`."""
        from titerwatch.service.lab import entry

        return summary_view(self._site, getattr(entry, deed)(self._site, actor=actor, **given))


def plant_worker(plant: Plant) -> Worker:
    """A worker whose `call` takes the name of a method of `WorkerJobs`."""
    return Worker(partial(WorkerJobs, plant), plant.jobs.timeout)
