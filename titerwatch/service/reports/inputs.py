"""Everything that a report rests on, frozen so that it can be rebuilt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from titerwatch import __version__
from titerwatch.analysis.case import Exclusion
from titerwatch.analysis.transitions.results import Expected
from titerwatch.errors import InputError
from titerwatch.service.batches.cases import BatchInputs, inputs_of
from titerwatch.service.batches.history import finished, peers, unusable_because
from titerwatch.service.lab.outcome import outcome_of
from titerwatch.service.site import Site
from titerwatch.storage.records.batches import BatchRecord

FORMAT = 1
# A product with fewer known outcomes than this is new, and may borrow from one that has at least as many.
_ESTABLISHED = 15
_FEWEST_TO_TRANSFER = 5


@dataclass(frozen=True)
class ReportInputs:
    """`donors` are an older product's batches, for predicting a new product's outcome.

    With `margins`, the report tests whether the other batches agree with those of `reference`.
    """

    outcome: str
    timezone: str
    batches: tuple[BatchInputs, ...]
    excluded: tuple[Exclusion, ...] = ()
    focus: str | None = None
    threshold: float | None = None
    good: str | None = None
    bad: str | None = None
    higher_is_better: bool = True
    within: tuple[str, ...] = ()
    donors: tuple[BatchInputs, ...] = ()
    expected: tuple[Expected, ...] = ()
    margins: tuple[tuple[str, str], ...] = ()
    reference: tuple[str, ...] = ()
    version: str = __version__
    format: int = FORMAT

    def to_json(self) -> bytes:
        return _ADAPTER.dump_json(self)

    @staticmethod
    def from_json(stored: bytes) -> "ReportInputs":
        if (found := TypeAdapter(dict).validate_json(stored)["format"]) > FORMAT:
            raise InputError(
                f"The report's inputs have format {found}; install a newer titerwatch to read them."
            )
        return _ADAPTER.validate_json(stored)


_ADAPTER = TypeAdapter(ReportInputs)


def batch_report_inputs(site: Site, batch: BatchRecord) -> ReportInputs:
    if batch.end is None:
        raise InputError(f"Batch {batch.id} is still running; its report follows its end.")
    settings = site.plant.outcome
    others = [(other, unusable_because(other)) for other in peers(site, batch)]
    # Past the watermark nothing is known yet, so nothing may be held into that time.
    focus = inputs_of(
        site, batch, site.records.progress.watermarks().get(batch.unit, 0) if batch.watched else None
    )
    reasons = [*others, (batch, unusable_because(batch))]
    history = tuple(inputs_of(site, other) for other, reason in others if not reason)
    known = sum(isinstance(each.outcome, float) for each in history)
    return ReportInputs(
        outcome=settings.name,
        timezone=site.plant.timezone.key,
        batches=(*history, focus),
        excluded=tuple(Exclusion(other.id, reason) for other, reason in reasons if reason),
        focus=batch.id,
        threshold=settings.threshold_for(batch.product),
        good=settings.good,
        bad=settings.bad,
        higher_is_better=settings.higher_is_better,
        within=tuple(settings.within),
        expected=tuple(
            each.expected for each in site.plant.expected if each.product in (None, batch.product)
        ),
        donors=_donors(site, batch.product) if _FEWEST_TO_TRANSFER <= known < _ESTABLISHED else (),
    )


def measured(site: Site, product: str | None) -> list[BatchRecord]:
    """The product's latest usable batches that have a number as their outcome."""
    usable = [
        batch
        for batch in finished(site, product)[-site.plant.outcome.history :]
        if not unusable_because(batch)
    ]
    return [batch for batch in usable if isinstance(outcome_of(site, batch), float)]


def _donors(site: Site, product: str | None) -> tuple[BatchInputs, ...]:
    products = dict.fromkeys(
        batch.product for batch in site.records.batches.all() if batch.product != product
    )
    richest = max((measured(site, other) for other in products), key=len, default=[])
    return tuple(inputs_of(site, batch) for batch in richest) if len(richest) >= _ESTABLISHED else ()


def _batches_meant(site: Site, name: str) -> list[str]:
    """A batch; or else the latest finished ones of a product or a unit."""
    if batch := site.records.batches.find(name):
        return [batch.id]
    every = [b.id for b in site.records.batches.all() if name in (b.product, b.unit) and b.end is not None]
    return every[-site.plant.outcome.history :] or [name]


def comparison_inputs(
    site: Site, first: Sequence[str], second: Sequence[str], margins: Mapping[str, str] | None = None
) -> ReportInputs:
    """Two groups of batches that a person chose. They may be of different products."""
    first, second = (
        [each for name in side for each in _batches_meant(site, name)] for side in (first, second)
    )
    if not first or not second:
        raise InputError("Choose batches for both groups.")
    if both := sorted(set(first) & set(second)):
        raise InputError(f"Batch {both[0]} is in both groups; keep it in one.")
    labels = dict.fromkeys(first, "group A") | dict.fromkeys(second, "group B")
    batches = [site.records.batches.get(name) for name in labels]
    product = " and ".join(sorted({batch.product for batch in batches if batch.product})) or None
    reasons = {
        b.id: "it is not finished" if b.end is None or b.watched else unusable_because(b) for b in batches
    }
    usable = [replace(inputs_of(site, b), product=product) for b in batches if not reasons[b.id]]
    return ReportInputs(
        outcome=site.plant.outcome.name,
        timezone=site.plant.timezone.key,
        batches=tuple(each if margins else replace(each, outcome=labels[each.name]) for each in usable),
        margins=tuple(margins.items()) if margins else (),
        reference=tuple(first) if margins else (),
        excluded=tuple(Exclusion(name, reason) for name, reason in reasons.items() if reason),
        good="group A",
        bad="group B",
    )
