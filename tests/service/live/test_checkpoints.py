import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from collections import defaultdict, deque

import numpy as np
import pytest

from rigs.history import altered
from rigs.plants import T0, Bench, write_plant
from titerwatch.errors import HistorianUnavailable
from titerwatch.service.batches.history import earlier
from titerwatch.service.live import checkpoints, runner, watch
from titerwatch.service.live.checkpoints import fingerprint
from titerwatch.service.live.snapshot import freeze, thaw
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.backup import back_up
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import DAY_NS, HOUR_NS, SECOND
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.lab import LabResult

SHORT = Recipe(days=3, feed_days=(1, 2), gaps=0)
START = T0 + 40 * DAY_NS
ME = Actor("me", "a test")
CALCULATED = """
[units.R1.calculated]
exposure = "mean(integral(volume), 2h)"
cells = "volume * lab(vcd)"
"""


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """A checkpoint every two hours or so, and no rest between replays."""
    monkeypatch.setattr(watch, "_CHECKPOINT_CELLS", 1000)
    monkeypatch.setattr(runner, "_REPLAY_REST", 0)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    plant = Bench(write_plant(folder))
    with plant.site:
        for n in range(5):
            plant.whole_batch(simulate(n, name=f"H{n}", recipe=SHORT).batch, T0 + 5 * n * DAY_NS)
            plant.records.lab.add([LabResult(f"H{n}", "lactate", 1 + n / 50, day) for day in (1.0, 2.0)], ME)
    return folder / "data"


class Run:
    """A batch on a plant with history, which notes where each read of its rows begins and what is derived."""

    def __init__(self, history, folder, batch, extra="", rows=slice(None)):
        shutil.copytree(history, folder / "data")
        self.folder, self.derived = folder, {}
        self.open(extra)
        self.plant.signal("batch", "", START - SECOND)
        self.plant.signal("batch", "N", START)
        self.plant.rows(batch, START, rows)

    def open(self, extra):
        self.plant = Bench(write_plant(self.folder, extra))
        self.records, historian = self.plant.records, self.plant.site.historian
        read, self.reads = historian.read, []

        def noted(unit, tags, start, end):
            self.reads += [start] * ("volume" in tags and start >= START)
            return read(unit, tags, start, end)

        def derive(samples):
            keys = zip(map(samples.series.__getitem__, samples.index), samples.time.tolist(), strict=True)
            self.derived.update(zip(keys, samples.value.tolist(), strict=True))

        historian.read, historian.write_derived = noted, derive

    def reach(self, hours):
        self.plant.reach(START + round(hours * HOUR_NS))

    def hour_read_from_after_restart(self, hours=31):
        self.plant.restart()
        self.reads.clear()
        self.reach(hours)
        return round((self.reads[0] - START) / HOUR_NS)

    @property
    def files(self):
        return list((self.folder / "data" / "checkpoints").glob("*"))

    def told(self):
        alerts = [
            (a.id, a.kind, a.severity, a.text, a.time, a.tags, a.follows) for a in self.plant.alerts("N")
        ]
        return alerts, self.records.progress.transitions("N")


@pytest.fixture
def start(history, tmp_path):
    runs = []

    def make(*arguments, **options):
        runs.append(Run(history, tmp_path / str(len(runs)), *arguments, **options))
        return runs[-1]

    yield make
    for run in runs:
        run.plant.site.__exit__()


@pytest.fixture(scope="module")
def normal():
    return simulate(70, name="N", recipe=SHORT).batch


@pytest.fixture
def saved(start, normal):
    """With a checkpoint at hour 30."""
    run = start(normal)
    run.reach(30)
    return run


@pytest.mark.parametrize(
    ("seed", "extra"), [(0, ""), (1, CALCULATED), (2, '[phases]\nmethod = "paper"\nthreshold = 3.0')]
)
def test_restarts_at_random_moments_change_nothing(start, seed, extra, caplog):
    random = np.random.default_rng(seed)
    batch = simulate(60 + seed, name="N", recipe=SHORT).batch
    for tag, change in (
        ("air sparger", lambda x: x / 2),
        ("DO 1", lambda x: x - 40),
        ("DO 2", lambda x: x * 0),
    ):
        begins = random.uniform(0.3, 2.2) * 86400
        batch = altered(batch, tag, begins, begins + random.uniform(0.1, 0.4) * 86400, change)
    steady, restarted = runs = start(batch, extra), start(batch, extra)
    hours = np.sort(random.uniform(0.1, 71, 30))
    for run in runs:
        run.reach(0.05)
        run.records.lab.add([LabResult("N", "VCD", 3.0, 0.1)], ME)
    for number, hour in enumerate(hours):
        if random.random() < 0.4:
            restarted.plant.restart()
        for run in runs:
            if number == 20:
                run.records.lab.add([LabResult("N", "lactate", 4.0, 1.0)], ME)
            run.reach(hour)
        assert restarted.told() == steady.told()
    for run in runs:
        run.plant.signal("batch", "", START + 3 * DAY_NS)
        run.reach(80)
    assert restarted.told() == steady.told()
    # The paper's kernel works in single precision, and rounds by how the rows are split.
    assert restarted.derived == pytest.approx(steady.derived, rel=1e-4 if "paper" in extra else 0, abs=0)
    assert steady.plant.alerts("N", "warning") and steady.derived
    assert "checkpoint" not in caplog.text
    assert sum(time < START + HOUR_NS / 60 for time in restarted.reads) <= 3 + (hours < 2).sum()
    assert restarted.files == []


