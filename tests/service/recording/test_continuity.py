"""A historian that is new, emptied, forgetful, or ahead of a restored data folder."""

import shutil
import time

import numpy as np
import pytest

from rigs.plants import Bench, write_plant
from rigs.samples import listed, samples
from titerwatch.service.batches.runs import read_states
from titerwatch.service.reading import GridReader
from titerwatch.service.recording.continuity import Continuity
from titerwatch.service.repair import repair
from titerwatch.storage.backup import back_up, restore
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import DAY_NS, FOREVER, SECOND
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.spool import Spool

MINUTE = 60 * SECOND
START = (time.time_ns() - DAY_NS) // MINUTE * MINUTE
SETPOINT, FAST = "temperature", "pH 1"


class Recording(Bench):
    """A bench whose samples take the daemon's way to the historian. Times are minutes from START."""

    def restart(self):
        super().restart()
        self.continuity = Continuity(self.site, self.intake.on_gap)
        Spool(self.site.plant.data_dir).close()

    def take(self, *rows):
        taken = samples([("R1", tag, START + minute * MINUTE, value) for minute, tag, value in rows])
        refused = self.continuity.write(taken)
        if not refused:
            self.intake.on_stored(taken)
        return refused

    def run(self, first, stop):
        self.take(*((minute, FAST, minute) for minute in range(first, stop)))
        self.reach(START + stop * MINUTE)
        self.continuity.tend(lambda unit: START + stop * MINUTE)
        self.reach(START + stop * MINUTE)

    def begin(self):
        self.take((-9, "batch", ""), (-5, SETPOINT, 36.8), (0, "batch", "B1"))
        self.run(0, 10)

    def grid(self, tag, first, stop):
        reader = GridReader(self.records, self.site.historian, "R1", [tag], START + first * MINUTE, MINUTE)
        return [None if np.isnan(value) else value for value in reader.read(START + stop * MINUTE)[1][:, 0]]

    def gaps(self):
        found = self.records.gaps.overlapping("R1", 0, FOREVER)
        return [(gap.tag, *(round((at - START) / MINUTE) for at in (gap.start, gap.end))) for gap in found]

    def batches(self):
        return [
            (b.id, (b.start - START) // MINUTE, b.end and (b.end - START) // MINUTE)
            for b in self.records.batches.all()
        ]

    def warnings(self):
        return sorted(alert.kind for alert in self.records.alerts.open())


@pytest.fixture
def start(tmp_path, influxd, database):
    """Stops the recording that runs, and starts one on the embedded store or on a database."""
    running = []

    def stop():
        while running:
            running.pop().site.__exit__()

    def start(kind, meanwhile=lambda: None):
        stop()
        meanwhile()
        historian = (
            f'[historian]\nurl = "{influxd.url}"\ndatabase = "{database}{kind.removeprefix("influxdb")}"'
        )
        running.append(Recording(write_plant(tmp_path, "" if kind == "embedded" else historian)))
        return running[0]

    yield start
    stop()


@pytest.mark.parametrize(
    ("old", "new"), [("embedded", "influxdb"), ("influxdb", "embedded"), ("influxdb", "influxdb2")]
)
def test_a_new_historian_gets_the_held_values_and_a_gap_for_the_rest(start, old, new):
    start(old).begin()
    plant = start(new)
    plant.run(10, 20)
    plant.take((20, "batch", ""))
    plant.run(20, 30)
    assert plant.grid(SETPOINT, 0, 30) == [36.8] * 30
    assert plant.grid(FAST, 0, 30) == [None] * 10 + list(range(10, 30))
    assert ("pH 1", 0, 10) in plant.gaps()
    assert SETPOINT not in [tag for tag, *_ in plant.gaps()]
    assert plant.batches() == [("B1", 0, 20)]
    assert plant.warnings().count("historian lost samples") == 1


def test_a_database_that_vanishes_mid_batch_is_told_of(start, influxd, database):
    plant = start("influxdb")
    plant.begin()
    plant.take((10, SETPOINT, 33))
    plant.run(10, 15)
    influxd.query(f'DROP DATABASE "{database}"')
    plant.run(15, 20)
    plant.run(20, 25)
    assert plant.grid(SETPOINT, 0, 25) == [None] * 10 + [33] * 15
    assert {(FAST, 0, 15), (SETPOINT, -5, 10)} <= set(plant.gaps())
    assert plant.batches() == [("B1", 0, None)]
    assert plant.warnings().count("historian lost samples") == 1


def test_finished_batches_keep_their_reports_when_the_historian_is_changed(start):
    plant = start("embedded")
    plant.begin()
    plant.take((10, "batch", ""))
    plant.run(10, 15)
    plant = start("influxdb")
    plant.run(15, 20)
    assert [gap for gap in plant.gaps() if gap[0] == FAST] == [(FAST, 0, 10), (FAST, 10, 15)]
    assert plant.records.batches.get("B1").data_version == 0


def test_samples_that_a_finished_batch_loses_are_a_gap_until_they_are_back(start):
    plant = start("influxdb")
    plant.take((-99, SETPOINT, 35), (-99, "batch", ""), (0, "batch", "B1"))
    plant.run(-20, 10)
    plant.take((10, "batch", ""), (12, SETPOINT, 33))
    plant.run(10, 15)
    # As when InfluxDB is put back to an old backup, and later to a newer one.
    plant.site.historian.delete("R1", START + 5 * MINUTE, FOREVER)
    plant.run(15, 20)
    assert plant.grid(FAST, 0, 20) == [0, 1, 2, 3, 4] + [None] * 10 + list(range(15, 20))
    assert plant.grid(SETPOINT, 0, 14) == [35] * 4 + [None] * 8 + [33] * 2
    plant.take(*((minute, FAST, minute) for minute in range(5, 15)))
    plant = start("influxdb")
    plant.run(20, 21)
    assert plant.grid(SETPOINT, 0, 14) == [35] * 12 + [33] * 2
    assert plant.gaps() == [(FAST, 14, 15)]


def test_a_catalogue_that_is_lost_just_after_a_compaction_leaves_a_gap(start, tmp_path, eager_compaction):
    plant = start("embedded")
    plant.begin()
    plant.site.historian.maintain()
    plant.take((12, SETPOINT, 33), *((minute, FAST, minute) for minute in range(10, 15)))

    def lose_and_repair():
        (tmp_path / "data/historian/catalogue.db").unlink()
        repair(plant.site.plant, Actor("me"))

    plant = start("embedded", lose_and_repair)
    plant.run(15, 20)
    assert plant.grid(FAST, 8, 17) == [8, 9] + [None] * 5 + [15, 16]
    assert plant.grid(SETPOINT, 11, 14) == [None, 33, 33]


@pytest.mark.parametrize("kind", ["embedded", "influxdb"])
def test_new_records_get_the_gaps_back(start, tmp_path, kind):
    plant = start(kind)
    plant.begin()
    plant.continuity.on_gap(Gap("R1", None, START + 9 * MINUTE, START + 12 * MINUTE, "the server restarted"))
    plant.run(12, 20)

    def lose_and_repair():
        (tmp_path / "data/records.db").unlink()
        repair(plant.site.plant, Actor("me"), new_records=True)

    assert start(kind, lose_and_repair).grid(FAST, 9, 13) == [9, None, None, 12]


@pytest.mark.parametrize("kind", ["embedded", "influxdb"])
def test_an_ordinary_restart_adds_nothing(start, kind):
    start(kind).begin()
    plant = start(kind)
    plant.continuity.on_gap(Gap("R1", FAST, START + 9 * MINUTE, START + 12 * MINUTE, "the server restarted"))
    plant.run(12, 20)
    assert (plant.gaps(), plant.warnings()) == ([(FAST, 9, 12)], ["lost data"])
    assert listed(plant.site.historian.read("R1", [SETPOINT], 0, FOREVER)[SETPOINT]) == [
        (START - 5 * MINUTE, 36.8, 0)
    ]


def test_the_samples_of_a_lost_catalogue_and_the_span_of_a_lost_spool_become_gaps(start, tmp_path):
    start("embedded").begin()
    plant = start("embedded", (tmp_path / "data/historian/catalogue.db").unlink)
    plant.run(10, 15)
    assert (FAST, 0, 10) in plant.gaps()
    plant = start("embedded", (tmp_path / "data/spool.db").unlink)
    plant.run(30, 31)
    assert plant.gaps()[-1] == (None, 15, 31)
    assert plant.grid(SETPOINT, 14, 33) == [36.8] * 2 + [None] * 15 + [36.8] * 2


def test_values_older_than_a_retention_policy_are_stored_as_held_now(start, influxd, database):
    influxd.query(f'CREATE DATABASE "{database}" WITH DURATION 30d')
    plant, days = start("influxdb"), 1440
    assert len(plant.take((-40 * days, SETPOINT, 36.8), (-35 * days, "batch", "B1"))) == 2
    plant.take((-28 * days, "volume", 900))
    plant.run(0, 1)
    plant.run(1, 10)
    assert plant.batches() == [("B1", 0, None)]
    assert plant.grid(SETPOINT, 0, 10) == [36.8] * 10
    # As the policy will do in two days.
    plant.site.historian.delete("R1", 0, START - DAY_NS)
    assert plant.grid("volume", 0, 10) == [900] * 10
    assert "historian lost samples" not in plant.warnings()


def test_after_a_restore_what_influxdb_holds_is_no_gap_and_gives_its_batches(start, tmp_path):
    plant = start("influxdb")
    plant.begin()
    back_up(plant.site.plant, plant.config, tmp_path / "backup.zip")
    plant.take(
        (20, "batch", ""), (25, "batch", "B2"), (30, SETPOINT, 33), (40, "batch", ""), (45, "batch", "B3")
    )
    plant.continuity.on_gap(
        Gap("R1", SETPOINT, START + 12 * MINUTE, START + 15 * MINUTE, "the server restarted")
    )
    plant.run(10, 51)

    def bring_back():
        shutil.rmtree(tmp_path / "data")
        restore(tmp_path / "backup.zip", tmp_path / "data")

    plant = start("influxdb", bring_back)
    plant.records.progress.recheck_signal("R1")
    plant.reach(START + 10 * MINUTE)
    # What acquisition finds: each tag is unknown from the backup until the value that it now has.
    for tag, end in ((SETPOINT, 30), ("batch", 45), (FAST, 60)):
        plant.continuity.on_gap(
            Gap("R1", tag, START + 9 * MINUTE, START + end * MINUTE, "messages were lost")
        )
    plant.run(60, 65)
    assert plant.batches() == [("B1", 0, 20), ("B2", 25, 40), ("B3", 45, None)]
    assert plant.gaps() == [(None, 12, 15), (FAST, 50, 60)]
    assert plant.grid(SETPOINT, 0, 65) == [36.8] * 13 + [None] * 3 + [36.8] * 14 + [33] * 35


def test_after_a_lost_spool_a_held_value_is_not_stored_again_under_a_wrong_stamp(start, tmp_path):
    start("embedded").begin()
    plant = start("embedded", (tmp_path / "data/spool.db").unlink)
    plant.take((-3, "batch", "B1"), (11, SETPOINT, 36.8))
    plant.take((12, SETPOINT, 33), (13, SETPOINT, 36.8))
    plant.take((14, SETPOINT, 36.8))
    plant.run(11, 15)
    assert plant.batches() == [("B1", 0, None)]
    times = plant.site.historian.read("R1", [SETPOINT], 0, FOREVER)[SETPOINT].time
    assert ((times - START) // MINUTE).tolist() == [-5, 12, 13, 14]


def test_a_spool_that_is_lost_before_any_watermark_leaves_a_gap(start, tmp_path):
    start("embedded").take((0, FAST, 0))
    plant = start("embedded", (tmp_path / "data/spool.db").unlink)
    plant.run(5, 6)
    assert plant.gaps() == [(None, 0, 6)]


@pytest.mark.parametrize("kind", ["embedded", "influxdb"])
@pytest.mark.parametrize(("tended", "end"), [(True, 31), (False, 33)])
def test_the_gap_of_a_lost_spool_outlives_the_records(start, tmp_path, kind, tended, end):
    start(kind).begin()
    plant = start(kind, (tmp_path / "data/spool.db").unlink)
    plant.take((30, FAST, 30))
    if tended:
        # The live job has yet to move its watermark.
        plant.continuity.tend(lambda unit: START + 31 * MINUTE)

    def lose_and_repair():
        (tmp_path / "data/records.db").unlink()
        repair(plant.site.plant, Actor("me"), new_records=True)

    plant = start(kind, lose_and_repair)
    plant.run(31, 33)
    plant.run(33, 36)
    assert plant.gaps() == [(None, 10, end)]
    assert plant.grid(FAST, 34, 36) == [34, 35]
    assert start(kind, lose_and_repair).gaps() == [(None, 10, end)]


def test_the_value_before_a_lost_file_does_not_hold_beyond_it(start, tmp_path, eager_compaction):
    plant, day = start("embedded"), 1440
    plant.take((-3 * day, SETPOINT, 36.8), (-3 * day, "volume", 900))
    plant.take((-2 * day, SETPOINT, 33), (-2 * day, "volume", 950), (5, "volume", 990))
    plant.run(0, 10)
    plant.site.historian.maintain()

    def lose_and_repair():
        sorted(tmp_path.glob("data/historian/parquet/raw-*/*.parquet"))[1].unlink()
        repair(plant.site.plant, Actor("me"))

    plant.records.naming.rename_tag("R1", "volume", "level", Actor("me"))
    plant = start("embedded", lose_and_repair)
    assert plant.grid(SETPOINT, 4, 6) == [33, 33]
    assert plant.grid("level", 4, 6) == [None, 990]


def test_a_write_that_lands_after_the_loss_was_measured_does_not_withdraw_its_gap(start, monkeypatch):
    start("embedded").begin()
    plant = start("influxdb")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(plant.site.historian, "write", lambda _: 1 / 0)
        plant.take((10, FAST, 10), (11, FAST, 11))
    plant.continuity.tend(lambda unit: None)
    plant.run(10, 15)
    plant = start("influxdb")
    plant.run(15, 20)
    assert (FAST, 0, 11) in plant.gaps()


def test_an_id_from_before_lost_samples_is_not_taken_to_hold_inside_their_gap(start):
    plant = start("influxdb")
    plant.begin()
    plant.take((20, "batch", "B2"), (40, "batch", "B3"))
    plant.run(10, 50)
    plant.site.historian.delete("R1", START + 5 * MINUTE, FOREVER)
    plant.run(50, 55)
    assert [each.name for each in read_states(plant.site, "R1", START + 30 * MINUTE)] == ["", "B3"]
    recorded = plant.batches()
    plant.records.progress.recheck_signal("R1", START + 39 * MINUTE)
    plant.run(55, 60)
    assert plant.batches() == recorded == [("B1", 0, 20), ("B2", 20, 40), ("B3", 40, None)]
