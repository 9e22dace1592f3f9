"""Getting a data folder going again after damage. What cannot be read is moved aside, and never removed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from titerwatch.analysis.listing import listed
from titerwatch.config.plant import Plant
from titerwatch.errors import InputError
from titerwatch.service.alerts.raising import record_gap
from titerwatch.service.batches.signals import follow_signal
from titerwatch.service.recording.intake import gaps_in_historian
from titerwatch.service.runtime.folder_lock import hold_data_folder
from titerwatch.service.site import Site
from titerwatch.storage import layout
from titerwatch.storage.gap import Gap
from titerwatch.storage.historian.embedded.mending import relist
from titerwatch.storage.integrity import damaged_databases
from titerwatch.storage.locks import import_lock
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.held import as_samples
from titerwatch.storage.records.store import Records

_LOSSES = {
    layout.RECORDS: "The records begin anew, and the old reports were moved too.",
    layout.SPOOL: "Values that waited in it are lost, and the daemon will record a gap for them.",
    layout.USERS: "The console has no users now; add them again.",
    layout.CATALOGUE: "The latest samples were in it, and the daemon will record a gap for them.",
}


def repair(plant: Plant, actor: Actor, *, new_records: bool = False, batches: bool = False) -> list[str]:
    """Returns what was done. With `batches` or new records, the whole stored batch signal is gone over."""
    folder, done = plant.data_dir, list[str]()
    aside = folder / layout.DAMAGED / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"

    def set_aside(path: Path) -> None:
        target = aside / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        for ending in ("-wal", "-shm", ""):
            if (part := Path(f"{path}{ending}")).exists():
                part.rename(f"{target}{ending}")
        if target.exists():
            done.append(f"Moved {path} to {target}. {_LOSSES.get(path.name, '')}".strip())

    with hold_data_folder(folder), import_lock(folder):
        damaged = {each.path.name: each for each in damaged_databases(folder)}
        if (lost := damaged.get(layout.RECORDS)) and not new_records:
            raise InputError(
                f"{lost.path} {lost.fault}, and only a backup has its lab results, alerts and audit trail. "
                "Restore one, or give --new-records to go on with the samples alone."
            )
        for each in damaged.values():
            set_aside(each.path)
        if lost:
            # New revisions would be written over the old ones.
            set_aside(folder / layout.REPORTS)
            Records(folder, anew=True).close()
            done.append(
                "Made new records. If a unit or tag was ever renamed, give each earlier name to "
                "`titerwatch rename`, and then run `titerwatch repair --batches`."
            )
        with Site(plant) as site:
            if (folder / layout.EMBEDDED_FOLDER).exists():
                added, gaps = relist(folder / layout.EMBEDDED_FOLDER, set_aside)
                done += [f"Listed {added} file(s) of samples again."] * bool(added)
                done += _record_losses(site, gaps)
            if layout.CATALOGUE in damaged:
                _miss_latest_samples(site)
            for unit in plant.units if lost else ():
                for gap in gaps_in_historian(site, unit):
                    site.records.gaps.add(gap)
            if lost or batches:
                done += _work_out_batches(site)
            if done:
                site.records.audit.append(actor, "data folder repaired", "data folder", {"done": done})
    return done


def _record_losses(site: Site, gaps: list[Gap]) -> Iterator[str]:
    """A value that a tag still holds is stored again, or the one before it would seem to hold."""
    names, held = site.records.naming.history(), site.records.held_values()
    for gap in gaps:
        gap = replace(gap, unit=names.unit(gap.unit), tag=gap.tag and names.tag(gap.unit, gap.tag))
        record_gap(site, gap)
        site.records.progress.note_arrival(gap.unit, "late", gap.start, gap.end)
        if gap.tag is None:
            site.historian.write(
                as_samples([each for each in held.of(gap.unit) if gap.start < each.time < gap.end])
            )
            yield f"Recorded a gap on {gap.unit} for a lost file."


def _miss_latest_samples(site: Site) -> None:
    """Have the daemon look for a sample just after those in the files, and so find where the loss begins."""
    for unit, (tag, time) in site.records.progress.witnesses().items():
        if (extent := site.historian.extent(unit)) and time <= extent[1]:
            site.records.progress.set_witness(unit, tag, extent[1] + 1)


def _work_out_batches(site: Site) -> Iterator[str]:
    for unit in site.plant.units:
        if extent := site.historian.extent(unit):
            before = site.records.batches.all(unit)
            follow_signal(site, unit, extent[0], site.records.progress.watermarks().get(unit, extent[1] + 1))
            if changed := [each.id for each in site.records.batches.all(unit) if each not in before]:
                yield f"Worked out {len(changed)} batch(es) of {unit} from its signal: {listed(changed)}."
