import json
import re
import threading
from datetime import timedelta

import pandas as pd
import pytest

from rigs.campaigns import graded_cases
from rigs.command import titerwatch
from rigs.jobs import Unruly
from rigs.plants import START, T0
from titerwatch.errors import InputError
from titerwatch.service.batches import actions
from titerwatch.service.batches.cases import inputs_of
from titerwatch.service.importing.history import import_history
from titerwatch.service.importing.request import ImportRequest
from titerwatch.service.reports.queue import attempt
from titerwatch.service.reports.rebuilding import rebuild
from titerwatch.service.reports.revisions import write_batch_report, write_comparison, write_due
from titerwatch.service.runtime.worker import JobFailed, Worker
from titerwatch.simulator.campaign import campaign, write_files
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.instants import DAY_NS, SECOND
from titerwatch.storage.records.audit import Actor

ME = Actor("me", "a reason")
RECIPE = Recipe(days=4, feed_days=(1, 2, 3), gaps=0)


@pytest.fixture
def plant(bench, tmp_path):
    """Twelve imported batches, and a live one, N, that has just ended."""
    made = bench("[outcome]\nthreshold = 3.0")
    made.past = campaign(
        3, high=5, low=7, cause="bias", size=8, recipe=RECIPE, start=START - timedelta(days=90)
    )
    write_files(made.past, tmp_path, parquet=True)
    files = ImportRequest(
        inline=tmp_path / "inline", offline=tmp_path / "offline", outcomes=tmp_path / "outcomes.csv"
    )
    import_history(made.site, files, ME)
    made.whole_batch(simulate(99, name="N", recipe=RECIPE, cause=made.past.cause).batch, T0)
    write_all_due(made)
    return made


def write_all_due(plant):
    for due in plant.records.reports.due(2**62):
        write_due(plant.site, due)


def content(plant, batch="N", revision=None):
    return json.loads(
        plant.site.report_path(plant.records.reports.get(batch, revision)).with_suffix(".json").read_bytes()
    )


def test_a_late_and_a_corrected_titer_make_revisions_and_the_first_is_rebuilt(plant):
    config = ("--config", plant.config)
    titerwatch("lab", "add", "N", "titer", "2.8", *config, "--who", "the lab")
    titerwatch("lab", "add", "N", "titer", "3.2", *config, "--who", "the lab", "--why", "dilution was wrong")
    assert [report.revision for report in plant.records.reports.of("N")] == [1, 2, 3]
    first, second, third = (content(plant, revision=number) for number in (1, 2, 3))
    assert first["findings"][0]["variable"] in plant.past.variables
    assert len({each["findings"][0]["difference"] for each in (first, second, third)}) == 3
    trail = json.loads(titerwatch("audit", "--batch", "N", "--json", *config).stdout)
    assert [entry["action"] for entry in trail][-5:] == [
        "report written",
        "lab result added",
        "report written",
        "lab result corrected",
        "report written",
    ]
    assert trail[-2]["who"].endswith("(the lab)")
    assert trail[-2]["why"] == "dilution was wrong"
    assert "same numbers" in titerwatch("report", "rebuild", "N", "--revision", 1, *config).stdout


def test_a_rebuild_notices_changed_samples_and_edited_files(plant, tmp_path):
    report = plant.records.reports.get("N")
    assert rebuild(plant.site, report, tmp_path / "a").differences == []
    plant.site.historian.delete("R1", T0 + DAY_NS, T0 + 2 * DAY_NS)
    assert rebuild(plant.site, report, tmp_path / "b").differences != []
    plant.site.report_path(report).write_text("edited")
    assert "altered" in rebuild(plant.site, report, tmp_path / "c").differences[0]


