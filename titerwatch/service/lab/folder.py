"""The watched folder. Its files are read where they are, and never moved or changed."""

import hashlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from titerwatch.connector.files.folders import table_files
from titerwatch.connector.files.limits import MAX_ANALYSER_BYTES
from titerwatch.errors import InputError
from titerwatch.service.alerts.raising import raise_alert
from titerwatch.service.lab.changes import LabSummary, store
from titerwatch.service.lab.results import match_again, preview
from titerwatch.service.site import Site
from titerwatch.storage.records.audit import Actor

_SETTLE_SECONDS = 3.0
_SCAN_SECONDS = 20.0
_MOST_REASONS, _MOST_REMARKS = 5, 20
_ACTOR = Actor("titerwatch", "found in the watched folder")


@dataclass
class _FolderMemory:
    """Each file's size and time of change when it was last seen, and when it was last read."""

    seen: dict[Path, tuple[int, float]] = field(default_factory=dict)
    read: dict[Path, tuple[int, float]] = field(default_factory=dict)
    others: set[Path] = field(default_factory=set)
    batches: int = 0


_memories: WeakKeyDictionary[Site, _FolderMemory] = WeakKeyDictionary()


def scan_folder(site: Site) -> list[str]:
    """Store the results of new and changed files. Returns the problems that a person should hear of."""
    memory = _memories.setdefault(site, _FolderMemory())
    if (batches := len(site.records.batches.all())) != memory.batches:
        match_again(site, Actor("titerwatch", "its batch is now on record"))
        memory.batches = batches
    folder = site.plant.lab.watch
    if folder is None:
        return []
    try:
        states = {path: _state(path) for path in table_files(folder)}
        others = {path for path in folder.iterdir() if not path.name.startswith((".", "~"))} - set(states)
    except OSError as error:
        return [f"Cannot read the lab folder {folder}: {error.strerror}. Check lab.watch, and the share."]
    for path in others - memory.others:
        kind = "a folder" if path.is_dir() else f"no table by its name, like any {path.suffix} file"
        _tell(site, path, [f"Not read: {path.name} is {kind}"])
    memory.others = others
    earlier, memory.seen = memory.seen, states
    memory.read = {path: state for path, state in memory.read.items() if path in states}
    problems, deadline = [], time.monotonic() + _SCAN_SECONDS
    # Oldest first, so that the latest correction stands.
    for path, state in sorted(states.items(), key=lambda item: item[1][1]):
        # A file that is still being written may end in half a number.
        settled = earlier.get(path, state) == state and abs(time.time() - state[1]) > _SETTLE_SECONDS
        if memory.read.get(path) == state or not settled or time.monotonic() > deadline:
            continue
        try:
            problems += _take(site, path, state)
        except OSError as error:
            problems.append(f"Cannot read the lab file {path}: {error.strerror}. It will be tried again.")
            continue
        except InputError as error:
            hint = (
                " For the watched folder, day_first and decimal are set in [lab]."
                if "--" in str(error)
                else ""
            )
            problems.append(f"A lab file was not read. {error}{hint}")
        memory.read[path] = state
    return problems


def files_wait(site: Site) -> bool:
    """Whether the last scan left a file for the next one."""
    return _memories[site].seen != _memories[site].read


def _state(path: Path) -> tuple[int, float]:
    status = path.stat()
    return status.st_size, status.st_mtime


def _take(site: Site, path: Path, state: tuple[int, float]) -> list[str]:
    if state[0] > MAX_ANALYSER_BYTES:
        raise InputError(f"{path} is larger than {MAX_ANALYSER_BYTES / 1e6:.0f} MB.")
    fingerprint = hashlib.sha256(path.name.encode(errors="replace") + path.read_bytes()).hexdigest()
    if site.records.lab.has_file(fingerprint):
        return []
    summary = preview(site, path)
    if _state(path) != state:
        return []
    with site.records.transaction():
        store(site, summary.changes, _ACTOR)
        site.records.lab.note_file(fingerprint, path.name)
        remarks = _remarks(summary)
        site.records.audit.append(
            _ACTOR, "lab file read", path.name, {"results": summary.text, "notes": remarks}
        )
        _tell(site, path, remarks)
    return _problems(path, summary)


def _problems(path: Path, summary: LabSummary) -> list[str]:
    waiting = [each.result for each in summary.changes if each.state == "unmatched" and each.is_to_be_stored]
    if not waiting:
        return []
    reasons = list(dict.fromkeys(f"{each.label or each.source}: {each.problem}" for each in waiting))
    shown = "; ".join(reasons[:_MOST_REASONS]) + "; and more" * (len(reasons) > _MOST_REASONS)
    return [f"{path.name} has unmatched results ({shown}). `titerwatch lab unmatched` lists them."]


def _remarks(summary: LabSummary) -> list[str]:
    kept = [
        f"The {each.result.measurement} of {each.result.written} for {each.result.batch} was not stored "
        "again, since it was corrected or withdrawn"
        for each in summary.changes
        if each.state == "kept" and each.result.batch
    ]
    return [*summary.notes, *kept, *(f"Not read: {text}" for text in summary.unread)]


def _tell(site: Site, path: Path, remarks: list[str]) -> None:
    """Nobody sees a reply here, so each remark is an alert. One that every file gives is raised once."""
    for remark in remarks[:_MOST_REMARKS]:
        text = f"{remark}." if path.name in remark else f"{path.name}: {remark}."
        raise_alert(site, "lab file", "info", text, key=remark.replace(path.name, ""), time=time.time_ns())
