from dataclasses import replace
from datetime import UTC, datetime
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest

from rigs.campaigns import lab_cases, plain_cases, simulated
from titerwatch.analysis.batch import Clock
from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.rootcause.stories import by_origin
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.reports.explanation import as_json, write


def report(cases, **options):
    return as_json(explain(cases, outcome="titer", grouping=Grouping(3), **options))


def about(new, history):
    return report([*history, replace(new, name="new")], focus="new")


def lab_batch(shift, seed=99):
    return replace(lab_cases(seed, high=0, low=1, shift=shift)[0], outcome=None)


def spreading(*faults):
    """Each low batch gets the next of the (column, day) faults, or none, and then a far larger collapse."""
    dealt = cycle(faults)

    def change(days, values):
        if fault := next(dealt):
            column, day = fault
            values[(days >= day) & (days < day + 0.5), column] -= 12
            values[:, 0] += 20 * np.maximum(days - 9, 0)

    return change


def test_a_batchs_story_gives_the_origin_what_followed_and_the_outcome():
    result = report(plain_cases(high=12, low=1, change=spreading((1, 2))))
    (origin,) = result["origins"]
    assert (origin["variable"], origin["start"], origin["end"]) == ("b", 2 * 86400, 2.5 * 86400)
    assert [each["variable"] for each in origin["followed"]] == ["a"]
    assert (
        result["headline"]
        == f"Batch {origin['batch']}: at day 2.00, b fell to 8, where good batches have 20, for 12 hours."
    )
    assert result["summary"][1].startswith("Later, a ran high (day 9.")
    assert result["summary"][2].startswith("Its titer was")
    assert (result["findings"][0]["variable"], result["reliable"]) == ("b", False)


def test_a_dated_batchs_origin_has_its_date():
    clock = Clock(datetime(2026, 3, 1, 8, tzinfo=UTC))
    cases = plain_cases(high=12, low=1, change=spreading((1, 2)))
    (origin,) = report([replace(case, profile=replace(case.profile, clock=clock)) for case in cases])[
        "origins"
    ]
    assert (origin["start"], origin["end"]) == ("2026-03-03T08:00:00+00:00", "2026-03-03T20:00:00+00:00")
    assert "day 2.00 (2026-03-03 08:00)" in origin["text"]


def test_batches_that_failed_in_different_ways_are_said_to():
    result = report(
        plain_cases(high=12, low=6, change=spreading((1, 2), (2, 5), (1, 3), (2, 4), (1, 6), None))
    )
    assert (
        result["headline"]
        == "The 6 batches with low titer failed in different ways: 3 by b, 2 by c, 1 unexplained."
    )
    assert [(way["variable"], len(way["batches"])) for way in result["ways"]] == [("b", 3), ("c", 2)]


def test_twin_probes_are_one_way_of_failing():
    cases = plain_cases(high=12, low=6, change=spreading((1, 2), (2, 2)))
    assert len(report(cases, declared=DeclaredTags(twins=(("b", "c"),)))["ways"]) == 1


def test_an_origin_that_comes_at_another_time_in_each_batch_leads_the_collapse_that_they_share():
    result = report(plain_cases(high=12, low=6, change=spreading(*((1, day) for day in range(1, 7)))))
    assert [each["variable"] for each in result["findings"][:2]] == ["b", "a"]
    assert result["headline"].startswith(
        "In 6 of the 6 batches with low titer, the first thing to go off course was b."
    )


def test_a_small_shift_that_all_share_leads_the_late_excursions_that_it_ends_in():
    columns = cycle([0, 1])

    def change(days, values):
        values[days >= 2, 2] += 0.25
        values[days >= 9, next(columns)] += 12

    result = report(plain_cases(high=14, low=10, change=change))
    assert result["headline"].startswith("In the batches with low titer, c was")
    assert not any("failed in different ways" in line for line in result["summary"])


