"""Names that people type, matched to those that the plant has already."""

from collections.abc import Iterable

from titerwatch.service.site import Site
from titerwatch.storage.users import name_key


def as_known(typed: str, known: Iterable[str]) -> str:
    """The known name that differs from `typed` in case and spaces at most, or else `typed`, trimmed."""
    tidy = " ".join(typed.split())
    alike = [name for name in known if name_key(" ".join(name.split())) == name_key(tidy)]
    return tidy if tidy in alike or not alike else alike[0]


def known_products(site: Site, but_batch: str | None = None) -> list[str]:
    """Those in the settings, then those of the batches. One that `but_batch` alone has may be respelt."""
    plant = site.plant
    names = [
        *(unit.product for unit in plant.units.values()),
        *plant.outcome.thresholds,
        *(each.product for each in plant.expected),
        *(each.product for each in plant.specification),
        *(batch.product for batch in site.records.batches.all() if batch.id != but_batch),
    ]
    return [name for name in dict.fromkeys(names) if name]


def known_materials(site: Site) -> list[str]:
    return list(dict.fromkeys(name for batch in site.records.batches.all() for name in batch.lots))