def test_a_restart_reads_only_what_came_after_the_checkpoint(saved):
    assert saved.hour_read_from_after_restart() == 30
    assert saved.files[0].stat().st_size < 500_000  # The baseline is not in it.


def test_late_samples_before_a_checkpoint_outdate_it_even_across_a_crash(saved, normal, monkeypatch):
    saved.plant.rows(normal, START, slice(600, 601))
    with monkeypatch.context() as crash, pytest.raises(SystemExit):
        crash.setattr(runner.LiveRunner, "_guarded", lambda *_: sys.exit())
        saved.reach(30)
    assert not saved.records.progress.arrivals() and saved.files
    assert saved.hour_read_from_after_restart() == 0


def test_late_samples_after_a_checkpoint_are_read_from_there(saved, normal):
    saved.reach(31)
    saved.plant.rows(normal, START, slice(30 * 60 + 30, 30 * 60 + 31))
    saved.reads.clear()
    saved.reach(31)
    assert [round((time - START) / HOUR_NS) for time in saved.reads] == [30]


def flip_a_bit(run):
    data = bytearray(run.files[0].read_bytes())
    data[len(data) // 2] ^= 1
    run.files[0].write_bytes(data)


def reopened(extra):
    def change(run):
        run.plant.site.__exit__()
        run.open(extra)

    return change


STALE = {
    "deleted": lambda run: shutil.rmtree(run.files[0].parent),
    "emptied": lambda run: run.files[0].write_bytes(b""),
    "flipped": flip_a_bit,
    "late sample": lambda run: run.records.progress.note_arrival("R1", "late", START, START),
    "gap": lambda run: run.records.gaps.add(Gap("R1", "volume", START, START + HOUR_NS, "lost")),
    "history": lambda run: run.records.batches.change("H1", ME, excluded="spilt"),
    "product": lambda run: run.records.batches.change("N", ME, product="other"),
    "harvest": lambda run: run.records.batches.change("N", ME, harvested=START + DAY_NS),
    "settings": reopened('[[expected]]\nname = "feed"\nat = "1d"\ntags = ["volume"]'),
    "tags": reopened(CALCULATED),
}


@pytest.mark.parametrize("change", STALE)
def test_a_stale_or_damaged_checkpoint_gives_way_to_a_replay(saved, change):
    STALE[change](saved)
    assert saved.hour_read_from_after_restart() == 0
    assert "analysis failed" not in {alert.kind for alert in saved.plant.alerts("N")}


def test_other_code_does_not_take_a_checkpoint(saved, monkeypatch):
    monkeypatch.setattr(checkpoints, "_code", lambda: "the next version")
    assert saved.hour_read_from_after_restart() == 0


def test_an_analysis_that_failed_starts_afresh(saved, monkeypatch):
    with monkeypatch.context() as fault:
        fault.setattr(watch.Watch, "update", lambda *_, **__: 1 / 0)
        saved.reach(30.5)
    assert saved.hour_read_from_after_restart() == 0


def test_a_lab_result_outdates_a_checkpoint_only_if_a_tag_rests_on_it(start, normal):
    run = start(normal, CALCULATED)
    run.reach(30)
    run.records.lab.add([LabResult("N", "lactate", 1.0, 1.0)], ME)
    assert run.hour_read_from_after_restart() == 30
    run.records.lab.add([LabResult("N", "VCD", 3.0, 1.0)], ME)
    assert run.hour_read_from_after_restart() == 0


def test_a_change_of_history_is_taken_up_before_a_restart_needs_it(saved):
    saved.records.batches.change("H1", ME, excluded="spilt")
    saved.reach(33)
    saved.reach(34)
    assert saved.hour_read_from_after_restart(35) == 34


def test_the_analysis_goes_on_where_no_checkpoint_can_be_written(start, normal, caplog):
    run = start(normal)
    (run.folder / "data" / "checkpoints").write_text("in the way")
    run.reach(30)
    assert "no new checkpoint" in caplog.text
    assert [alert.kind for alert in run.plant.alerts("N")] == ["expected transition"]


def test_derived_values_are_stored_before_a_checkpoint_passes_them(start, normal, monkeypatch):
    def refuse(samples):
        raise HistorianUnavailable("down")

    run = start(normal)
    with monkeypatch.context() as outage, pytest.raises(HistorianUnavailable):
        outage.setattr(run.plant.site.historian, "write_derived", refuse)
        run.reach(30)
    assert run.files == []
    run.reach(30)
    assert run.files and len(run.derived) > 1700


def test_a_backup_leaves_checkpoints_out(saved, tmp_path):
    back_up(saved.plant.site.plant, saved.plant.config, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert saved.files and not any("checkpoints" in name for name in archive.namelist())


def test_batches_that_end_meanwhile_do_not_crowd_out_the_history(bench):
    plant = bench("[outcome]\nhistory = 5")
    for n in range(6):
        plant.records.batches.add(BatchRecord(f"old {n}", f"U{n}", T0 + n, T0 + DAY_NS), ME)
        plant.records.batches.add(BatchRecord(f"sister {n}", f"U{n}", START + n, START + DAY_NS), ME)
    found = earlier(plant.site, BatchRecord("N", "R1", START))
    assert [batch.id for batch in found] == [f"old {n}" for n in range(1, 6)]


def test_staggered_batches_of_many_units_share_a_few_recent_histories(bench):
    plant, apart = bench(), 12 * DAY_NS // 40
    for n in range(120):
        start = T0 + n * apart
        plant.records.batches.add(BatchRecord(f"B{n}", f"U{n % 40}", start, start + 39 * apart), ME)
    running = [BatchRecord("N", "R1", T0 + n * apart) for n in range(120, 160)]
    histories = [tuple(earlier(plant.site, batch)) for batch in running]
    assert len({own[-1].id for own in histories}) == 5
    assert all(0 <= b.start - own[-1].end < 3 * DAY_NS for b, own in zip(running, histories, strict=True))


def test_a_fingerprint_is_the_same_in_every_process():
    code = (
        "from titerwatch.service.live.checkpoints import fingerprint\n"
        "print(fingerprint(frozenset('abcdefgh'), {'a': 1.5}))"
    )
    told = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert told.decode().strip() == fingerprint(frozenset("hgfedcba"), {"a": 1.5})


def test_a_snapshot_keeps_types_layouts_and_shared_memory():
    table = np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0).copy("K")
    records = np.ones(3, np.dtype([("flag", "?"), ("series", "f4", (2, 3))], align=True))
    given = {"shared": {"band": np.zeros(100_000)}}
    arrays = [table, table[::-1, 1], records, records["series"], np.empty((0, 3)), np.array(2)]
    others = [records[0], np.float32(1), defaultdict(list, a=[1]), deque([1], 4)]
    data = freeze((arrays, others, given["shared"]["band"]), given)
    thawed, thawed_others, band = thaw(data, given)
    assert band is given["shared"]["band"] and len(data) < 3000
    assert thawed_others == others and list(map(type, thawed_others)) == list(map(type, others))
    for before, after in zip(arrays, thawed, strict=True):
        assert np.array_equal(before, after) and (before.dtype, before.strides) == (
            after.dtype,
            after.strides,
        )
    assert thawed[2].dtype.isalignedstruct
    thawed[1][0, 0] = thawed[3][1] = -1
    assert thawed[0][-1, 1, 0] == thawed[2]["series"][1, 0, 0] == -1


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("os", "getcwd"),
        ("builtins", "getattr"),
        ("numpy", "ndarray"),
        ("titerwatch.analysis.compiled", "Path"),
        ("titerwatch.analysis.compiled", "compiled"),
        ("titerwatch.analysis.compiled", "zlib.crc32"),
        ("titerwatch.service.site", "Site"),
    ],
)
def test_a_snapshot_can_name_nothing_but_the_analysis_classes(module, name):
    with pytest.raises(pickle.UnpicklingError, match="no class of the analysis"):
        thaw(f"\x80\x05c{module}\n{name}\n.".encode("latin-1"), {})


def test_a_snapshot_reaches_no_method_of_what_is_given_and_holds_no_pointers():
    with pytest.raises(KeyError):
        thaw(freeze(print, {"baseline": {"x": print}}).replace(b"'x'", b"pop"), {"baseline": {}})
    with pytest.raises(pickle.UnpicklingError, match="numbers alone"):
        thaw(freeze(np.zeros(2), {}).replace(b"<f8", b"|O8"), {})
