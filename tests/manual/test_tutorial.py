"""The tutorial's commands as they stand in the page, and what it says that they show."""

import contextlib
import json
import re

import pandas as pd
import pytest

from rigs.command import titerwatch
from rigs.manual import TUTORIAL, blocks, commands, invoke, prose


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module", autouse=True)
def printed(folder):
    """What each command printed, by its name."""
    with contextlib.chdir(folder):
        return {each[0]: invoke(*each) for _, block in blocks(TUTORIAL, "sh") for each in commands(block)}


@pytest.fixture
def truth(folder):
    return pd.read_csv(folder / "exports" / "truth.csv", index_col="batch", parse_dates=["start"])


def claim(pattern):
    """The groups of a sentence that must stand in the page."""
    found = re.search(pattern, " ".join(prose(TUTORIAL).split()))
    assert found, f"The tutorial no longer says: {pattern}"
    return found.groups()


def report(folder, name):
    return json.loads((folder / name / "report.json").read_bytes())


def test_it_leads_through_the_commands_to_files_that_exist(printed, folder):
    assert list(printed) == ["example", "inspect", "replay", "explain", "review"]
    opened = re.findall(r"Open `(.*?)`", prose(TUTORIAL))
    assert [(folder / name).is_file() for name in opened] == [True] * 3


def test_the_exports_are_as_described(folder, truth):
    (count,) = claim(r"writes (\d+) synthetic batches .* The last six have a planted fault")
    tags, minutes = claim(r"(\d+) tags, every (\d+) minutes")
    files = sorted((folder / "exports" / "inline").iterdir())
    table = pd.read_csv(files[0], index_col=0, parse_dates=True)
    assert (len(files), len(table.columns)) == (int(count), int(tags))
    assert table.index[1] - table.index[0] == pd.Timedelta(minutes=int(minutes))
    assert list(truth.index) == [file.stem for file in files[-6:]]


def test_inspect_leaves_out_the_one_quoted_cell(printed):
    ((_, quoted),) = blocks(TUTORIAL, "text")
    (left,) = [line for line in printed["inspect"].splitlines() if line.startswith("Not read")]
    assert left.startswith(quoted.strip().removesuffix("…"))


def test_replay_warns_of_the_bad_batch_alone_and_early(folder, truth):
    good, bad, tag, day = claim(
        r"(\w+) gets no warning. (\w+)'s first warning names `(.*?)`, on (\d+ \w+), "
        "within half an hour of the fault and a week before harvest"
    )
    replayed = report(folder, "replayed")
    warnings = [alert for alert in replayed["alerts"] if alert["severity"] == "warning"]
    assert {each["batch"]: bool(each["warnings"]) for each in replayed["batches"]} == {good: False, bad: True}
    told = pd.Timestamp(warnings[0]["detected_at"])
    harvest = pd.Timestamp(pd.read_csv(folder / "exports" / "inline" / f"{bad}.csv")["timestamp"].iloc[-1])
    assert warnings[0]["tags"][0].startswith(tag)
    assert warnings[0]["updates"]
    assert f"{told:%d %B}" == day
    assert pd.Timedelta(0) <= told - truth.start[bad] <= pd.Timedelta(minutes=30)
    assert (harvest - told).days == 7


def test_explain_names_the_planted_origin_and_the_lot(folder, truth):
    (tag,) = claim(r"In all six bad batches the \*origin\*, .*? is `(.*?)`, and the headline says so")
    (label,) = claim(r"warns that the groups are confounded with `(.*?)`")
    explained = report(folder, "report")
    assert sorted(origin["batch"] for origin in explained["origins"]) == list(truth.index)
    for origin in explained["origins"]:
        assert origin["variable"].startswith(tag)
        assert abs(pd.Timestamp(origin["start"]) - truth.start[origin["batch"]]) <= pd.Timedelta(minutes=30)
    assert tag in explained["headline"]
    assert any(label in warning for warning in explained["warnings"])


def test_review_dates_the_fall_and_finds_the_lot(folder):
    batch, label = claim(r"dates the fall in titer to (\w+), and finds that `(.*?)` changed with that batch")
    shift = report(folder, "review")["shifts"][0]
    assert (shift["name"], shift["batch"]) == ("titer [g/L]", batch)
    assert shift["difference"] < 0
    assert (shift["labels"][0]["name"], shift["labels"][0]["batch"]) == (label, batch)


def test_the_example_overwrites_nothing(tmp_path):
    (tmp_path / "outcomes.csv").write_text("mine")
    assert "Name a new or empty folder" in titerwatch("example", tmp_path, status=2).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