def test_an_exclusion_and_late_samples_each_make_a_revision(plant):
    actions.exclude(plant.site, "B002", Actor("me", "contaminated"))
    write_all_due(plant)
    assert {"batch": "B002", "reason": "excluded by a user: contaminated"} in content(plant, revision=2)[
        "excluded"
    ]
    plant.signal("volume", 1500.0, T0 + DAY_NS + SECOND)
    plant.reach(T0 + 5 * DAY_NS)
    write_all_due(plant)
    assert plant.records.reports.get("N", 3).reason == "late samples or a gap in N"


def test_an_excluded_batchs_own_report_gives_its_titer_and_the_reason(plant):
    actions.exclude(plant.site, "B002", Actor("me", "contaminated"))
    page = plant.site.report_path(write_batch_report(plant.site, "B002", ME)).read_text("utf-8")
    report = content(plant, "B002")
    assert report["focus"]["outcome"] == plant.past.runs[1].titer
    assert {"batch": "B002", "reason": "excluded by a user: contaminated"} in report["excluded"]
    assert not any("B002" in group["batches"] for group in report["groups"])
    assert "not in yet" not in page
    assert "No batch was left out" not in page


def test_an_imported_batch_has_no_data_after_its_last_row_wherever_its_end_is_moved(plant):
    before = inputs_of(plant.site, plant.records.batches.get("B002")).case(plant.site).profile
    later = plant.past.runs[1].batch.clock.origin + timedelta(days=RECIPE.days, hours=36)
    actions.correct(plant.site, "B002", ME, times={"end": later.isoformat()})
    after = inputs_of(plant.site, plant.records.batches.get("B002")).case(plant.site).profile
    assert after.duration == before.duration


def test_two_chosen_groups_are_compared(plant):
    names = {
        group: [r.batch.name for r, g in zip(plant.past.runs, plant.past.groups, strict=True) if g == group]
        for group in ("high", "low")
    }
    write_comparison(plant.site, names["high"], names["low"], ME)
    assert content(plant, None)["findings"][0]["variable"] in plant.past.variables
    with pytest.raises(InputError, match="both groups"):
        write_comparison(plant.site, ["B001"], ["B001"], ME)


def test_a_failed_report_alerts_once_and_stays_due(plant):
    def fail(_):
        raise InputError("the historian is down")

    plant.records.reports.request("N", "a test")
    for _ in range(2):
        with pytest.raises(InputError):
            attempt(plant.site, *plant.records.reports.due(2**62), fail)
    assert [a.text for a in plant.alerts("N") if a.kind == "report failed"] == [
        "The report could not be written, and will be tried again: the historian is down"
    ]


def test_a_report_that_a_stop_cuts_short_raises_no_alert_and_stays_due(bench):
    plant, worker = bench(), Worker(Unruly, timeout=100)
    actions.start(plant.site, "R1", "N", ME, at="2026-03-01")
    plant.records.reports.request("N", "a test")
    worker.call("pid")
    threading.Timer(0.2, worker.close).start()
    with pytest.raises(JobFailed):
        attempt(plant.site, *plant.records.reports.due(T0), lambda _: worker.call("hang"))
    assert plant.alerts("N") == []
    assert len(plant.records.reports.due(2**62)) == 1


def test_one_label_among_the_titers_leaves_the_threshold_in_use(plant):
    with pytest.raises(InputError, match="reason"):
        actions.correct(plant.site, "B002", Actor("me"), outcome="aborted")
    actions.correct(plant.site, "B002", ME, outcome="aborted")
    write_all_due(plant)
    first, second = (content(plant, revision=number) for number in (1, 2))
    assert [group["rule"] for group in second["groups"]] == [group["rule"] for group in first["groups"]]
    assert second["tested"] == "groups"
    assert "B002" in [each["batch"] for each in second["excluded"]]


