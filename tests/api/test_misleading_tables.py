"""Tables whose layout, sampling or rounding could make a report untrue. All the data are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rigs.campaigns import every_evidence, titers_of
from rigs.campaigns import explain_titers as explain

CAMPAIGNS = Path(__file__).parent / "campaigns"
HOURS = "time [h]"


def test_the_whole_of_a_longer_batch_counts():
    folder = CAMPAIGNS / "longer-batches"
    result = explain(folder / "inline.csv", None, folder / "outcomes.csv")
    reliable = {each["variable"]: each for each in result["findings"] if each["reliable"]}
    assert set(reliable) == {"Time [h]", "temperature [°C]"}
    assert (
        "It ran on to 335.5 h"
        in explain(folder / "inline.csv", None, folder / "outcomes.csv", focus="B2").summary[1]
    )
    assert "reached it at about day 13." in result.summary[1]
    heat = result["findings"][0]
    assert (heat["feature"], heat["when"]) == ("highest value", "whole batch")
    assert (heat["bad"]["mean"], heat["good"]["mean"]) == pytest.approx((40.86, 36.89), abs=0.01)


def test_batches_that_end_inside_a_window_do_not_make_a_rising_tag_differ():
    random, inline = np.random.default_rng(0), {}
    for number in range(16):
        hours = np.arange(0, 233 if number % 2 else 240, 0.5)
        inline[f"B{number}"] = pd.DataFrame({HOURS: hours, "mass": hours + random.normal(0, 0.5, len(hours))})
    result = explain(inline, None, titers_of(inline, list(inline)[1::2]))
    told = {each["feature"] for each in every_evidence(result) if each["reliable"]}
    assert told <= {"batch length", "highest value"}


def test_tags_that_are_named_after_their_reactor_are_compared():
    folder = CAMPAIGNS / "tags-by-reactor"
    finding = explain(folder / "inline", None, folder / "outcomes.csv")["findings"][0]
    assert (finding["variable"], finding["reliable"]) == ("pH", True)
    assert abs(finding["difference"]) == pytest.approx(0.3, abs=0.02)


def test_tags_that_could_not_be_matched_are_named_on_the_first_screen_until_an_alias_joins_them():
    random, inline = np.random.default_rng(0), {}
    for number in range(12):
        name, ph = ("acidity", "pH")[number // 6], 7 - 0.3 * (number % 2) + random.normal(0, 0.01, 100)
        inline[f"B{number}"] = pd.DataFrame(
            {HOURS: range(100), name: ph, "Temp": random.normal(37, 0.1, 100)}
        )
    titers = titers_of(inline, list(inline)[1::2])
    result = explain(inline, None, titers)
    assert result.summary[-1] == "Columns left out: acidity, pH (50% of samples are missing)."
    assert "--alias" in result.warnings[-1]
    assert explain(inline, None, titers, alias={"acidity": "pH"})["findings"][0]["variable"] == "pH"


def test_a_late_difference_is_not_averaged_over_the_whole_batch():
    folder = CAMPAIGNS / "late-lactate"
    finding = explain(None, folder / "offline.csv", folder / "outcomes.csv")["findings"][0]
    assert (finding["variable"], finding["when"]) == ("lactate", "days 4 to 7")
    assert finding["difference"] == pytest.approx(1.2, abs=0.02)


@pytest.mark.parametrize(
    "hours",
    [
        ([0, 17, 41, 65, 89, 113], [0, 11, 35, 59, 83, 107]),
        ([0, 16, 36, 60, 84, 108], [0, 8, 44, 68, 92, 116]),
        ([0, 22, 46, 70, 94, 118], [0, 26, 50, 74, 98, 122]),
    ],
)
@pytest.mark.parametrize("extra", [0, 30])
def test_the_hour_of_sampling_makes_no_difference_and_hides_no_large_one(hours, extra):
    random, offline = np.random.default_rng(0), {}
    for number in range(16):
        days = np.array(hours[number % 2]) / 24
        curves = {"VCD": 20 / (1 + np.exp(4 - 2 * days)), "lactate": 4 * days * np.exp(-days / 2)}
        noisy = {name: values + random.normal(0, 0.01, len(days)) for name, values in curves.items()}
        ammonia = 1 + days / 5 + extra * (number % 2) + random.normal(0, 0.01, len(days))
        offline[f"B{number}"] = pd.DataFrame({"day": days, **noisy, "osmolality": ammonia})
    result = explain(None, offline, titers_of(offline, list(offline)[1::2]))
    assert [each["variable"] for each in result["findings"] if each["reliable"]] == ["osmolality"][:extra]


def numbered(change):
    random, inline = np.random.default_rng(0), {}
    for number in range(12):
        values = change(np.arange(1, 201), number % 2, random)
        inline[f"B{number}"] = pd.DataFrame({"Sample": np.arange(1, 201), "x": values})
    return explain(inline, None, titers_of(inline, list(inline)[1::2]))


def test_a_difference_under_the_tags_last_digit_is_none():
    def flow(sample, is_bad, random):
        flicker = 0.01 * is_bad * (sample % 20 == 5)
        return np.where(sample < 100, flicker, np.round(5 + random.normal(0, 0.02, 200), 2))

    assert not numbered(flow).reliable


def test_no_span_outlasts_the_data():
    def start_up(sample, is_bad, random):
        return 345 + 16.0 * (sample > 4) + is_bad * (sample > 150) * (3 + random.uniform())

    result = numbered(start_up)
    assert (result["findings"][0]["start"], result["findings"][0]["end"]) == (151, 200)
    assert max(each["end"] for each in (*every_evidence(result), *result.phases)) == 200


def test_groups_too_small_to_test_are_given_no_p_value():
    random = np.random.default_rng(0)
    offline = {
        f"B{number}": pd.DataFrame({"day": [1, 2, 3], "glucose": random.normal(9 * (number < 2), 1, 3)})
        for number in range(53)
    }
    result = explain(None, offline, titers_of(offline, ["B0", "B1"]))
    assert any("too few batches" in line for line in result.summary)
    assert not any("p =" in line or "p <" in line for line in result.summary)
