import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import titerwatch
from rigs.command import titerwatch as run


@pytest.fixture
def table():
    """Titer falls at B31, when a new lot of medium comes in."""
    random, later = np.random.default_rng(5), np.arange(45) >= 30
    return pd.DataFrame(
        {
            "batch": [f"B{n}" for n in range(1, 46)],
            "start": pd.date_range("2025-01-06", periods=45, freq="7D"),
            "titer [g/L]": (4 + 0.1 * random.normal(size=45) - 0.6 * later).round(3),
            "purity": (98 + 0.2 * random.normal(size=45)).round(2),
            "medium lot": np.where(later, "M-8", "M-7"),
            "reactor": ["R1", "R2", "R3"] * 15,
        }
    )


def chart(report, name):
    return next(each for each in report["charts"] if each["name"] == name)


def test_a_product_is_one_however_it_is_spelt(table):
    table["product"] = ["mAb 1", "MAB  1", "Fab"] * 15
    report = titerwatch.review(outcomes=table, outcome="titer", product="mab 1")
    assert (report["product"], len(report["excluded"])) == ("mAb 1", 15)


def test_outcomes_alone_give_limits_capability_and_the_dated_shift(table, tmp_path):
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "o.csv", index=False)
    given = ("--outcomes", tmp_path / "o.csv", "--outcome", "Titer", "--baseline", 25, "--out", tmp_path)
    done = run("review", *given, "--limit", "titer=3.3:4.6", "--limit", "Purity=97:")
    report, values = json.loads((tmp_path / "report.json").read_text()), table["titer [g/L]"]
    titer, centre, sigma = report["charts"][0], values[:25].mean(), values[:25].diff().abs().mean() / 1.128
    assert (titer["name"], titer["unit"]) == ("titer [g/L]", "g/L")
    assert (titer["lower"], titer["centre"], titer["upper"]) == approx(centre + sigma * np.array([-3, 0, 3]))
    assert titer["cpk"] == approx((4.6 - centre) / (3 * sigma))
    assert titer["ppk"] == approx((values.mean() - 3.3) / (3 * values.std()))
    assert {"batch": "B31", "rule": "beyond the 3-sigma limit"} in titer["signals"]
    assert chart(report, "purity")["ppk"] == approx((table.purity.mean() - 97) / (3 * table.purity.std()))
    (shift,) = report["shifts"]
    assert (shift["name"], shift["batch"]) == (titer["name"], "B31")
    assert [(each["name"], each["batch"]) for each in shift["labels"]] == [("medium lot", "B31")]
    assert "fell from" in done.stdout
    assert "Not read" not in done.stderr


def test_a_shift_names_what_else_changed_and_leads_to_the_before_and_after_report(table, tmp_path):
    random = np.random.default_rng(0)
    rows = [
        (name, day, day + 3 * (row >= 30 and day > 2) + random.normal(0, 0.3), random.normal(5))
        for row, name in enumerate(table.batch)
        for day in range(6)
    ]
    offline = pd.DataFrame(rows, columns=["batch", "day", "lactate", "glucose"])
    report = titerwatch.review(offline=offline, outcomes=table, outcome="titer", out=tmp_path)
    shift = report["shifts"][0]
    assert [each["name"].split()[0] for each in shift["features"]] == ["lactate"]
    assert [name.split()[0] for name in report["moved"]] == ["lactate"]
    explained = json.loads((tmp_path / shift["report"]).with_suffix(".json").read_text())
    assert explained["findings"][0]["variable"] == "lactate"
    assert shift["report"] in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("change", ["dates against names", "harvest dates", "codes", "a date missing"])
def test_batches_are_in_order_of_time(table, change):
    expected = table.batch
    if change == "codes":
        table = table.drop(columns="start").assign(batch=[f"{'ZQKA'[n % 4]}{n * 7 % 45}" for n in range(45)])
        expected = table.batch
    elif change == "a date missing":
        table.loc[7, "start"] = pd.NaT
    else:
        table["batch"] = expected = table.batch[::-1].to_numpy()
        table = table.rename(columns={"start": "harvest date" if "harvest" in change else "start"})[::-1]
    report = titerwatch.review(outcomes=table, outcome="titer")
    assert [each["batch"] for each in report["batches"]] == list(expected)


