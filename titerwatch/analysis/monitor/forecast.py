"""A daily forecast of a batch's outcome, offered only on days on which it has shown skill."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import DAY, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor import forecast_features as inputs
from titerwatch.analysis.monitor.forecast_model import MIN_BATCHES, DayModel, fit_day
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags

# A model learns from no more batches than this, as its cost grows with their cube.
_MOST_BATCHES = 150
# To forecast a history's own batches, it is cut into this many parts, and each is left out in turn.
_PARTS = 16

# Whether an outcome is good; None where there is no rule for that.
OutcomeRule = Callable[[float], bool | None]


@dataclass(frozen=True)
class Forecast:
    """The final outcome as seen at the end of culture day `day`, with a 90% interval."""

    day: int
    value: float
    lower: float
    upper: float


class _Example(NamedTuple):
    name: str
    courses: inputs.Courses
    last_day: int
    outcome: float


class Forecaster:
    """Learns from the latest of `history` on first use. Half of those reached `last_day`.

    If all of them were good, it forecasts nothing: it would call a failing batch good too.
    """

    def __init__(self, history: Sequence[_Example], ignore: Collection[str], is_good: OutcomeRule) -> None:
        self._history, self._latest = history, history[-_MOST_BATCHES:]
        self._ignore, self._is_good = ignore, is_good
        self._usual = inputs.usual_courses([each.courses for each in self._latest], ignore)
        reached = sorted(each.last_day for each in self._latest if self._usual)
        enough, all_good = (
            max(MIN_BATCHES, len(reached) // 2),
            all(is_good(each.outcome) for each in self._latest),
        )
        self.last_day = reached[-enough] if len(reached) >= enough and not all_good else 0
        self._around = lru_cache(_PARTS)(self._fit_around)

    def without(self, name: str) -> "Forecaster":
        """For a batch of the history: one that learns from those around it, less its closest few."""
        size = math.ceil(len(self._latest) / _PARTS)
        places = [place for place, each in enumerate(self._history) if each.name == name]
        return self._around(places[0] // size * size, size) if places else self

    def predict(
        self,
        batch: Batch | None,
        offline: pd.DataFrame | None,
        day: float,
        declared: DeclaredTags = NOTHING_DECLARED,
    ) -> Forecast | None:
        """The forecast for the last whole day up to `day`, from the raw batch and its offline results."""
        whole = min(math.floor(day), self.last_day)
        if batch:
            rows = np.searchsorted(batch.time, whole * DAY)
            batch = replace(batch, time=batch.time[:rows], values=batch.values[:rows])
        return next(iter(self._forecasts(inputs.live_courses(batch, offline, declared), [whole])), None)

    def daily(
        self, batch: Batch, offline: pd.DataFrame | None, declared: DeclaredTags = NOTHING_DECLARED
    ) -> list[Forecast]:
        """What `predict` would have given at the end of each whole day of a recorded batch."""
        days = range(1, int(batch.time[-1] / DAY) + 1 if batch.clock.in_seconds else 0)
        return self._forecasts(inputs.live_courses(batch, offline, declared), days)

    def predict_finished(self, case: Case) -> Forecast | None:
        """The likely outcome of a batch that has ended, before the laboratory reports it."""
        day = min(inputs.last_day(case), self.last_day)
        return next(iter(self._forecasts(inputs.case_courses(case), [day])), None)

    def _fit_around(self, first: int, size: int) -> "Forecaster":
        others = [*self._history[:first], *self._history[first + size :]]
        return Forecaster(
            others[: max(first + _MOST_BATCHES // 2, _MOST_BATCHES)], self._ignore, self._is_good
        )

    @cached_property
    def _models(self) -> dict[int, DayModel]:
        """From the last day back to the first without skill: skill that does not last is luck."""
        _, courses, reached, outcomes = zip(*self._latest, strict=True)
        tables, models = inputs.features(courses, self._usual, self.last_day), {}
        for day in range(self.last_day, 0, -1):
            rows = np.array(reached) >= day
            if not (model := fit_day(tables[day, rows], np.array(outcomes)[rows])):
                break
            models[day] = model
        return models

    def _forecasts(self, courses: inputs.Courses, days: Iterable[int]) -> list[Forecast]:
        if not self.last_day:
            return []
        features = inputs.features([courses], self._usual, self.last_day)[:, 0]
        models, blur = self._models, inputs.blur(self._usual)
        found = {day: models[day].interval(features[day], blur) for day in days if day in models}
        return [Forecast(day, *interval) for day, interval in found.items() if interval]


def fit_forecast(
    history: Sequence[Case], *, ignore: Collection[str] = (), is_good: OutcomeRule = lambda outcome: None
) -> Forecaster | None:
    """`history` is oldest first. None with too few numeric outcomes, no bad one, or no day to learn from."""
    examples = [
        _Example(case.name, inputs.case_courses(case), inputs.last_day(case), float(case.outcome))
        for case in history
        if isinstance(case.outcome, int | float) and np.isfinite(case.outcome)
    ]
    forecaster = Forecaster(examples, ignore, is_good)
    return forecaster if forecaster.last_day > 0 else None
