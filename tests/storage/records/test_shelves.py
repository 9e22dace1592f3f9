import json
import time
from contextlib import closing

import pytest

from rigs.command import titerwatch
from titerwatch.errors import InputError
from titerwatch.storage.database import Database
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.audit import Actor, Audit
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.schema import MIGRATIONS
from titerwatch.storage.records.store import Records

NIGHT = Actor("night shift", "probe is being replaced")


@pytest.fixture
def records(tmp_path):
    with Records(tmp_path / "data") as opened:
        opened.batches.add(BatchRecord("B1", "R1", DAY_NS), NIGHT)
        warn(opened, "first", "B1")
        opened.alerts.shelve("first", 86_400, NIGHT)
        yield opened


def warn(records, name, batch):
    records.alerts.add(Alert(name, "frozen probe", "warning", "Stuck.", 0, "R1", batch, ("pH",)), ["mail"])


def heard(records):
    """What is open, which must also be what is due to be sent."""
    due = {alert.id for alert in records.alerts.pending("mail", time.time_ns())}
    assert due == {alert.id for alert in records.alerts.open()}
    return due


def test_a_shelf_ends_with_its_batch_and_never_silences_another(records):
    warn(records, "again", "B1")
    warn(records, "next", "B2")
    records.batches.change("B1", NIGHT, notes="no end")
    assert heard(records) == {"next"}
    records.batches.change("B1", NIGHT, end=2 * DAY_NS)
    assert heard(records) == {"first", "again", "next"}
    assert records.alerts.shelves() == []


def test_an_alert_of_a_batch_that_has_ended_is_not_shelved(records, tmp_path):
    (tmp_path / "plant.toml").touch()
    records.batches.change("B1", NIGHT, end=2 * DAY_NS)
    given = ("--for", "8h", "--why", "known", "--config", tmp_path / "plant.toml")
    assert "B1 has ended" in titerwatch("alerts", "shelve", "first", *given, status=2).stderr
    assert heard(records) == {"first"}


def test_a_shelf_stays_listed_after_acknowledgement_until_it_is_lifted(records):
    warn(records, "again", "B1")
    records.alerts.acknowledge("first", Actor("day shift"))
    (shelf,) = records.alerts.shelves()
    assert (shelf.id, shelf.shelved_by, shelf.shelved_why) == ("again", NIGHT.who, NIGHT.why)
    records.alerts.unshelve("first", Actor("day shift"))
    warn(records, "later", "B1")
    assert heard(records) == {"again", "later"}
    assert records.audit.entries("B1")[-1].action == "shelf lifted"
    with pytest.raises(InputError, match="no shelf"):
        records.alerts.unshelve("first", NIGHT)


def test_commands_list_and_lift_shelves_and_tell_whoever_acknowledges_second(records, tmp_path):
    (tmp_path / "plant.toml").touch()

    def alerts(*arguments):
        return titerwatch("alerts", *arguments, "--config", tmp_path / "plant.toml").stdout

    assert NIGHT.why in alerts("shelves")
    alerts("unshelve", "first")
    assert heard(records) == {"first"}
    assert json.loads(alerts("shelves", "--json")) == []
    records.alerts.acknowledge("first", NIGHT)
    assert "night shift had acknowledged" in alerts("ack", "first", "--why", "new probe is in")
    assert records.alerts.get("first").acknowledged_by == "night shift"
    assert records.audit.entries("B1")[-1].why == "new probe is in"


def test_a_shelf_of_format_1_says_who_made_it_and_why(tmp_path):
    until = time.time_ns() + DAY_NS
    with closing(Database(tmp_path / "records.db", MIGRATIONS[:1])) as old:
        row = "'a', 'recording', 'warning', 'Skew.', 0, NULL, NULL, '[]', 0, NULL, NULL, NULL, ?"
        old.query(f"INSERT INTO alerts VALUES ({row})", until)
        Audit(old).append(NIGHT, "alert shelved", "a", {"alert": "a", "until": until})
    with Records(tmp_path) as records:
        (shelf,) = records.alerts.shelves()
    assert (shelf.shelved_until, shelf.shelved_by, shelf.shelved_why) == (until, NIGHT.who, NIGHT.why)
