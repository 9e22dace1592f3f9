"""A running batch's analysis, cached on disk so that a restart need not read the batch again."""

import dataclasses
import hashlib
import json
import logging
import struct
import sys
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import titerwatch
from titerwatch.errors import InputError
from titerwatch.service.live.snapshot import freeze, thaw
from titerwatch.service.site import Site
from titerwatch.storage.drafts import drafting
from titerwatch.storage.layout import CHECKPOINTS
from titerwatch.storage.records.batches import BatchRecord

log = logging.getLogger(__name__)

# The time before which all rows are in it, its key, and the checksum of the snapshot that follows.
_HEADER = struct.Struct("<q64sI")


def fingerprint(*parts: object) -> str:
    """The same for equal settings and records, in any process."""

    def plain(value: Any) -> object:
        if dataclasses.is_dataclass(value):
            return [getattr(value, each.name) for each in dataclasses.fields(value)]
        if isinstance(value, Mapping):
            return list(value.items())
        return sorted(value) if isinstance(value, set | frozenset) else repr(value)

    return hashlib.sha256(json.dumps(parts, default=plain).encode()).hexdigest()


@cache
def _code() -> str:
    """A snapshot has the insides of classes, which may change without a new version."""
    files = sorted(Path(titerwatch.__file__).parent.rglob("*.py"))
    libraries = [version(name) for name in ("numpy", "numba", "scipy", "pandas")]
    checksums = [zlib.crc32(path.read_bytes()) for path in files]
    return fingerprint(titerwatch.__version__, sys.version, libraries, checksums)


class Checkpoints:
    """One file for each batch. It counts only while its `basis`, the code and the samples are the same."""

    def __init__(self, site: Site) -> None:
        self._records = site.records
        self._folder = site.plant.data_dir / CHECKPOINTS
        self._code = _code()

    def save(
        self, batch: BatchRecord, basis: str, until: int, state: object, given: Mapping[str, object]
    ) -> None:
        """`state` has taken the rows before `until`. The analysis goes on if it cannot be saved."""
        try:
            snapshot = freeze(state, given)
            with drafting(self._path(batch)) as file:
                file.write(_HEADER.pack(until, self._key(batch, basis, until), zlib.crc32(snapshot)))
                file.write(snapshot)
        except Exception as error:
            unforeseen = not isinstance(error, InputError)
            log.warning("Batch %s has no new checkpoint: %s", batch.id, error, exc_info=unforeseen)

    def load(self, batch: BatchRecord, basis: str, latest: int, given: Mapping[str, object]) -> Any:
        """The saved state, unless it is stale, damaged or further on than `latest`. Else None."""
        try:
            with self._path(batch).open("rb") as file:
                until, key, checksum = _HEADER.unpack(file.read(_HEADER.size))
                if until > latest or key != self._key(batch, basis, until):
                    return None
                snapshot = file.read()
            if zlib.crc32(snapshot) != checksum:
                raise ValueError("its checksum is wrong")
            return thaw(snapshot, given)
        except FileNotFoundError:
            return None
        except Exception as error:
            log.warning("Batch %s is read again, as its checkpoint cannot be used: %s", batch.id, error)
            return None

    def ends_by(self, batch: BatchRecord, time: int) -> bool:
        """Whether the batch is known to have one on which samples from `time` on have no bearing."""
        with suppress(OSError, struct.error), self._path(batch).open("rb") as file:
            return bool(_HEADER.unpack(file.read(_HEADER.size))[0] <= time)
        return False

    def drop(self, batch: BatchRecord) -> None:
        with suppress(OSError):
            self._path(batch).unlink()

    def keep_only(self, batches: Iterable[BatchRecord]) -> None:
        """Remove all others, and drafts that a crash has left."""
        for path in set(self._folder.glob("*")) - {self._path(batch) for batch in batches}:
            with suppress(OSError):
                path.unlink()

    def _key(self, batch: BatchRecord, basis: str, until: int) -> bytes:
        gaps = self._records.gaps.overlapping(batch.unit, batch.culture_start, until)
        spans = sorted((gap.tag or "", gap.start, min(gap.end, until)) for gap in gaps)
        return fingerprint(self._code, basis, batch.data_version, until, spans).encode()

    def _path(self, batch: BatchRecord) -> Path:
        return self._folder / fingerprint(batch.id)[:32]
