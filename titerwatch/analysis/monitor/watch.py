"""The whole live analysis of one batch. The daemon and `replay` both run this, and nothing besides."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from titerwatch.analysis.baseline.baseline import Baseline, fit_baseline
from titerwatch.analysis.baseline.constants import QUIET, STALE
from titerwatch.analysis.baseline.schedule import Verdict, blind_spans, review
from titerwatch.analysis.batch import DAY, HOUR, Batch, Clock, Floats
from titerwatch.analysis.monitor.departure import DepartureWatch
from titerwatch.analysis.monitor.events import Incident, Incidents, Notice
from titerwatch.analysis.monitor.forecast import Forecast
from titerwatch.analysis.monitor.probes import ProbeWatch
from titerwatch.analysis.recipe_steps import RecipeStep, time_in_step
from titerwatch.analysis.signal.spacing import on_grid, step_of
from titerwatch.analysis.signal.stream import Cleaner
from titerwatch.analysis.transitions.methods import live_detector
from titerwatch.analysis.transitions.parameters import PhaseParameters

Rule = Callable[[float], bool | None]


class Watch:
    """Holds a running batch against its `baseline`: transitions, schedule, probes, tags, lab and forecast.

    Its `events` do not depend on how the rows are split between calls, and none rests on a later row.
    `is_good` judges an outcome. A batch whose start was not seen is not `timed`: it cannot be off course.
    """

    def __init__(
        self,
        baseline: Baseline,
        tags: Sequence[str],
        step: float,
        *,
        units: Mapping[str, str],
        clock: Clock = Clock(),  # noqa: B008 (frozen)
        phases: PhaseParameters = PhaseParameters(),  # noqa: B008 (frozen)
        is_good: Rule = lambda outcome: None,
        timed: bool = True,
    ) -> None:
        declared, history = baseline.declared, [profile.division for profile in baseline.profiles]
        self.detector = live_detector(tags, step, units, history, phases, declared, clock)
        self._baseline = baseline = baseline if timed else fit_baseline((), declared)
        self._cleaner = Cleaner(tags, clock.seconds(step), declared)
        self._probes = ProbeWatch(baseline, tags, units, clock.seconds(step))
        self.departures = baseline.envelope and DepartureWatch(baseline, baseline.envelope, tags, step)
        self._length = baseline.length or 1000 * step
        self._events = Incidents(STALE * self._length)
        self._step, self._clock, self._is_good = step, clock, is_good
        self._blind: list[tuple[float, float]] = []
        self._told: set[object] = set()
        self.now = 0.0
        self.judged: Floats = np.empty(0)  # the times of the detector's latest distances

    @property
    def events(self) -> list[Incident]:
        return self._events.all

    def update(
        self,
        time: Floats,
        values: Floats,
        offline: pd.DataFrame | None = None,
        forecasts: Sequence[Forecast] = (),
        *,
        steps: Sequence[RecipeStep] = (),
        last: bool = False,
    ) -> None:
        """Takes the next raw rows, and the lab results, forecasts and steps so far. None follow `last`."""
        self.now = float(time.max(initial=self.now))
        for start, end in blind_spans(time, values, self._step):
            goes_on = self._blind and start - self._blind[-1][1] < self._step / 2
            self._blind.append((self._blind.pop()[0] if goes_on else start, end))
        rows = self._cleaner.update(time, values, last=last)
        self.detector.update(rows)
        self.judged = rows.time
        notices = self._probes.update(time, values)
        if self.departures:
            notices += self.departures.update(rows, offline, steps)
        for verdict in self._verdicts(last):
            found = verdict.transition
            key = verdict.expected if found is None else (found.start, found.detected_at, verdict.kind)
            if key not in self._told and (found or (verdict.kind == "missed" and verdict.at <= self.now)):
                self._told.add(key)
                notices.append(self._schedule_notice(verdict))
        for each in forecasts:
            bad = self._is_good(each.lower) is False and self._is_good(each.upper) is False
            if bad and each.day * DAY <= self.now and each.day not in self._told:
                self._told.add(each.day)
                text = f"The outcome is forecast at {each.value:.3g} ({each.lower:.3g} to {each.upper:.3g})"
                text += ", and none of that range is good"
                notices.append(Notice("forecast", each.day * DAY, each.day * DAY, (), text, sudden=False))
        for notice in notices:
            if notice.tags and (place := time_in_step(steps, notice.start, self._clock.in_seconds)):
                notice.text += f" ({place})"
        self._events.add(notices)

    def _verdicts(self, last: bool) -> Iterator[Verdict]:
        """A transition that waits for other tags to join it is judged at the end; an absence is not.

        A regime takes long to detect, so it is missed only where its tags have also left their course.
        """
        found, watch, now = self.detector.transitions, self.departures, math.inf if last else self.now
        levels = watch.levels if watch else None
        yield from review(found, self._baseline.expected, now, blind=self._blind, levels=levels)
        if watch and self._baseline.regimes:
            for each in review(found, self._baseline.regimes, now, blind=self._blind):
                if each.kind == "missed" and each.expected and watch.off_course(each.expected.tags, each.at):
                    yield each

    def _schedule_notice(self, verdict: Verdict) -> Notice:
        found, due, at = verdict.transition, verdict.expected, min(verdict.at, self.now)
        warns = self._baseline.warns(verdict)
        named = warns or verdict.kind in ("expected", "missed")
        kind = f"{verdict.kind} transition" if named else "transition"
        timing = ""
        if due and self._clock.in_seconds:
            timing = f"{due.name}, due on day {due.time / DAY:.2f} ± {due.tolerance / HOUR:.1f} h"
        elif due:
            timing = f"{due.name}, due at {self._clock.label(due.time):g} ± {due.tolerance:.2g}"
        if found:
            start, tags, text = found.start, found.tags, f"So far: {found}" + (f" ({timing})" if due else "")
        elif due:
            start, tags, text = due.time, due.tags, f"No change in {', '.join(due.tags)} was seen: {timing}"
        settled = at + 2 * QUIET * self._length
        return Notice(kind, start, at, tags, text, "warning" if warns else "info", settled_at=settled)


def played(
    baseline: Baseline,
    batch: Batch,
    offline: pd.DataFrame | None = None,
    forecasts: Sequence[Forecast] = (),
    is_good: Rule = lambda outcome: None,
    phases: PhaseParameters = PhaseParameters(),  # noqa: B008 (frozen)
) -> Watch:
    """The watch after a recorded batch has passed through it."""
    batch = on_grid(batch)
    linked = [column for column, tag in enumerate(batch.tags) if tag not in baseline.declared.unlinked]
    tags, step = [batch.tags[column] for column in linked], step_of(batch.time)
    watch = Watch(baseline, tags, step, units=batch.units, clock=batch.clock, phases=phases, is_good=is_good)
    watch.update(batch.time, batch.values[:, linked], offline, forecasts, steps=batch.steps, last=True)
    return watch
