import json

import numpy as np
import pandas as pd
import pytest

import titerwatch as package
from rigs.campaigns import graded_cases
from rigs.command import titerwatch
from titerwatch.simulator.campaign import campaign, inline_table, write_files


@pytest.fixture(scope="module")
def made():
    return campaign(5, high=5, low=8, cause="short feed", size=8, interval=600.0)


@pytest.fixture(scope="module")
def folder(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    write_files(made, folder)
    return folder


def test_the_command_and_the_function_on_dataframes_give_the_same_findings(made, folder, tmp_path):
    tables = ["--inline", "inline", "--offline", "offline", "--outcomes", "outcomes.csv"]
    done = titerwatch(
        "explain", *tables, "--outcome", "Titer", "--threshold", 3, "--out", tmp_path, "--json", cwd=folder
    )
    printed = json.loads(done.stdout)
    assert printed == json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert {"variable", "feature", "related", "when", "difference", "p_value", "reliable"} <= set(
        printed["findings"][0]
    )
    assert {"variable", "when", "value"} <= set(printed["ccpca"]["contributions"][0])
    assert (printed["reliable"], printed["findings"][0]["variable"], printed["excluded"]) == (
        True,
        "volume",
        [],
    )

    result = package.explain(
        pd.concat([inline_table(run.batch).assign(batch=run.batch.name) for run in made.runs]),
        {run.batch.name: run.offline.reset_index() for run in made.runs},
        pd.Series({run.batch.name: run.titer for run in made.runs}),
        outcome="titer",
        threshold=3,
    )
    assert result.p_value == printed["p_value"]
    assert list(result.findings.variable) == [each["variable"] for each in printed["findings"]]
    assert result.findings.difference[0] == pytest.approx(printed["findings"][0]["difference"])


@pytest.mark.parametrize(
    ("column", "table"),
    [("Strain", "outcomes"), ("scale [L]", "outcomes"), ("scale [L]", "lab"), ("product", "lab")],
)
def test_within_takes_words_or_numbers_from_any_table(column, table, tmp_path):
    cases = graded_cases(count=40, cause=2, strain=3)
    levels = {case.name: case.context["strain"] for case in cases}
    levels = pd.Series(levels).map({"S1": 2, "S3": 2000} if "scale" in column else str)
    tables = {
        "lab": pd.concat(case.offline.reset_index(names="day").assign(batch=case.name) for case in cases),
        "outcomes": pd.DataFrame({"batch": levels.index, "titer": [case.outcome for case in cases]}),
    }
    tables[table][column] = tables[table].batch.map(levels)
    for name, each in tables.items():
        each.to_csv(tmp_path / f"{name}.csv", index=False)
    arguments = ["--offline", "lab.csv", "--outcomes", "outcomes.csv", "--outcome", "titer", "--out", "out"]
    done = titerwatch("explain", *arguments, "--within", column.split()[0].lower(), "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert [each["variable"] for each in result["findings"] if each["reliable"]] == ["glucose"]
    assert (result["allowed_for"], result["excluded"], result["notes"]) == ([column], [], [])


def test_labels_a_focus_and_given_bases_reach_the_report(folder, tmp_path):
    (tmp_path / "bases.csv").write_text("variable,phase,basis,count\nvolume,2,B-spline,7\npH 1,1,P,2\n")
    options = [
        "--good",
        "high",
        "--bad",
        "low",
        "--focus",
        "b013",
        "--bases",
        tmp_path / "bases.csv",
        "--out",
        tmp_path,
    ]
    done = titerwatch(
        "explain",
        "--inline",
        "inline",
        "--outcomes",
        "outcomes.csv",
        "--outcome",
        "group",
        *options,
        cwd=folder,
    )
    assert done.stdout.startswith("Batch B013")
    assert "the step in volume" in done.stdout
    bases = json.loads((tmp_path / "report.json").read_text("utf-8"))["bases"]
    given = [
        (each["variable"], each["phase"], each["basis"], each["count"]) for each in bases if each["given"]
    ]
    assert given == [("pH 1", 1, "polynomial", 2), ("volume", 2, "bspline", 7)]


def test_without_an_outcomes_table_the_last_offline_value_counts_and_is_no_input(made):
    offline = {
        run.batch.name: run.offline.assign(IgG=np.linspace(0, run.titer, 12)).reset_index()
        for run in made.runs
    }
    result = package.explain(offline=offline, outcome="igg", threshold=3)
    assert [each["outcome"] for each in result["batches"]] == [run.titer for run in made.runs]
    assert result["excluded_columns"] == [{"column": "IgG", "reason": "it is the outcome"}]
    assert "IgG" not in json.dumps([result["findings"], result["ccpca"]])


def test_a_label_outcome_can_come_from_the_offline_table(made):
    offline = {
        run.batch.name: run.offline.assign(quality="ok" if run.titer > 3 else "poor").reset_index()
        for run in made.runs
    }
    result = package.explain(offline=offline, outcome="quality", good="ok", bad="poor")
    assert [len(group["batches"]) for group in result["groups"]] == [5, 8]


def numbered(length_of, shift=0.0):
    random = np.random.default_rng(0)
    tables = {}
    for batch in range(12):
        sample = np.arange(1, length_of(batch) + 1)
        heat = random.normal(size=len(sample)) + shift * (batch % 2) * (sample > 100)
        tables[f"{batch:03}"] = pd.DataFrame(
            {"Sample": sample, "phase": sample // (40 + 30 * (batch % 2)), "heat": heat}
        )
    return tables, pd.DataFrame({"batch": range(12), "verdict": ["good", "bad"] * 6})


def test_sample_numbers_serve_as_time_and_a_label_column_is_no_input():
    inline, outcomes = numbered(lambda batch: 200, shift=1.0)
    groups = {"outcomes": outcomes, "outcome": "verdict", "good": "good", "bad": "bad"}
    assert "phase" not in {each["variable"] for each in package.explain(inline, **groups)["findings"]}
    result = package.explain(inline, **groups, ignore=["phase"])
    assert result.reliable
    assert [(each["variable"], each["time_unit"]) for each in result["findings"]] == [("heat", "sample")]
    assert result["findings"][0]["start"] == pytest.approx(100, abs=21)
    assert [each["column"] for each in result["excluded_columns"]] == ["phase"]


def test_a_difference_in_length_belongs_to_the_time_column():
    inline, outcomes = numbered(lambda batch: 200 + batch + 60 * (batch % 2))
    finding = package.explain(inline, outcomes=outcomes, outcome="verdict", ignore=["phase"])["findings"][0]
    assert (finding["variable"], finding["feature"], finding["difference"]) == ("Sample", "batch length", 61)


def test_a_threshold_beyond_all_batches_is_one_clear_message(folder, tmp_path):
    arguments = [
        "--offline",
        "offline",
        "--outcomes",
        "outcomes.csv",
        "--outcome",
        "titer",
        "--threshold",
        3000,
    ]
    done = titerwatch("explain", *arguments, "--out", tmp_path / "out", status=2, cwd=folder)
    assert "No batch has titer of 3000 or more" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offline": None}, "--inline, --offline or both"),
        ({"outcomes": None}, "no column 'titer'"),
        ({"outcome": "titre"}, "Did you mean 'titer'"),
        ({"outcome": "group"}, "holds labels"),
        ({"outcomes": pd.DataFrame({"batch": ["X1", "X2"], "titer": [2, 4]})}, "no value of titer"),
        ({"focus": "B999"}, "no batch called B999"),
        ({"within": "strain"}, "no column 'strain' has one value for each batch"),
        ({"within": "titer"}, "no column 'titer' has one value"),
        ({"product": "C"}, "No batch is of the product 'C'"),
        (
            {"bases": pd.DataFrame({"variable": ["volume"], "phase": [1], "basis": ["P"], "count": [2]})},
            "inline",
        ),
    ],
)
def test_bad_input_names_its_cause(folder, changes, message):
    arguments = {
        "offline": folder / "offline",
        "outcomes": folder / "outcomes.csv",
        "outcome": "titer",
        "threshold": 3,
    }
    with pytest.raises(package.InputError, match=message):
        package.explain(**arguments | changes)


def lab_tables(made, **columns):
    """Offline tables that end with the titer. Each of `columns` gives a run's label."""
    return {
        run.batch.name: run.offline.reset_index().assign(
            titer=run.titer, **{name: label_of(run) for name, label_of in columns.items()}
        )
        for run in made.runs
    }


def test_a_lot_or_reactor_in_the_data_tables_is_checked_for_confounding(made):
    offline = lab_tables(made, media_lot=lambda run: "L1" if run.titer > 3 else "L2")
    inline = {
        run.batch.name: inline_table(run.batch).assign(reactor=1 + (run.titer > 3)) for run in made.runs
    }
    warnings = " ".join(package.explain(inline, offline, outcome="titer", threshold=3).warnings)
    assert "confounded with media_lot" in warnings
    assert "confounded with reactor" in warnings


def test_a_product_column_in_the_offline_table_keeps_products_apart(made):
    other = made.runs[0].batch.name
    offline = lab_tables(made, product=lambda run: "mAb-2" if run.batch.name == other else "mAb-1")
    result = package.explain(offline=offline, outcome="titer", threshold=3)
    assert (result.product, [each["batch"] for each in result.excluded]) == ("mAb-1", [other])


def test_ignoring_the_outcome_column_changes_nothing(made):
    plain, ignoring = (
        package.explain(offline=lab_tables(made), outcome="titer", threshold=3, ignore=ignore)["findings"]
        for ignore in ((), ("Titer",))
    )
    assert plain == ignoring


def test_a_column_of_product_concentrations_names_no_product(made):
    offline = lab_tables(made, Product=lambda run: np.linspace(run.titer / 9, run.titer, len(run.offline)))
    result = package.explain(offline=offline, outcome="titer", threshold=3)
    assert (result.product, result.excluded) == (None, [])
    assert "Product" not in set(result.findings.variable)
