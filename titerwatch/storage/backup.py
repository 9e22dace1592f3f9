"""A data folder as one ZIP file, made while the daemon runs, and its restoring."""

import json
import os
import shutil
import sqlite3
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath

from filelock import Timeout

from titerwatch import __version__
from titerwatch.config.plant import Plant
from titerwatch.errors import InputError
from titerwatch.storage.drafts import drafting
from titerwatch.storage.historian.embedded.pieces import removal_lock
from titerwatch.storage.integrity import require_sound_databases
from titerwatch.storage.layout import CATALOGUE, CHECKPOINTS, DAMAGED, EMBEDDED_FOLDER, FILES, SPOOL
from titerwatch.storage.locks import daemon_lock

FORMAT = 1
SETTINGS_COPY = "settings-at-backup.toml"
_MANIFEST = "backup.json"
_STAGING = ".restoring"
_CATALOGUE = f"{EMBEDDED_FOLDER}/{CATALOGUE}"
_SAMPLE_FILES = f"{EMBEDDED_FOLDER}/{FILES}/"
# In this order, each copy holds all that the ones before it count on: a value leaves the spool only after
# the records and the historian have it, and a batch is recorded only after its samples are stored.
_DATABASE_ORDER = {SPOOL: 0, _CATALOGUE: 2}
_LEFT_OUT = (_SAMPLE_FILES, "lost+found/", f"{DAMAGED}/", f"{CHECKPOINTS}/")
_PASSING = ("*.lock", "*.tmp", "*.db-wal", "*.db-shm", "*.db-journal", "Thumbs.db")


@dataclass(frozen=True)
class Manifest:
    """`influxdb` says where the samples are, if they are not in the backup."""

    created: str
    influxdb: str | None
    version: str = __version__
    format: int = FORMAT


def back_up(plant: Plant, settings: Path, out: Path) -> Manifest:
    """Only its owner can read the file, since it holds private keys."""
    folder = plant.data_dir
    if not any(folder.glob("*.db")):
        raise InputError(f"There is nothing to back up in {folder}. Check data_dir in {settings}.")
    if out.exists():
        raise InputError(f"{out} exists, and a backup overwrites nothing. Choose a new name.")
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is inside the data folder. Put the backup elsewhere, best on another disk.")
    require_sound_databases(folder)
    influxdb = f"database {plant.historian.database!r} at {plant.historian.url}" if plant.historian else None
    manifest = Manifest(datetime.now(UTC).isoformat(timespec="seconds"), influxdb)
    with ExitStack() as stack:
        file = stack.enter_context(drafting(out, mode=0o600))
        archive = stack.enter_context(
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)
        )
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=out.parent)))
        if (folder / EMBEDDED_FOLDER).exists():
            stack.enter_context(removal_lock(folder / EMBEDDED_FOLDER))
        archive.writestr(_MANIFEST, json.dumps(asdict(manifest), indent=1))
        archive.write(settings, f"data/{SETTINGS_COPY}")
        databases = [name for name in _lasting_files(folder) if name.endswith(".db")]
        sample_files = []
        for name in sorted(databases, key=lambda name: _DATABASE_ORDER.get(name, 1)):
            sample_files += _add_database(archive, folder, name, scratch / "copy.db")
        for name in sample_files:
            archive.write(folder / name, f"data/{name}", zipfile.ZIP_STORED)
        # Listed only now, so that every report that the records name is among them.
        for name in _lasting_files(folder):
            if not name.endswith(".db"):
                with suppress(FileNotFoundError):
                    archive.write(folder / name, f"data/{name}")
    return manifest


def _lasting_files(folder: Path) -> Iterator[str]:
    """All but the historian's Parquet files, and what only a running process needs."""

    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        folders[:] = [each for each in folders if f"{here / each}/" not in _LEFT_OUT]
        for name in (here / each for each in sorted(files)):
            if str(name) not in ("status.json", SETTINGS_COPY) and not any(map(name.match, _PASSING)):
                yield str(name)


def _add_database(archive: zipfile.ZipFile, folder: Path, name: str, copy: Path) -> list[str]:
    """Add one moment of a database that is in use. Returns the sample files that this moment refers to."""
    try:
        with (
            closing(sqlite3.connect(folder / name, timeout=60)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            listing = "SELECT file FROM pieces WHERE file IS NOT NULL"
            files = [_SAMPLE_FILES + row[0] for row in target.execute(listing)] if name == _CATALOGUE else []
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot copy {folder / name}: {error}. No backup was written.") from error
    shutil.copymode(folder / name, copy)
    archive.write(copy, f"data/{name}")
    copy.unlink()
    return files


def restore(backup: Path, folder: Path) -> Manifest:
    """Unpack into a folder that is new or empty. Nothing appears there until all has passed its checksum."""
    try:
        with zipfile.ZipFile(backup) as archive:
            manifest = _read_manifest(archive, backup)
            members = [
                (each, _inside(each, backup)) for each in archive.infolist() if each.filename != _MANIFEST
            ]
            _require_empty(folder)
            folder.mkdir(parents=True, exist_ok=True)
            with daemon_lock(folder).acquire(timeout=0):
                _require_empty(folder)
                _unpack(archive, members, folder)
    except Timeout:
        raise InputError(f"titerwatch is running on {folder}. Stop it first.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{backup} is damaged, or is no backup ({error}). Nothing was restored.") from error
    return manifest


def _read_manifest(archive: zipfile.ZipFile, backup: Path) -> Manifest:
    try:
        with archive.open(_MANIFEST) as file:
            stored = json.loads(file.read(65_536))
        if stored["format"] <= FORMAT:
            return Manifest(**stored)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{backup} is not a titerwatch backup: it has no readable {_MANIFEST}.") from error
    raise InputError(
        f"{backup} has format {stored['format']}, and this titerwatch knows formats up to {FORMAT}. "
        "Install a newer titerwatch."
    )


def _inside(member: zipfile.ZipInfo, backup: Path) -> Path:
    """Where a member belongs in the data folder. Windows rules apply, as they are the stricter ones."""
    top, *parts = PureWindowsPath(member.filename).parts or [""]
    is_link = stat.S_ISLNK(member.external_attr >> 16)
    if top != "data" or is_link or any(not part.strip(". ") or PureWindowsPath(part).drive for part in parts):
        raise InputError(
            f"{backup} holds {member.filename!r}, which is no file of a data folder. Nothing was restored."
        )
    return Path(*parts)


def _require_empty(folder: Path) -> None:
    harmless = {Path(daemon_lock(folder).lock_file).name, "lost+found", _STAGING}
    if folder.exists() and {each.name for each in folder.iterdir()} - harmless:
        raise InputError(
            f"{folder} is not empty, and a restore overwrites nothing. Move it away, or use --into."
        )


def _unpack(archive: zipfile.ZipFile, members: list[tuple[zipfile.ZipInfo, Path]], folder: Path) -> None:
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    needed, free = sum(member.file_size for member, _ in members), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"The backup needs {needed / 1e6:,.0f} MB, and {folder} has {free / 1e6:,.0f} MB free."
        )
    staging.mkdir(mode=0o700)
    try:
        for member, name in members:
            if member.is_dir():
                continue
            path = staging / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, path.open("xb") as target:
                shutil.copyfileobj(source, target)
                target.flush()
                os.fsync(target.fileno())
            path.chmod(0o600 | (member.external_attr >> 16) & 0o064)
        for entry in list(staging.iterdir()):
            entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
