"""Outcomes as numbers, known factors and calendar drift. All the data are synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rigs.campaigns import every_evidence, graded_cases, lab_cases, plain_cases
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.reports.explanation import as_json


def report(cases, **grouping):
    return as_json(explain(cases, outcome="titer", grouping=Grouping(**grouping)))


def reliable(result):
    return [each["variable"] for each in result["findings"] if each["reliable"]]


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_a_graded_cause_is_told_with_its_slope_in_real_units(higher_is_better):
    cases = graded_cases(cause=2)
    result = report(cases, higher_is_better=higher_is_better)
    finding = result["findings"][0]
    assert (result["tested"], reliable(result), finding["when"]) == ("number", ["glucose"], "days 5 to 7")
    line = stats.linregress(
        [case.offline.glucose[5.0:7.0].mean() for case in cases], [c.outcome for c in cases]
    )
    assert (finding["slope"]["value"], finding["slope"]["correlation"]) == pytest.approx(
        (line.slope, line.rvalue)
    )
    assert (finding["difference"] > 0) == higher_is_better
    assert f"titer was {-line.slope:.3f} lower for each rise of 1 in glucose" in result["summary"][1]


def test_one_failed_batch_does_not_hide_a_graded_cause():
    cases = graded_cases(cause=2)
    cases[3] = replace(cases[3], outcome=-5.0)
    result = report(cases)
    assert reliable(result) == ["glucose"]
    assert result["findings"][0]["slope"]["count"] == 25
    assert "The titer of L4 is far from the rest" in result["summary"][-1]


@pytest.mark.parametrize("threshold", [None, 3])
def test_a_known_factor_takes_its_own_marks_away_and_uncovers_the_cause(threshold):
    cases = graded_cases(count=60, cause=2, strain=2)
    assert "lactate" in reliable(report(cases, threshold=threshold))
    result = report(cases, threshold=threshold, within=["strain"])
    assert (reliable(result), result["allowed_for"]) == (["glucose"], ["strain"])
    assert "allowing for strain" in result["headline"]


def test_a_difference_has_the_sign_that_it_has_inside_each_level():
    cases = lab_cases(high=12, low=12, shift=4)
    high, low = ([case for case in cases if (case.outcome > 3) == side] for side in (True, False))
    large = {case.name for case in (*high[:9], *low[:3])}
    cases = [
        replace(
            case, offline=case.offline + 50 * (case.name in large), context={"scale": str(case.name in large)}
        )
        for case in cases
    ]
    finding = report(cases, threshold=3, within=["scale"])["findings"][0]
    assert (finding["variable"], finding["reliable"]) == ("glucose", True)
    assert 3 < finding["interval"][0] < 4 < finding["interval"][1] < 5
    assert finding["difference"] == pytest.approx(sum(finding["interval"]) / 2)


def test_a_factor_that_is_the_grouping_leaves_nothing_to_find():
    cases = [replace(case, context={"strain": str(case.outcome > 3)}) for case in lab_cases(shift=4)]
    assert "--within" in report(cases)["warnings"][0]
    assert not report(cases, within=["strain"])["reliable"]
    result = report(cases, threshold=3, within=["strain"])
    assert not result["reliable"]
    assert "confounded with strain" in result["warnings"][0]


def test_a_batch_is_judged_against_the_good_ones_of_its_own_level():
    def large(days, values):
        values[:, 0] += 100

    small = plain_cases(high=12, low=2)
    others = [replace(case, name=f"Q{case.name}") for case in plain_cases(1, high=0, low=3, change=large)]
    cases = [replace(case, context={"scale": case.name[0]}) for case in (*small, *others)]
    assert len(report(cases, threshold=3)["origins"]) == 3
    result = report(cases, threshold=3, within=["scale"])
    assert result["origins"] == []
    assert "have the same scale: QP1, QP2, QP3" in result["warnings"][-1]


def test_an_adjusted_spread_stays_above_zero():
    def swing(days, values):
        values[:, 0] += np.sin(days * 2 * np.pi * 6) * 2

    cases = plain_cases(high=12, low=12, change=swing)
    high, low = ([case for case in cases if (case.outcome > 3) == side] for side in (True, False))
    large = {case.name for case in (*high[:9], *low[:3])}
    scaled = [
        replace(
            case,
            profile=replace(case.profile, mean=case.profile.mean * (50 if case.name in large else 1)),
            context={"scale": str(case.name in large)},
        )
        for case in cases
    ]
    spreads = [
        each
        for each in every_evidence(report(scaled, threshold=3, within=["scale"]))
        if (each["variable"], each["feature"]) == ("a", "variability")
    ]
    assert spreads
    for each in spreads:
        assert each["good"]["lowest"] > 0
        assert each["bad"]["mean"] / each["good"]["mean"] == pytest.approx(3**0.5, rel=0.15)


@pytest.mark.parametrize("threshold", [None, 3])
def test_what_only_drifts_beside_the_outcome_is_a_warning_and_no_finding(threshold):
    result = report(graded_cases(count=60, cause=2, drift=3), threshold=threshold)
    assert (reliable(result), result["drifted"]) == (["glucose"], ["osmolality"])
    assert result["allowed_for"] == ["the calendar"]
    assert "titer drifted. So did osmolality" in result["warnings"][-1]


def test_a_fall_at_one_time_is_no_drift_but_the_event_to_explain():
    cases = sorted(lab_cases(shift=4), key=lambda case: case.outcome < 3)
    result = report([replace(case, name=f"B{row}") for row, case in enumerate(cases)])
    assert (reliable(result), result["allowed_for"]) == (["glucose"], [])
    assert "calendar" in result["warnings"][0]


def test_a_variable_that_the_factor_fixes_has_no_rounding_left_to_test():
    cases = [
        replace(case, offline=case.offline.assign(volume=0.1 + 1999.3 * (case.context["strain"] == "S1")))
        for case in graded_cases(strain=2)
    ]
    assert "volume" not in [each["variable"] for each in report(cases, within=["strain"])["findings"]]


def test_outcomes_coded_as_two_numbers_are_two_groups():
    cases = [replace(case, outcome=float(np.sign(case.outcome - 3))) for case in lab_cases(shift=4)]
    assert report(cases)["tested"] == "groups"
