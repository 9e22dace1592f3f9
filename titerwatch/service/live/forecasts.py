"""The daily forecast of each running batch's outcome."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from titerwatch.analysis.batch import Batch
from titerwatch.analysis.monitor.forecast import Forecast, Forecaster, fit_forecast
from titerwatch.analysis.signal.declared import NOTHING_DECLARED
from titerwatch.service.batches.cases import inputs_of
from titerwatch.service.batches.history import earlier, was_good
from titerwatch.service.batches.profiles import read_batch
from titerwatch.service.calculated import offline_frame
from titerwatch.service.lab.points import lab_points
from titerwatch.service.site import Site
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.progress import DailyForecast


def update_forecasts(site: Site) -> Iterator[str]:
    """Forecast for each batch that has reached a new day or got new lab results, yielding its id."""
    watermarks = site.records.progress.watermarks()
    fitted: dict[tuple[str, ...], Forecaster | None] = {}
    for batch in site.records.batches.watched():
        day = (watermarks.get(batch.unit, 0) - batch.culture_start) // DAY_NS
        if day < 1 or batch.culture_end is not None or not (batch.has_culture and batch.start_seen):
            continue
        due = DailyForecast(day, len(lab_points(site, batch)))
        if due in [DailyForecast(f.day, f.lab_results) for f in site.records.progress.forecasts(batch.id)]:
            continue
        past = earlier(site, batch)
        key = tuple(other.id for other in past)
        if key not in fitted:
            cases = [inputs_of(site, other).case(site) for other in past]
            unlinked = site.plant.unit(batch.unit).declared.unlinked
            fitted[key] = fit_forecast(cases, ignore=unlinked, is_good=partial(was_good, site, batch))
        site.records.progress.set_forecast(batch.id, _forecast(site, batch, fitted[key], due))
        yield batch.id


def stored_forecasts(site: Site, batch: BatchRecord) -> list[Forecast]:
    return [
        Forecast(each.day, each.value, each.lower, each.upper)
        for each in site.records.progress.forecasts(batch.id)
        if each.value is not None and each.lower is not None and each.upper is not None
    ]


def replayed_forecasts(
    site: Site, batch: BatchRecord, raw: Batch, offline: pd.DataFrame | None
) -> list[Forecast]:
    """Each day's forecast of a finished batch, as the batches before it would have given them."""
    cases = [inputs_of(site, other).case(site) for other in earlier(site, batch)]
    declared = site.plant.units[batch.unit].declared if batch.unit in site.plant.units else NOTHING_DECLARED
    forecaster = fit_forecast(cases, ignore=declared.unlinked, is_good=partial(was_good, site, batch))
    return forecaster.daily(raw, offline, declared) if forecaster else []


def _forecast(
    site: Site, batch: BatchRecord, forecaster: Forecaster | None, due: DailyForecast
) -> DailyForecast:
    inputs = inputs_of(site, batch, until=batch.culture_start + due.day * DAY_NS + 1)
    if forecaster is None or inputs.extract is None:
        return due
    so_far = read_batch(site, inputs.extract)
    offline = offline_frame(inputs.lab, inputs.calculated)
    found = forecaster.predict(so_far, offline, due.day, inputs.extract.declared)
    return replace(due, value=found.value, lower=found.lower, upper=found.upper) if found else due
