import json

import numpy as np
import pandas as pd
import pytest

import titerwatch as package
from rigs.browser import chromium
from rigs.command import titerwatch
from titerwatch.api.transfer import load_model, predict
from titerwatch.errors import InputError
from titerwatch.simulator.products import OUTCOME, Design, product_pair

PRODUCTS = product_pair(0, Design(source_batches=40, target_batches=10), later=6)
LATER = PRODUCTS.later.drop(columns=OUTCOME)
ENDS = ["prediction", "lower", "upper"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    for name, table in (("old", PRODUCTS.source), ("new", PRODUCTS.target), ("later", LATER)):
        table.to_csv(folder / f"{name}.csv")
    tables = ("--source", "old.csv", "--target", "new.csv", "--predict", "later.csv")
    done = titerwatch("transfer", *tables, "--outcome", OUTCOME, "--out", "out", "--json", cwd=folder)
    (folder / "printed.json").write_text(done.stdout)
    return folder


def test_the_command_and_the_function_give_the_same_results(folder):
    result = package.transfer(PRODUCTS.source, PRODUCTS.target, OUTCOME, predict=LATER)
    for name in ("out/report.json", "printed.json"):
        report = json.loads((folder / name).read_text())
        assert list(report["rmse"]) == ["reduced", "fehda", "common_only", "target_only", "target_mean"]
        assert report["rmse"] == pytest.approx(result.rmse)
        assert report["recommended"] == result.recommended
    written = pd.read_csv(folder / "out/predictions.csv")
    assert list(written.columns[:3]) == ENDS and list(written.batch) == list(LATER.index)
    np.testing.assert_allclose(written[ENDS], result.predictions[ENDS])


def test_the_saved_model_gives_the_same_predictions_later(folder):
    done = titerwatch("predict", "later.csv", "--model", "out/model.json", cwd=folder)
    assert done.stdout == (folder / "out/predictions.csv").read_text()


def test_every_row_gets_a_result_in_order(folder, tmp_path):
    rows = LATER.reset_index(drop=True).astype(object)
    rows.iloc[2], rows.iloc[4, 1] = np.nan, "n/a"
    rows = rows.iloc[[0, 0, 2, 3, 4, 5], ::-1]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = load_model(folder / "out/model.json")
    for given in (rows, tmp_path / "rows.csv"):
        np.testing.assert_allclose(predict(model, given)[ENDS], model.predict(rows)[ENDS])
    assert predict(model, rows).index.equals(rows.index)


def test_names_match_despite_case_and_spacing_but_not_across_units():
    source = PRODUCTS.source.rename(columns={"common 1": "Common_1", "common 2": "common 2 [mM]"})
    target = PRODUCTS.target.rename(columns={"common 2": "common 2 [g/L]"})
    common = package.transfer(source, target, "Dissolution", ignore="common 6").pairing.owned_by("common")
    assert common == ["common 1", "common 3", "common 4", "common 5"]


def test_a_table_to_predict_that_lacks_columns_is_warned_of_or_refused():
    result = package.transfer(PRODUCTS.source, PRODUCTS.target, OUTCOME, LATER.iloc[:, 3:])
    assert len(result.predictions) == 6 and "lacks common" in result.warnings[0]
    with pytest.raises(InputError, match="none of the model's columns"):
        predict(result.model, pd.DataFrame({"a": [1.0], "b": [2.0]}))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[[OUTCOME]],
        lambda table: table.assign(**{OUTCOME: 5.0}),
        lambda table: table.iloc[:, 6:],
        lambda table: table.iloc[[0] * 5].reset_index(drop=True),
    ],
    ids=["no variables", "constant outcome", "nothing in common", "identical batches"],
)
def test_degenerate_tables_still_get_a_report(change, tmp_path):
    package.transfer(change(PRODUCTS.source), change(PRODUCTS.target), OUTCOME, LATER, tmp_path)
    assert None not in json.loads((tmp_path / "report.json").read_text())["rmse"].values()
    assert np.isfinite(pd.read_csv(tmp_path / "predictions.csv")[ENDS]).all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer titerwatch"),
        ({"format_version": None}, "not a model.json"),
        ({"level": float("nan")}, "level"),
        ({"batches": 3}, "each training batch"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, tmp_path, change, message):
    (tmp_path / "model.json").write_text(
        json.dumps(json.loads((folder / "out/model.json").read_text()) | change)
    )
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--outcome", "disolution"), "Did you mean 'dissolution'"),
        (("--outcome", OUTCOME, "--predict", "absent.csv"), "absent.csv"),
        (("--outcome", OUTCOME, "--predict", "out/predictions.csv"), "would overwrite"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(folder, arguments, message):
    tables = ("--source", "old.csv", "--target", "new.csv", "--out", "out")
    assert message in titerwatch("transfer", *tables, *arguments, cwd=folder, status=2).stderr


def test_the_report_draws_every_figure_and_users_text_stays_text(tmp_path):
    name = "<b>pH</b></script>"
    source, target, later = (
        table.rename(columns={"common 1": name}) for table in (PRODUCTS.source, PRODUCTS.target, LATER)
    )
    package.transfer(source, target, OUTCOME, later.rename(index={"T011": "=1+1"}), tmp_path)
    assert pd.read_csv(tmp_path / "predictions.csv").batch[0] == "'=1+1"
    with chromium() as browser:
        page, problems = browser.new_page(), []
        page.on("pageerror", problems.append)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert page.locator(".plot .plot-container").count() == 5
        assert name in page.inner_text("#columns")
        assert name in page.locator(".ytick text").all_text_contents()
        assert not problems


def test_a_misspelt_column_to_ignore_is_refused():
    with pytest.raises(package.InputError, match="no column or tag 'yeild'"):
        package.transfer(PRODUCTS.source, PRODUCTS.target, OUTCOME, ignore=["Common 1", "yeild"])
