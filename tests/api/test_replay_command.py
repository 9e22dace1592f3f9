import json

import pandas as pd
import pytest

import titerwatch as package
from rigs.command import titerwatch
from titerwatch.simulator.campaign import inline_table, write_files
from titerwatch.simulator.plant.campaign import plant_campaign

TABLES = ["--inline", "inline", "--offline", "offline", "--outcomes", "outcomes.csv", "--outcome", "group"]


@pytest.fixture(scope="module")
def made():
    return plant_campaign(3, good=8, bad=1, causes=["air cut"], interval=900)


@pytest.fixture(scope="module")
def folder(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    write_files(made, folder)
    return folder


def played(made, **options):
    tables = {run.batch.name: inline_table(run.batch) for run in made.runs}
    return package.replay(
        tables, outcomes=pd.Series(made.groups, index=list(tables)), outcome="group", **options
    )


def test_the_command_tells_the_fault_in_the_files_own_times_and_writes_a_page(made, folder, tmp_path):
    (run,) = [run for run in made.runs if run.fault]
    options = [*TABLES, "--good", "good", "--batch", run.batch.name.lower()]
    printed = json.loads(titerwatch("replay", *options, "--json", "--out", tmp_path, cwd=folder).stdout)
    assert printed == json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert {alert["batch"] for alert in printed["alerts"]} == {run.batch.name}
    first = next(
        alert for alert in printed["alerts"] if alert["severity"] == "warning" and "air" in alert["text"]
    )
    start, told = (
        (pd.Timestamp(first[key]) - run.batch.clock.origin).total_seconds()
        for key in ("start", "detected_at")
    )
    assert first["tags"][0] == "air sparger" and run.fault.start <= start <= told <= run.fault.start + 3600
    assert first["text"] in (tmp_path / "report.html").read_text("utf-8")
    assert "Bad batches with a warning: 1 of 1." in titerwatch("replay", *options, cwd=folder).stdout


def test_batches_too_large_to_hold_are_read_again_with_the_same_result(made, monkeypatch):
    options = {"good": "good", "batches": [run.batch.name.lower() for run in made.runs[-2:]]}
    with monkeypatch.context() as patch:
        patch.setattr("titerwatch.api.replay.read_inline", lambda *_: iter(()))
        held = played(made, **options)
    monkeypatch.setattr("titerwatch.api.replay.HELD_BYTES", made.runs[-2].batch.values.nbytes * 1.5)
    assert len(held["batches"]) == 2 and played(made, **options) == held


def test_each_batch_is_played_against_the_rest_and_named_ones_are_all_kept_out(made):
    assert played(made, good="good").batches.groupby("good")["history"].max().to_dict() == {False: 8, True: 7}
    named = [run.batch.name for run in made.runs if not run.fault][:4]
    result = played(made, bad="bad", batches=named)
    assert result.batches["history"].tolist() == [4] * 4
    assert "Departures need 5 other good batches" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good": "good", "batches": ["B999"]}, "no inline data of a batch B999"),
        ({"good": "fine"}, "none is good"),
        ({"threshold": 3.0}, "none is good"),
        ({"good": "good", "product": "other"}, "the product 'other'"),
    ],
)
def test_a_mistake_is_named(made, options, message):
    with pytest.raises(package.InputError, match=message):
        played(made, **options)
