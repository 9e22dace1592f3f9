import csv
from dataclasses import replace

import pandas as pd
import pytest

from rigs.browser import chromium
from rigs.campaigns import lab_cases, plain_cases, simulated
from rigs.features import readable_features
from titerwatch.analysis.rootcause.explain import Grouping, explain
from titerwatch.reports.explanation import write


@pytest.fixture
def visit():
    """Opens a report in Chromium without a network, and fails on any error or request."""
    problems = []
    with chromium() as browser:

        def visit(folder):
            page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
            page.on("pageerror", problems.append)
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on(
                "request", lambda request: request.url.startswith("http") and problems.append(request.url)
            )
            page.goto((folder / "report.html").as_uri())
            page.wait_for_selector("body[data-drawn]", timeout=200_000)
            return page

        yield visit
        browser.close()
    assert problems == []


def test_the_report_answers_on_its_first_screen_draws_each_plot_and_offers_the_features(visit, tmp_path):
    _, cases = simulated(3, "case study", remedied=6, high_first=True)
    explanation = explain(cases, outcome="titer", grouping=Grouping(3, change="B027"), focus="B020")
    provenance = {"revision": 2, "written": "2026-03-05 14:30"}
    content = write(explanation, tmp_path, provenance=provenance, notes=["A lab value was corrected."])
    assert (tmp_path / "report.html").stat().st_size < 4e6

    page = visit(tmp_path)
    assert page.locator("h1").inner_text() == "Batch B020, revision 2 of 2026-03-05 14:30"
    answer = page.get_by_text(content["headline"]).first.bounding_box()
    assert answer["y"] + answer["height"] < 720
    assert page.locator(".plot").count() == page.locator(".plot:has(.trace)").count() > 10
    assert page.get_by_text("A lab value was corrected.").is_visible()
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.path().read_bytes() == (tmp_path / "features.csv").read_bytes()
    page.pdf()
    assert page.locator("details:not([open])").count() == 0


def test_a_failed_batchs_story_and_its_two_figures_fit_the_first_screen(visit, tmp_path):
    def fault(days, values):
        values[(days >= 2) & (days < 2.5), 1] -= 12
        values[days >= 7, 0] += 12

    write(explain(plain_cases(high=12, low=1, change=fault), outcome="titer", grouping=Grouping(3)), tmp_path)
    page = visit(tmp_path)
    assert "at day 2.00, b fell to" in page.locator(".lead").first.inner_text()
    origin, timeline = page.locator(".plot").all()[:2]
    assert origin.locator(".scatterlayer .js-fill").count() == 1
    assert timeline.locator(".ytick").all_text_contents() == ["b", "a"]
    assert timeline.bounding_box()["y"] + timeline.bounding_box()["height"] < 720


def test_features_csv_holds_each_batchs_numbers(tmp_path):
    _, cases = simulated(1, "short feed")
    write(explain(cases, outcome="titer", grouping=Grouping(3)), tmp_path)
    table = pd.read_csv(tmp_path / "features.csv", index_col="batch")
    expected = readable_features(cases, "titer", coefficients=True, windows=True)
    assert table.iloc[:, 2:].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6, nan_ok=True)
    assert list(table.titer) == [case.outcome for case in cases]
    assert "volume level, phase 4 [L]" in table


def test_a_large_features_csv_keeps_the_windows_of_the_findings_alone(tmp_path):
    def shift(days, values):
        values[:, 0] += 1

    cases = plain_cases(change=shift, tags=tuple(f"tag {n}" for n in range(80)))
    write(explain(cases, outcome="titer", grouping=Grouping(3)), tmp_path)
    columns = set(pd.read_csv(tmp_path / "features.csv"))
    assert {"tag 0 level, day 3 to 4", "tag 1 level, whole batch"} <= columns
    assert "tag 1 level, day 3 to 4" not in columns


def test_users_names_stay_text_in_the_page_the_plots_and_the_spreadsheet(visit, tmp_path):
    name = '=1+1 <b>&amp; "µ"</script> %{x}'
    cases = [
        replace(case, name=f"<i>{case.name}", offline=case.offline.rename(columns={"glucose": name}))
        for case in lab_cases(shift=5)
    ]
    content = write(explain(cases, outcome="<u>titer", grouping=Grouping(3), focus="<i>L1"), tmp_path)
    assert content["findings"][0]["variable"] == name

    page = visit(tmp_path)
    assert page.locator("main b, main i, main u").count() == 0
    assert name in page.locator("#findings ~ .keep h3").first.inner_text()
    assert page.locator("#findings ~ .keep .ytitle").first.text_content() == name
    with (tmp_path / "features.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.reader(file))[3] == f"'{name} value, day 1"