def test_one_product_is_reviewed_and_users_text_stays_text(table, tmp_path):
    table["product"] = ["<b>old"] * 30 + ["new"] * 15
    report = titerwatch.review(outcomes=table, outcome="titer", out=tmp_path)
    assert (report["shifts"], len(report["excluded"])) == ([], 15)
    assert "<b>old" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"baseline": 46}, "cannot be 46"),
        ({"baseline": 1}, "cannot be 1"),
        ({"limits": {"purty": (1, 2)}}, "Did you mean 'purity'"),
        ({"limits": {"titer": (5, 2)}}, "must rise"),
        ({"limits": {"titer": (None, None)}}, "at least one side"),
        ({"outcome": "reactor"}, "not a label"),
    ],
)
def test_bad_input_is_named(table, given, message):
    with pytest.raises(titerwatch.InputError, match=message):
        titerwatch.review(outcomes=table, **{"outcome": "titer"} | given)


def test_three_batches_of_two_scales_are_compared(tmp_path):
    rows = ["batch,scale,titer,purity", "A,2000,4.0,98.1", "B,2000,4.1,98.0", "C,2000,3.95,98.2"]
    (tmp_path / "o.csv").write_text("\n".join([*rows, "D,5,4.1,96.0", "E,5,4.0,96.1", "F,5,4.05,95.9"]))
    given = ("compare", "--outcomes", tmp_path / "o.csv", "--outcome", "titer", "--out", tmp_path)
    margins = ("--margin", "titer=10%", "--margin", "purity=1")
    report = json.loads(run(*given, "--by", "scale", *margins, "--json").stdout)
    assert (report["verdict"], report["reference"]["batches"]) == ("different", ["A", "B", "C"])
    assert [each["verdict"] for each in report["tests"]] == ["equivalent", "different"]
    assert report["tests"][0]["margin"] == approx(0.4017, abs=1e-4)
    assert "--margin titer=10%" in run(*given, "--by", "scale", status=2).stderr


def test_sets_are_chosen_by_product_or_by_name(table):
    table["product"] = ["old"] * 30 + ["new"] * 15
    given = {"outcomes": table, "outcome": "titer", "margins": {"titer": 0.3}}
    report = titerwatch.compare(**given, by="product", other="old")
    assert (report["verdict"], report["reference"]["name"]) == ("different", "product new")
    assert titerwatch.compare(**given, reference="b1?", other=["B2", "B3", "B4"])["verdict"] == "equivalent"
    for sets, message in [
        ({"by": "reactor"}, "R1, R2, R3"),
        ({"reference": "B1", "other": "B1*"}, "share none"),
        ({"reference": "B1"}, "two batches in each set"),
        ({"reference": "X*"}, "Nothing matches"),
    ]:
        with pytest.raises(titerwatch.InputError, match=message):
            titerwatch.compare(**given, **sets)


def test_reactors_that_differ_hide_no_shift_and_a_new_one_can_cause_it(table):
    titer = table["titer [g/L]"] + 0.35 * (table.index >= 30) + table.reactor.map({"R1": 0, "R2": 1, "R3": 0})
    table.loc[4, "reactor"] = None
    report = titerwatch.review(outcomes=table.assign(**{"titer [g/L]": titer, "size": 7}), outcome="titer")
    assert [int(each["batch"][1:]) for each in report["shifts"]] == [approx(31, abs=2)]
    table.loc[30:, "reactor"] = "R4"
    (shift,) = titerwatch.review(outcomes=table, outcome="titer")["shifts"]
    assert "reactor" in [each["name"] for each in shift["labels"]]


def test_a_chart_with_a_specification_has_its_signals_told_and_its_limits_printed(table, tmp_path):
    table.loc[40, "purity"] = 99.5
    limits = {"purity": (95, 100), "titer": (None, 5)}
    report = titerwatch.review(outcomes=table, outcome="titer", limits=limits, out=tmp_path)
    assert "Beyond the control limits of purity: B41." in report["summary"]
    page = (tmp_path / "report.html").read_text()
    assert "95 to 100" in page
    assert "at most 5 g/L" in page
