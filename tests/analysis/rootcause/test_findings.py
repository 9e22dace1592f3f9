from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rigs.campaigns import PLAIN_TIME, cases_of, lab_cases, plain_cases, simulated, with_column
from rigs.case_study import PAPER_BASES
from titerwatch.analysis.batch import DAY, Batch
from titerwatch.analysis.case import Case
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.reports.explanation import as_json
from titerwatch.simulator.campaign import CASE_STUDY, CAUSES
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe


def report(cases, **options):
    return as_json(explain(cases, outcome="titer", **{"grouping": Grouping(3)} | options))


@pytest.mark.parametrize("cause", CAUSES)
def test_each_kind_of_planted_cause_comes_first_in_the_findings_and_in_ccpca(cause):
    made, cases = simulated(1, cause)
    result = report(cases)
    assert result["reliable"]
    assert result["findings"][0]["variable"] in made.variables
    assert result["ccpca"]["contributions"][0]["variable"] in made.variables


def test_a_short_feed_is_reported_at_its_time_and_in_litres():
    made, cases = simulated(1, "short feed")
    finding = report(cases)["findings"][0]
    assert (finding["feature"], finding["unit"]) == ("transition size", "L")
    assert finding["start"] == pytest.approx(made.cause.start / 86400, abs=0.05)
    assert finding["interval"][0] < made.cause.amount < finding["interval"][1] < 0
    assert finding["stability"]["reliable"] == 26


def test_without_a_cause_candidates_are_listed_but_none_is_reliable():
    result = report(simulated(2, None)[1])
    assert not result["reliable"]
    assert result["findings"]
    assert not any(finding["reliable"] for finding in result["findings"])
    assert "do not differ reliably" in result["headline"]


def test_the_papers_case_study_gives_its_feature_counts_findings_and_remedy():
    _, cases = simulated(3, CASE_STUDY, remedied=6, high_first=True)
    result = report(cases, grouping=Grouping(3, change="B027", since="B007"), bases=PAPER_BASES)
    assert (result["features"]["inline"], result["features"]["total"]) == (368, 452)
    found = {each["variable"]: each for each in result["findings"] if each["reliable"]}
    assert set(found) == {"volume", "viability"}
    assert found["viability"]["when"] == "days 10 to 12"
    assert "calendar" in result["warnings"][0]
    (second,) = result["other_comparisons"]
    assert (second["good"], second["bad"], second["reliable"]) == ("low", "after", True)
    assert second["findings"][0]["variable"] == second["ccpca"]["contributions"][0]["variable"] == "volume"
    assert second["findings"][0]["end"] > 10
    assert (len(result["remedy"]["before"]), len(result["remedy"]["after"])) == (20, 6)
    assert result["remedy"]["interval"][0] > 0
    assert result["remedy"]["p_rise"] < 0.05


def test_a_feed_that_the_low_batches_skip_is_named_as_such():
    runs = [
        simulate(
            n, name=f"B{n}", interval=300, recipe=Recipe(feed_days=(2, 4, 8) if n % 3 == 0 else (2, 4, 6, 8))
        )
        for n in range(18)
    ]
    cases = [
        replace(case, outcome=2.0 if n % 3 == 0 else 4.0, offline=None)
        for n, case in enumerate(cases_of(runs))
    ]
    finding = report(cases)["findings"][0]
    assert (finding["variable"], finding["feature"]) == ("volume", "transition presence")
    assert "0 of 6, against 12 of 12" in finding["text"]


def test_a_hunting_loop_is_found_behind_a_stable_mean():
    def hunt(days, values):
        values[:, 1] += 1.2 * np.sin(days * 2 * np.pi * 6) * (days >= 8)

    finding = report(plain_cases(change=hunt))["findings"][0]
    assert (finding["variable"], finding["feature"], finding["when"]) == ("b", "variability", "day 8 to 12")


def test_a_shift_in_part_of_a_phase_gets_one_merged_span():
    def shift(days, values):
        values[(days >= 3) & (days < 8), 2] -= 0.7

    result = report(plain_cases(change=shift))
    assert len(result["phases"]) == 1
    finding = result["findings"][0]
    assert (finding["variable"], finding["feature"]) == ("c", "level")
    assert (finding["start"], finding["end"]) == pytest.approx((3, 8), abs=0.15)
    assert finding["difference"] == pytest.approx(-0.7, abs=0.1)


def test_companions_join_one_finding_but_separate_causes_stay_apart():
    random = np.random.default_rng(0)
    cases = with_column(
        lab_cases(shift=5), "sugar", lambda case: 5.5 * case.offline.glucose + random.normal(size=10)
    )
    cases = with_column(cases, "ammonia", lambda case: random.normal(size=10) + 2.0 * (case.outcome < 3))
    reliable = [
        {each["variable"], *each["related"]} for each in report(cases)["findings"] if each["reliable"]
    ]
    assert sorted(reliable, key=len) == [{"ammonia"}, {"glucose", "sugar"}]


def test_a_tag_that_some_batches_lack_is_still_compared():
    def shift(days, values):
        values[:, 2] += 0.5

    tags = ("a", "b", "c", "d", "e")
    cases = plain_cases(change=shift, tags=tags)
    for row, case in enumerate(cases[:2]):
        profile, kept = case.profile, [4, 3, 1, 0]
        quality = {tags[column]: profile.quality[tags[column]] for column in kept}
        fewer = {name: getattr(profile, name)[:, kept] for name in ("mean", "spread", "lowest", "highest")}
        cases[row] = replace(case, profile=replace(profile, tags=tuple(quality), quality=quality, **fewer))
    result = report(cases)
    assert result["excluded"] == []
    assert result["findings"][0]["variable"] == "c"
    assert result["findings"][0]["good"]["count"] + result["findings"][0]["bad"]["count"] == 18


