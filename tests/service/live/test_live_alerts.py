import shutil

import numpy as np
import pandas as pd
import pytest

import titerwatch
from rigs.history import altered
from rigs.plants import T0, Bench, write_plant
from titerwatch.analysis.monitor.forecast_features import case_courses
from titerwatch.service.batches.cases import inputs_of
from titerwatch.service.live.baselines import Baselines
from titerwatch.service.live.forecasts import update_forecasts
from titerwatch.service.live.hindsight import hindsight
from titerwatch.simulator.campaign import inline_table
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import DAY_NS, SECOND
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.lab import LabResult

SHORT = Recipe(days=4, feed_days=(1, 2, 3), gaps=0)
NEW_START = T0 + 40 * DAY_NS


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    plant = Bench(write_plant(folder))
    with plant.site:
        for number in range(5):
            plant.whole_batch(
                simulate(number, name=f"H{number}", recipe=SHORT).batch, T0 + 5 * number * DAY_NS
            )
    return folder / "data"


@pytest.fixture
def taught(history, bench, tmp_path):
    shutil.copytree(history, tmp_path / "data")
    return bench()


def begin(plant, start=NEW_START):
    plant.signal("batch", "", start - SECOND)
    plant.signal("batch", "N", start)


def transitions(plant):
    return [(a.kind, a.time, a.tags) for a in plant.alerts("N") if "transition" in a.kind]


def test_the_first_batch_alerts_on_each_feed_as_information(bench):
    plant, run = bench(), simulate(50, name="N", recipe=SHORT)
    plant.whole_batch(run.batch, T0)
    for feed in run.truth.feeds:
        assert any(
            abs((a.time - T0) / SECOND - feed.start) < 900 and "volume" in a.text for a in plant.alerts("N")
        )
    assert plant.alerts("N", "warning") == []


def test_a_normal_batch_raises_no_warning(taught):
    taught.whole_batch(simulate(51, name="N", recipe=SHORT).batch, NEW_START)
    assert [a.kind for a in taught.alerts("N")] == ["expected transition"] * 3


def test_a_skipped_feed_raises_a_missed_warning(taught):
    taught.whole_batch(
        simulate(52, name="N", recipe=Recipe(days=4, feed_days=(1, 3), gaps=0)).batch, NEW_START
    )
    (warning,) = taught.alerts("N", "warning")
    (missed,) = [a for a in taught.alerts("N") if a.kind == "missed transition"]
    assert warning.id in (missed.id, missed.follows)
    assert "volume" in missed.text
    assert abs(missed.time - NEW_START - 2 * DAY_NS) < DAY_NS / 10


def test_expected_transitions_can_come_from_the_settings(bench):
    plant = bench('[[expected]]\nname = "feed 2"\nat = "1d 12h"\ntags = ["volume"]')
    plant.whole_batch(simulate(53, name="N", recipe=Recipe(days=2, feed_days=(), boluses=False)).batch, T0)
    assert ["feed 2" in a.text for a in plant.alerts("N") if a.kind == "missed transition"] == [True]


def test_restarts_mid_batch_change_nothing_and_repeat_no_alert(taught, history, tmp_path):
    batch = simulate(54, name="N", recipe=SHORT).batch
    shutil.copytree(history, tmp_path / "other" / "data")
    steady = Bench(write_plant(tmp_path / "other"))
    with steady.site:
        steady.whole_batch(batch, NEW_START)
        wanted, found = transitions(steady), steady.records.progress.transitions("N")
    begin(taught)
    for rows in np.array_split(np.arange(len(batch.time)), 7):
        taught.rows(batch, NEW_START, rows)
        taught.reach(NEW_START + int(batch.time[rows[-1]]) * SECOND + 1)
        taught.restart()
    assert transitions(taught) == wanted != []
    assert taught.records.progress.transitions("N") == found


def test_a_backfill_reaches_the_analysis_without_a_second_alert(taught):
    batch = simulate(55, name="N", recipe=SHORT).batch
    hole = (batch.time > 1.8 * 86400) & (batch.time < 2.9 * 86400)
    gap = Gap("R1", None, NEW_START + int(1.8 * DAY_NS), NEW_START + int(2.9 * DAY_NS), "the server was down")
    begin(taught)
    taught.rows(batch, NEW_START, ~hole)
    taught.reach(gap.start)
    taught.intake.on_gap(gap)
    taught.reach(NEW_START + 4 * DAY_NS)
    assert [kind for kind, *_ in transitions(taught)] == ["expected transition"] * 2
    assert [a.kind for a in taught.alerts("N", "warning")] == ["lost data"]
    taught.rows(batch, NEW_START, hole)
    taught.reach(NEW_START + 4 * DAY_NS)
    assert [kind for kind, *_ in transitions(taught)] == ["expected transition"] * 3


def test_nothing_before_inoculation_raises_an_alert(bench):
    plant = bench(signal='id_tag = "batch"\nculture = "culture"')
    run = simulate(56, name="N", recipe=SHORT)
    plant.signal("culture", False, T0 - SECOND)
    plant.signal("culture", True, T0 + int(1.5 * DAY_NS))
    plant.signal("culture", False, T0 + int(2.5 * DAY_NS))
    plant.whole_batch(run.batch, T0)
    times = [(a.time - T0) / DAY_NS for a in plant.alerts("N")]
    assert times
    assert all(1.5 <= time < 2.5 for time in times)


