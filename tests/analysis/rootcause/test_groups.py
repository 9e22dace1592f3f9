from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.campaigns import cases_of, lab_cases, simulated
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.analysis.rootcause.grouping import natural_threshold
from titerwatch.errors import InputError
from titerwatch.reports.explanation import as_json
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe


def run(cases, *thresholds, **grouping):
    return explain(cases, outcome="titer", grouping=Grouping(thresholds, **grouping))


def sizes(result):
    return {group.name: len(group.batches) for group in result.split.groups}


def labelled(cases, high, low):
    return [replace(case, outcome=high if case.outcome > 3 else low) for case in cases]


def test_with_nothing_given_the_result_is_told_by_the_natural_split():
    result = run(lab_cases(shift=4))
    assert sizes(result) == {"high": 6, "low": 14}
    assert "titer was tested as a number" in as_json(result)["summary"][-1]


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.integers(-500, 500), min_size=6, max_size=30, unique=True))
def test_the_natural_split_leaves_the_least_variance_inside_the_groups(numbers):
    values = np.sort(numbers) / 7

    def inside(size):
        return size * values[:size].var() + (len(values) - size) * values[size:].var()

    size = np.count_nonzero(values < natural_threshold(values, "titer"))
    assert inside(size) == pytest.approx(min(map(inside, range(3, len(values) - 2))))


def test_differences_are_bad_minus_good_also_when_lower_is_better():
    cases = lab_cases(shift=4)
    assert run(cases, 3).findings[0].lead.difference.value > 0
    assert run(cases, 3, higher_is_better=False).findings[0].lead.difference.value < 0


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_an_outcome_that_equals_the_threshold_is_good(higher_is_better):
    cases = lab_cases()
    cases[0] = replace(cases[0], outcome=3.0)
    assert "L1" in run(cases, 3, higher_is_better=higher_is_better).comparisons[0].good.batches


@pytest.mark.parametrize(
    ("high", "low", "given"),
    [
        ("Good", "Bad", {"good": "good", "bad": "BAD "}),
        (1.0, 0.0, {"good": "1", "bad": "0"}),
        ("pass", "fail", {}),
        ("x", "y", {"bad": "y"}),
    ],
)
def test_labels_are_matched_as_people_type_them(high, low, given):
    assert list(sizes(run(labelled(lab_cases(), high, low), **given)).values()) == [6, 14]


def test_a_third_label_is_excluded_or_becomes_a_cluster():
    cases = labelled(lab_cases(shift=5, low=16), "good", "bad")
    odd = [row for row, case in enumerate(cases) if case.outcome == "bad"][:6]
    for row in odd:
        cases[row] = replace(cases[row], outcome="odd", offline=cases[row].offline + np.array([0, 6, 0]))
    assert [each.name for each in run(cases, good="good", bad="bad").excluded] == [
        cases[row].name for row in odd
    ]
    result = run(cases, good="good", bad=["bad", "odd"])
    firsts = {
        (each.good.name, each.bad.name): each.findings[0].variable
        for each in result.comparisons
        if each.reliable
    }
    assert (firsts["good", "bad"], firsts["bad", "odd"], len(firsts)) == ("glucose", "lactate", 3)


def test_several_thresholds_share_one_error_rate():
    cases = lab_cases(shift=9)
    cut = np.median([case.outcome for case in cases if case.outcome < 3])
    three = run(cases, cut, 3)
    assert list(sizes(three).values()) == [6, 7, 7]
    assert three.p_value == pytest.approx(
        3 * run([case for case in cases if not cut <= case.outcome < 3], 3).p_value
    )


@pytest.mark.parametrize(("high", "low"), [(1, 1), (1, 30), (2, 20), (3, 3)])
def test_tiny_groups_list_candidates_but_are_never_reliable(high, low):
    result = run(lab_cases(high=high, low=low, shift=50), 3)
    assert not result.reliable
    assert any("too few batches" in line for line in as_json(result)["summary"])
    assert "Too few batches" in as_json(result)["warnings"][0]
    assert high + low == 2 or result.findings[0].variable == "glucose"