def test_the_report_of_a_batch_that_was_never_fed_has_its_temperature_step_and_no_feed(bench):
    made = bench("")
    for number in range(6):
        recipe = Recipe() if number < 5 else Recipe(feed_days=())
        run = simulate(number, name=f"B{number}", recipe=recipe, interval=60.0)
        made.whole_batch(run.batch, T0 + number * 14 * DAY_NS)
    write_batch_report(made.site, "B5", ME)
    report = content(made, "B5")
    told = [line for line in report["summary"] if line.startswith("The usual step")]
    assert [line.partition(" at ")[0] for line in told] == [
        "The usual step in volume was missing",
        "The usual step in temperature came",
    ]
    days = [[round(float(day)) for day in re.findall(r"day ([\d.]+\d)", line)] for line in told]
    assert days == [[2, 4, 6, 8], [2]]
    assert re.match(r"Batch B5: \w+ day 2.\d+ \([\d-]+ \d\d:\d\d\)", report["headline"])


def test_without_a_threshold_a_plants_report_tests_the_number_within_its_factors(bench, tmp_path):
    made = bench('[outcome]\nwithin = ["medium lot", "filter"]')
    cases = graded_cases(count=30, cause=2, strain=3)
    rows = [(case.name, case.outcome, case.context["strain"]) for case in cases]
    pd.DataFrame(rows, columns=["batch", "titer", "medium lot"]).to_csv(tmp_path / "titers.csv", index=False)
    lab = pd.concat(case.offline.reset_index(names="day").assign(batch=case.name) for case in cases)
    lab.to_csv(tmp_path / "lab.csv", index=False)
    import_history(
        made.site, ImportRequest(offline=tmp_path / "lab.csv", outcomes=tmp_path / "titers.csv"), ME
    )
    write_batch_report(made.site, "L30", ME)
    report = content(made, "L30")
    assert (report["tested"], report["allowed_for"]) == ("number", ["medium lot"])
    assert [each["variable"] for each in report["findings"] if each["reliable"]] == ["glucose"]
    assert "No batch has a lot called 'filter'" in report["notes"][0]


def test_a_new_product_borrows_from_an_older_one(bench, tmp_path):
    plant = bench()
    for product, count, start in (("A", 16, START - timedelta(days=300)), ("B", 7, START)):
        recipe = Recipe(days=4, feed_days=(1, 2, 3), product=product)
        write_files(
            campaign(5, high=count, low=0, cause=None, interval=600, recipe=recipe, start=start),
            tmp_path / product,
        )
        for path in (tmp_path / product / "inline").iterdir():
            path.rename(path.with_name(product + path.name))
        outcomes = tmp_path / product / "outcomes.csv"
        outcomes.write_text(outcomes.read_text().replace("\nB", f"\n{product}B"))
        import_history(
            plant.site,
            ImportRequest(inline=tmp_path / product / "inline", outcomes=outcomes, product=product),
            ME,
        )
    report = write_batch_report(plant.site, "BB007", ME)
    assert content(plant, "BB007")["provenance"]["reference batches"] == [f"BB00{n}" for n in range(1, 7)]
    assert content(plant, "BB007")["notes"][0].startswith("Learning from product A:")
    assert (plant.site.report_path(report).parent / "transfer" / "model.json").exists()
    titerwatch(
        "report",
        "transfer",
        "--source",
        "A",
        "--target",
        "B",
        "--out",
        tmp_path / "study",
        "-c",
        plant.config,
    )
    assert "recommended" in json.loads((tmp_path / "study" / "report.json").read_bytes())


def test_batches_without_dates_are_shown_without_any(bench, tmp_path):
    plant = bench("[outcome]\nthreshold = 3.0")
    write_files(
        campaign(3, high=5, low=2, cause="bias", size=40, recipe=RECIPE, interval=600, start=None), tmp_path
    )
    import_history(
        plant.site, ImportRequest(inline=tmp_path / "inline", outcomes=tmp_path / "outcomes.csv"), ME
    )
    report = plant.site.report_path(write_batch_report(plant.site, "B001", ME))
    shown = [report.with_suffix(".json").read_text("utf-8"), report.read_text("utf-8")]
    shown += [
        titerwatch("batch", *each, "--config", plant.config).stdout for each in (["list"], ["show", "B001"])
    ]
    assert not any("2000-01" in text for text in shown)
