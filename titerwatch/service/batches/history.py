"""Which batches a batch is compared with, and which of them were good."""

from bisect import bisect_left
from collections.abc import Sequence

from titerwatch.analysis.baseline.outcome import is_good
from titerwatch.service.site import Site
from titerwatch.storage.records.batches import BatchRecord

_LOTS = 4  # in the time that a batch takes


def was_good(site: Site, batch: BatchRecord, outcome: float | str | None) -> bool | None:
    """By the plant's rule for the batch's product."""
    rule = site.plant.outcome
    labels = () if rule.good is None else (rule.good,)
    return is_good(outcome, rule.threshold_for(batch.product), labels, rule.higher_is_better)


def unusable_because(batch: BatchRecord) -> str | None:
    """Why a finished batch cannot serve as history."""
    if batch.excluded is not None:
        return f"excluded by a user: {batch.excluded}"
    if not batch.has_culture:
        return "it was never inoculated"
    if not batch.start_seen:
        return "recording began after its start; confirm the start with `titerwatch batch set --start`"
    return None


def finished(
    site: Site, product: str | None, known: Sequence[BatchRecord] | None = None
) -> list[BatchRecord]:
    """A product's batches whose record is complete, oldest first. `known` spares reading all records."""
    known = site.records.batches.all() if known is None else known
    return [b for b in known if b.product == product and b.end is not None and not b.watched]


def peers(site: Site, batch: BatchRecord) -> list[BatchRecord]:
    """The other finished batches of the product that are nearest in time, oldest first."""
    return nearest(finished(site, batch.product), batch, site.plant.outcome.history)


def nearest(known: Sequence[BatchRecord], batch: BatchRecord, most: int) -> list[BatchRecord]:
    """The others among `known`, which is oldest first, that began closest to `batch`."""
    place = bisect_left(known, batch.start, key=lambda b: b.start)
    others = [other for other in known[max(place - most, 0) : place + most + 1] if other.id != batch.id]
    chosen = {b.id for b in sorted(others, key=lambda b: abs(b.start - batch.start))[:most]}
    return [other for other in others if other.id in chosen]


def earlier(site: Site, batch: BatchRecord, known: Sequence[BatchRecord] | None = None) -> list[BatchRecord]:
    """The usable ones among the product's last batches to have ended when `batch` began.

    Where many units make the product, its history grows in lots, so that running batches share a few.
    """
    ended = [b for b in finished(site, batch.product, known) if (b.end or 0) <= batch.culture_start]
    if waiting := len(ended) % max(len({b.unit for b in ended}) // _LOTS, 1):
        latest = {b.id for b in sorted(ended, key=lambda b: b.end or 0)[-waiting:]}
        ended = [b for b in ended if b.id not in latest]
    return [b for b in nearest(ended, batch, site.plant.outcome.history) if not unusable_because(b)]