def test_a_frozen_probe_raises_a_warning(taught):
    batch = simulate(57, name="N", recipe=SHORT).batch
    column = batch.tags.index("DO 1")
    batch.values[3500:, column] = batch.values[3500, column]
    taught.whole_batch(batch, NEW_START)
    assert any("frozen" in a.kind and a.tags == ("DO 1",) for a in taught.alerts("N", "warning"))


def faulty():
    batch = simulate(59, name="N", recipe=SHORT).batch
    batch = altered(batch, "air sparger", 1.4 * 86400, 1.6 * 86400, lambda x: x / 2)
    return altered(batch, "DO 1", 1.42 * 86400, 1.65 * 86400, lambda x: x - 40)


def test_the_daemon_replay_and_the_batch_page_give_the_same_alerts(taught):
    batch = faulty()
    begin(taught)
    for part, rows in enumerate(np.array_split(np.arange(len(batch.time)), 12)):
        taught.rows(batch, NEW_START, rows)
        taught.reach(NEW_START + int(batch.time[rows[-1]]) * SECOND + 1)
        if part % 3 == 1:
            taught.restart()
    taught.signal("batch", "", NEW_START + 4 * DAY_NS)
    taught.reach(NEW_START + 5 * DAY_NS)
    stored = taught.alerts("N")
    daemon = [(a.kind, a.severity, (a.time - NEW_START) / SECOND, a.tags[0]) for a in stored if not a.follows]

    tables = {f"H{n}": inline_table(simulate(n, recipe=SHORT).batch) for n in range(5)} | {
        "N": inline_table(batch)
    }
    outcomes = pd.Series("good", index=list(tables))
    replayed = titerwatch.replay(tables, outcomes=outcomes, outcome="verdict", good="good", batches="N")[
        "alerts"
    ]
    assert daemon == [(a["kind"], a["severity"], a["start"], a["tags"][0]) for a in replayed]
    page = hindsight(taught.site, Baselines(taught.site), taught.records.batches.get("N"))
    assert [a["kind"] for a in page["alerts"]] == [a["kind"] for a in replayed]
    assert page["excursions"][0]["variable"] == "air sparger"

    (warning,), (played,) = taught.alerts("N", "warning"), [a for a in replayed if a["severity"] == "warning"]
    *updates, ended = [a for a in stored if a.follows == warning.id]
    assert sorted(a.kind for a in updates) == sorted(update["kind"] for update in played["updates"]) != []
    assert (ended.kind, (ended.time - NEW_START) / SECOND) == ("ended", played["end"])


def test_a_warnings_route_hears_of_its_end_but_not_of_each_update(history, bench, tmp_path):
    shutil.copytree(history, tmp_path / "data")
    plant = bench('[alerts.routes.shift]\nurl = "http://127.0.0.1:9/unused"')
    plant.whole_batch(faulty(), NEW_START)
    sent = [(a.severity, a.kind == "ended") for a in plant.records.alerts.pending("shift", 0)]
    assert sent == [("warning", False), ("info", True)]


def test_a_lab_result_that_arrives_late_is_held_against_the_good_batches(taught):
    earlier = [LabResult(f"H{n}", "lactate", 1 + n / 50, day) for n in range(5) for day in (1.0, 2.0, 3.0)]
    taught.records.lab.add(earlier, Actor("me"))
    begin(taught)
    taught.rows(simulate(51, name="N", recipe=SHORT).batch, NEW_START)
    taught.reach(NEW_START + int(2.3 * DAY_NS))
    taught.records.lab.add([LabResult("N", "lactate", 4.0, 2.0)], Actor("me"))
    taught.reach(NEW_START + int(2.31 * DAY_NS))
    (warning,) = taught.alerts("N", "warning")
    assert (warning.tags, warning.time) == (("lactate",), NEW_START + 2 * DAY_NS)


def test_a_forecast_is_tried_once_a_day(taught):
    begin(taught)
    taught.rows(simulate(58, name="N", recipe=SHORT).batch, NEW_START)
    taught.reach(NEW_START + int(2.5 * DAY_NS))
    assert list(update_forecasts(taught.site)) == ["N"]
    assert list(update_forecasts(taught.site)) == []
    # The history has no outcomes, so no model can beat the mean.
    assert [(f.day, f.value) for f in taught.records.progress.forecasts("N")] == [(2, None)]


def test_false_starts_and_batches_without_data_teach_nothing(bench):
    plant = bench()
    plant.signal("batch", "", T0 - 6 * DAY_NS)
    plant.signal("batch", "no data", T0 - 5 * DAY_NS)
    plant.signal("batch", "", T0 - DAY_NS)
    plant.reach(T0 - SECOND)
    end = plant.whole_batch(simulate(0, name="H", recipe=SHORT).batch, T0)
    for minute, name in enumerate(("typo", "another typo", ""), 1):
        plant.signal("batch", name, end + minute * 600 * SECOND)
    plant.reach(end + DAY_NS)
    plant.whole_batch(simulate(51, name="N", recipe=SHORT).batch, end + 2 * DAY_NS)
    assert {alert.kind for alert in plant.alerts("N")} == {"transition"}


def test_the_forecast_learns_from_earlier_titers_and_never_from_the_final_one(taught):
    results = [LabResult("H0", "titer", 1.5, 2.0), LabResult("H0", "titer", 3.0, None)]
    taught.records.lab.add(results, Actor("me"))
    case = inputs_of(taught.site, taught.records.batches.get("H0")).case(taught.site)
    assert (case.outcome, case_courses(case)["lab", "titer"][1].tolist()) == (3.0, [1.5])
