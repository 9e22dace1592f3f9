"""The baseline of each batch, from the good batches that came before it."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

from titerwatch.analysis.baseline.baseline import Baseline, fit_baseline
from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.transitions.results import Expected
from titerwatch.service.batches.cases import BatchInputs, inputs_of
from titerwatch.service.batches.history import earlier, was_good
from titerwatch.service.live.checkpoints import fingerprint
from titerwatch.service.site import Site
from titerwatch.storage.records.batches import BatchRecord

_KEPT = 8


@dataclass(frozen=True)
class BaselineInputs:
    """All that a baseline is fitted from. Equal ones have the same `key`."""

    key: str
    good: list[BatchInputs]
    declared: DeclaredTags
    expected: list[Expected]


class Past:
    """The finished batches at one moment. Each is read once, however many running ones rest on it."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._read: dict[str, tuple[BatchInputs, str]] = {}

    @cached_property
    def _batches(self) -> list[BatchRecord]:
        return self._site.records.batches.all()

    def before(self, batch: BatchRecord) -> BaselineInputs:
        site = self._site
        settings = site.plant.units.get(batch.unit)
        tags = set(batch.tags or (settings.process_tags if settings else ()))
        verdicts = [
            (was_good(site, other, inputs.outcome), inputs)
            for other in earlier(site, batch, self._batches)
            if (extract := (inputs := self._inputs(other)).extract)
            and 2 * len(tags.intersection(extract.tags)) >= len(tags)
        ]
        good = [inputs for verdict, inputs in verdicts if verdict]
        if len(good) < FEWEST_TO_JUDGE:  # Until then, a batch whose outcome is not known counts as good.
            good = [inputs for verdict, inputs in verdicts if verdict is not False]
        declared = settings.declared if settings else NOTHING_DECLARED
        expected = [each.expected for each in site.plant.expected if each.product in (None, batch.product)]
        key = fingerprint(declared, expected, [self._read[each.name][1] for each in good])
        return BaselineInputs(key, good, declared, expected)

    def _inputs(self, batch: BatchRecord) -> BatchInputs:
        if batch.id not in self._read:
            inputs = inputs_of(self._site, batch)
            self._read[batch.id] = inputs, fingerprint(inputs)
        return self._read[batch.id][0]


class Baselines:
    """Batches with the same history share one baseline.

    It lasts while it is in use or among the latest. `lean` ones have no samples, and only one is kept idle.
    """

    def __init__(self, site: Site, *, lean: bool = False) -> None:
        self._site, self._lean = site, lean
        self._fitted: WeakValueDictionary[str, Baseline] = WeakValueDictionary()
        self._latest: deque[Baseline] = deque(maxlen=1 if lean else _KEPT)

    def of(self, batch: BatchRecord) -> Baseline:
        return self.fitted(Past(self._site).before(batch))

    def fitted(self, inputs: BaselineInputs) -> Baseline:
        if (baseline := self._fitted.get(inputs.key)) is None:
            cases = [each.case(self._site) for each in inputs.good]
            baseline = fit_baseline(cases, inputs.declared, inputs.expected)
            baseline = self._fitted[inputs.key] = baseline.lean() if self._lean else baseline
            self._latest.append(baseline)
        return baseline