def dated(cases):
    return [
        replace(case, started=datetime(2025, 1, 1) + timedelta(14 * row)) for row, case in enumerate(cases)
    ]


def test_a_run_of_good_batches_is_flagged_wherever_it_lies_and_stays_reliable():
    cases = sorted(lab_cases(shift=4), key=lambda case: case.outcome > 3)
    for turn in (0, 7, 14):
        result = run(dated(cases[turn:] + cases[:turn]), 3)
        assert result.reliable
        assert "confounded with the calendar" in result.warnings[0]
    assert run(dated(lab_cases(shift=4)), 3).warnings == ()


def test_only_the_context_column_that_follows_the_groups_is_flagged():
    cases = [
        replace(case, context={"lot": f"M{case.outcome > 3:d}", "reactor": f"R{row % 2}", "vial": str(row)})
        for row, case in enumerate(lab_cases(shift=4))
    ]
    (warning,) = run(cases, 3).warnings
    assert "confounded with lot" in warning


def test_other_products_and_batches_without_an_outcome_are_excluded_with_reasons():
    cases = [replace(case, product="B" if row < 3 else "A") for row, case in enumerate(lab_cases())]
    cases[3] = replace(cases[3], outcome=float("nan"))
    reasons = {each.name: each.reason for each in run(cases, 3).excluded}
    assert list(reasons) == ["L1", "L2", "L3", "L4"]
    assert "its product is B" in reasons["L1"]
    assert "no value of titer" in reasons["L4"]


def test_short_extra_feed_and_offline_only_batches_are_used_and_an_aborted_one_is_excluded():
    made, cases = simulated(1, "short feed")
    recipes = {
        "aborted": Recipe(days=3, feed_days=(2,)),
        "short": Recipe(days=7, feed_days=(2, 4, 6)),
        "extra": Recipe(feed_days=(2, 4, 6, 8, 10)),
    }
    runs = [
        simulate(9, name=name, interval=300, recipe=recipe, cause=made.cause)
        for name, recipe in recipes.items()
    ]
    odd = [replace(case, outcome=2.0) for case in cases_of(runs)]
    result = run([*cases, *odd, replace(cases[0], name="lab only", profile=None)], 3)
    assert [(each.name, each.reason) for each in result.excluded] == [
        ("aborted", "it ran for only 25% of the usual time")
    ]
    assert any("Shorter" in warning and "short" in warning for warning in result.warnings)
    assert any("lab only" in warning for warning in result.warnings)
    assert (result.findings[0].variable, result.reliable, len(result.cases)) == ("volume", True, 29)


def test_a_change_by_date_compares_all_the_batches_before_and_after_it():
    cases = dated(sorted(lab_cases(shift=4), key=lambda case: case.outcome > 3))
    result = run(cases, change="2025-07-10")
    assert sizes(result) == {"before": 14, "after": 6}
    assert result.remedy.change.value == pytest.approx(2, abs=0.2)
    assert (result.findings[0].variable, result.warnings) == ("glucose", ())


@pytest.mark.parametrize(
    ("grouping", "message"),
    [
        ({"threshold": 30}, "No batch has titer of 30 or more"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": 3, "good": "x"}, "not both"),
        ({"good": "x", "bad": "X"}, "must all differ"),
        ({"good": "x", "bad": "y"}, "No usable batch has the titer 'x'"),
        ({"change": "L1"}, "before the change"),
        ({"change": "L99"}, "neither a date"),
        ({"change": "2025-01-01"}, "start date"),
        ({"since": "L2"}, "give the change too"),
    ],
)
def test_a_grouping_that_cannot_work_names_the_cause(grouping, message):
    with pytest.raises(InputError, match=message):
        explain(lab_cases(), outcome="titer", grouping=Grouping(**grouping))