def test_the_same_batches_in_any_order_give_the_same_numbers():
    _, cases = simulated(1, "drift")
    assert report(cases) == report(cases[::-1])


def test_a_bias_is_told_as_a_level_although_its_edges_score_higher():
    random = np.random.default_rng(0)
    cases = with_column(
        lab_cases(),
        "pH",
        lambda case: (
            random.normal() + random.normal(0, 0.05, 10) + 5 * (case.outcome < 3) * (np.arange(10) >= 6)
        ),
    )
    finding = report(cases)["findings"][0]
    assert (finding["variable"], finding["feature"], finding["when"]) == ("pH", "value", "days 7 to 10")


def test_a_steady_drift_is_told_with_its_trend():
    random = np.random.default_rng(0)
    cases = with_column(
        lab_cases(),
        "pH",
        lambda case: random.normal() + random.normal(0, 0.05, 10) + (case.outcome < 3) * np.arange(10) / 2,
    )
    finding = report(cases)["findings"][0]
    trend = next(each for each in (finding, *finding["also"]) if each["feature"] == "trend")
    assert (finding["variable"], trend["difference"]) == ("pH", pytest.approx(0.5, abs=0.03))


def test_a_late_feed_does_not_make_a_trending_tag_differ():
    random = np.random.default_rng(0)
    days, cases = PLAIN_TIME / DAY, []
    for number in range(20):
        late = number % 3 > 0
        volume = 100.0 * (days > random.normal(5 + 0.6 * late, 0.1)) + random.normal(0, 1, len(days))
        oxygen = 3 * days + random.normal(0, 0.1) + random.normal(0, 0.3, len(days))
        batch = Batch(f"B{number}", PLAIN_TIME, np.column_stack([volume, oxygen]), ("volume", "oxygen"))
        cases.append(Case(batch.name, profile_of(batch), outcome=4.0 - 2 * late))
    (finding,) = (each for each in report(cases)["findings"] if each["reliable"])
    assert (finding["variable"], finding["feature"], finding["related"]) == ("volume", "transition time", [])


def test_an_early_difference_leads_a_later_and_stronger_one():
    random = np.random.default_rng(0)
    cases = lab_cases(shift=4)
    cases = with_column(
        cases,
        "viability",
        lambda case: random.normal(size=10) - 20 * (case.outcome < 3) * (np.arange(10) > 7),
    )
    first, second = report(cases)["findings"][:2]
    assert (first["variable"], first["when"], second["variable"]) == ("glucose", "days 5 to 7", "viability")
    assert second["score"] > first["score"]


def test_a_brief_fault_is_told_at_its_own_times_and_size_before_all_that_it_set_off():
    def fault(days, values):
        values[(days >= 2.25) & (days < 2.5), 1] -= 8
        values[:, 0] += 5 * np.maximum(days - 3, 0)

    first, second = report(plain_cases(change=fault, high=14, low=6))["findings"][:2]
    assert (first["variable"], first["when"], second["variable"]) == ("b", "hour 54 to 60", "a")
    assert first["difference"] == pytest.approx(-8, abs=0.4)


def test_a_fault_that_came_at_other_times_in_each_batch_leads_the_symptom_that_they_share():
    starts = iter([3.75, 4.25, 4.75, 5.25, 5.5, 6.25])

    def fault(days, values):
        start = next(starts)
        values[(days >= start) & (days < start + 1), 1] -= 15
        values[days >= start + 0.2, 0] += 6

    result = report(plain_cases(change=fault, high=14, low=6))
    assert [each["variable"] for each in result["findings"][:2]] == ["b", "a"]
    assert "the first thing to go off course was b" in result["headline"]


def test_a_difference_after_the_feed_is_found_where_each_day_has_a_sample_before_it_too():
    random = np.random.default_rng(0)

    def twice(case):
        fed = case.offline.assign(glucose=random.normal(30 - 4 * (case.outcome < 3), 1, 10))
        both = pd.concat([case.offline, fed.set_axis(fed.index + 0.03)]).sort_index()
        return replace(case, offline=both.set_axis(both.index + random.uniform(-0.1, 0.1)))

    cases = [twice(case) for case in lab_cases()]
    (finding,) = (each for each in report(cases)["findings"] if each["reliable"])
    assert (finding["variable"], finding["feature"]) == ("glucose", "second value")
    assert finding["difference"] == pytest.approx(-4, abs=0.4)


def test_of_two_that_part_together_the_one_that_is_set_comes_first():
    def fault(days, values):
        values[days >= 5, :2] += 3

    cases = plain_cases(change=fault, high=14, low=6)
    for tag in "ab":
        declared = DeclaredTags(roles={tag: "set point"})
        assert report(cases, declared=declared)["findings"][0]["variable"] == tag


def test_a_column_dropped_for_its_values_alone_gets_a_warning():
    cases = with_column(lab_cases(), "assay 7", lambda case: 1000 * case.outcome)
    (warning,) = report(cases)["warnings"]
    assert "assay 7" in warning
    assert "--keep" in warning


def test_an_outcome_from_an_earlier_sample_than_usual_gets_a_warning():
    cases = with_column(lab_cases(), "titer", lambda case: np.linspace(0, case.outcome, 10))
    assert report(cases)["warnings"] == []
    cases[3].offline.loc[9:, "titer"] = np.nan
    cases[3] = replace(cases[3], outcome=cases[3].offline.titer[8.0])
    assert "usually from day 10, but is earlier for L4 (day 8)" in report(cases)["warnings"][-1]