def test_the_outcome_is_no_excursion():
    cases = [
        replace(case, offline=case.offline.assign(titer=np.linspace(0, case.outcome, 10)))
        for case in lab_cases(high=12, low=1)
    ]
    result = report(cases)
    assert result["origins"] == []
    assert "had no excursion" in result["headline"]


@pytest.mark.parametrize(("shift", "cluster"), [(0, "high"), (10, "low"), (5, None), (30, None)])
def test_a_new_batch_resembles_one_cluster_or_neither(shift, cluster):
    assert about(lab_batch(shift), lab_cases(shift=10))["focus"]["resembles"] == cluster


def test_a_batch_that_shares_a_small_shift_has_it_in_its_headline():
    headline = about(lab_batch(2.5), lab_cases(high=12, shift=2.5))["headline"]
    assert headline.startswith("Batch new had no excursion, and resembles the batches with low titer")
    assert headline.endswith("glucose on days 5 to 7.")


def test_a_batch_with_an_excursion_is_not_also_said_to_resemble_the_good_ones():
    new = lab_batch(0)
    new.offline.loc[8.0:, "lactate"] += 25
    result = about(new, lab_cases(high=12, shift=5))
    assert (
        result["origins"][0]["batch"],
        result["origins"][0]["variable"],
        result["origins"][0]["start"],
    ) == ("new", "lactate", 8)
    assert "resembles" not in result["focus"]["text"]


def test_the_likely_titer_is_given_until_the_lab_reports():
    history = lab_cases(high=12, low=12)
    history = [
        replace(case, offline=case.offline + 5 * case.outcome * np.array([1, 0, 0])) for case in history
    ]
    forecast = about(replace(history[0], outcome=None), history[1:])["focus"]["forecast"]
    assert forecast["value"] == pytest.approx(history[0].outcome, abs=0.3)
    assert forecast["lower"] < forecast["value"] < forecast["upper"] < forecast["lower"] + 1
    assert about(history[0], history[1:])["focus"]["forecast"] is None


def test_ordinary_batches_are_rarely_given_an_origin():
    batches = [replace(lab_batch(0, 100 + seed), outcome=4.0) for seed in range(40)]
    flagged = [bool(about(new, lab_cases(seed))["focus"]["departures"]) for seed, new in enumerate(batches)]
    assert sum(flagged) <= 4


@pytest.mark.parametrize("history", [0, 1, 5])
@pytest.mark.parametrize("outcome", [None, 2.5])
def test_with_too_little_history_the_batch_is_still_described(history, outcome, tmp_path):
    cases = [replace(case, outcome=outcome) for case in simulated(2, None)[1][: history + 1]]
    content = write(explain(cases, outcome="titer", grouping=Grouping(3), focus=cases[0].name), tmp_path)
    assert (content["reliable"], content["findings"]) == (False, [])
    assert "cannot be compared yet" in content["warnings"][0]
    assert "good batches" not in content["focus"]["text"]
    steps = len(content["focus"]["transitions"])
    assert steps >= 4
    assert f"{steps} detected transitions" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("history", [[], lab_cases(shift=5)], ids=["alone", "with history"])
def test_a_batch_without_any_data_still_gets_a_report_that_claims_nothing_about_it(history, tmp_path):
    content = write(
        explain([*history, Case("new")], outcome="titer", grouping=Grouping(3), focus="new"), tmp_path
    )
    assert any("neither inline nor offline data" in warning for warning in content["warnings"])
    assert content["focus"]["resembles"] is None
    assert "too little data" in content["headline"]


def test_twins_are_one_way_that_is_named_after_the_one_that_most_batches_have():
    origins = [
        SimpleNamespace(variable=name, start=day) for name, day in (("DO 1", 2), ("DO 2", 7), ("DO 2", 6))
    ]
    (way,) = by_origin([SimpleNamespace(excursions=[each]) for each in origins], [("DO 1", "DO 2")])
    assert len(way) == 3 and way[0].excursions == [origins[2]]
