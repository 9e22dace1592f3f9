"""What is shown of the records is true, and each change can be undone and found again."""

import re
from dataclasses import replace

from playwright.sync_api import expect

from rigs.browser import confirm, press, submit
from titerwatch.storage.instants import DAY_NS, HOUR_NS
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.lab import LabResult

SETUP = Actor("test", "set-up")


def test_a_batch_whose_start_was_not_seen_has_no_day_until_it_is_confirmed(visit, office, add_batch):
    batch = add_batch("U1", end=None, start_seen=False, origin="signal")
    try:
        page = visit("/")
        expect(page.locator(".unit .facts")).to_have_text("DayUnknownits start was not seen")
        page.locator(".unit").get_by_role("link", name="U1").click()
        press(page, "Correct")
        page.get_by_label("This start is the true one").check()
        confirm(page, "Correct", why="from the batch sheet")
        expect(page.locator(".facts")).to_contain_text("Day0.0")
    finally:
        office.records.batches.change("U1", SETUP, end=batch.start + DAY_NS)


def test_a_units_alerts_show_that_its_server_is_down_and_an_unknown_unit_is_named(visit, office):
    office.records.alerts.add(Alert("down", "recording", "warning", "No values come from dcs.", DAY_NS), [])
    page = visit("/alerts?unit=R1")
    expect(page.get_by_text("R1 is not being watched. Source dcs is")).to_be_visible()
    expect(page.locator(".alerts")).to_contain_text("No values come from dcs.")
    page.goto("/alerts?unit=R9")
    expect(page.get_by_text("There is no unit 'R9'")).to_be_visible()
    expect(page.get_by_text("No open warnings")).to_have_count(0)
    page.get_by_label("Unit").select_option("")
    expect(page.locator(".alerts")).to_contain_text("No values come from dcs.")


def test_an_outcome_stands_on_its_side_of_the_threshold_and_one_by_hand_is_marked(visit, office, add_batch):
    add_batch("U2")
    office.records.lab.add([LabResult("U2", "titer", 2.996, 12, unit="g/L")], SETUP)
    page = visit("/batch?id=U2")
    facts = page.locator(".facts")
    expect(facts).to_contain_text("2.996 g/L▽ poor, threshold 3.00 g/L")
    press(page, "Correct")
    confirm(page, "Correct", outcome="3.2", why="certificate")
    expect(facts).to_contain_text("3.20 g/L● good, set by hand")
    expect(visit("/history?find=u2+").locator("tbody tr")).to_contain_text(["good, set by hand"])
    press(page, "Correct")
    confirm(page, "Correct", outcome="", product="", why="wrong batch")
    expect(facts).to_contain_text("2.996 g/L▽ poor, threshold")
    assert office.records.batches.get("U2").product is None
    page.get_by_text("Audit trail").click()
    trail = page.get_by_role("region", name="Audit trail")
    for line in (
        "Outcome: none → 3.2",
        "Outcome: 3.2 → none",
        "Product: U2 → none",
        "titer, day 12: 2.996 g/L",
    ):
        expect(trail).to_contain_text(line)


def test_moving_an_end_says_that_the_titer_is_lost_and_a_copied_time_undoes_it(visit, office, add_batch):
    batch = add_batch("U3")
    office.records.lab.add([LabResult("U3", "titer", 4.2, 12, unit="g/L")], SETUP)
    page = visit("/batch?id=U3")
    end = page.locator(".facts div", has_text="End").locator("dd").inner_text()
    press(page, "Correct")
    submit(page, "Correct", end="2026-12-02 5:00", why="a slip")
    expect(page.get_by_role("dialog")).to_contain_text(
        "U3 has no final titer: 4.2 was not sampled at its end"
    )
    press(page, "Close")
    expect(page.locator(".facts")).to_contain_text("2026-12-02 05:00 CET")
    press(page, "Correct")
    confirm(page, "Correct", end=end, why="back")
    expect(page.locator(".facts")).to_contain_text("4.20 g/L")
    assert office.records.batches.get("U3").end == batch.end


def test_a_batch_without_inoculation_says_why_it_has_no_report_and_gets_one(visit, office, add_batch):
    batch = add_batch("U4", awaits_inoculation=True, product=None)
    office.records.lab.add([LabResult("U4", "VCD", day, day) for day in (1, 2, 3)], SETUP)
    page = visit("/batch?id=U4")
    expect(page.locator(".notice", has_text="no inoculation, so it gets no report")).to_be_visible()
    start = page.locator(".facts div", has_text="Start").locator("dd").inner_text()
    press(page, "Correct")
    confirm(
        page,
        "Correct",
        inoculated=re.sub(r"\d(?=:00)", lambda hour: str(int(hour[0]) + 3), start),
        why="sheet",
    )
    assert office.records.batches.get("U4").inoculated == batch.start + 3 * HOUR_NS
    expect(page.get_by_role("link", name="Open the report")).to_be_visible()


def test_a_shelf_is_listed_with_who_and_why_and_is_lifted(visit, office, add_batch):
    batch = add_batch("U5", end=None)
    office.records.alerts.add(
        Alert("u5", "frozen probe", "warning", "Stuck.", batch.start, "R1", "U5", ("pH",)), []
    )
    page = visit("/batch?id=U5")
    press(page, "Shelve")
    confirm(page, "Shelve", why="probe on order")
    expect(page.get_by_role("button", name="Lift the shelf")).to_be_visible()
    press(page, "Acknowledge")
    confirm(page, "Acknowledge")
    other = visit("/", "Zoë")
    other.get_by_role("link", name="1 shelf in force").click()
    expect(other.locator(".alerts")).to_contain_text(
        re.compile("Shelved by day shift until .*: probe on order")
    )
    press(other, "Lift the shelf")
    confirm(other, "Lift")
    expect(other.get_by_text("Nothing is shelved")).to_be_visible()
    page.get_by_text("Audit trail").click()
    expect(page.get_by_role("listitem").filter(has_text="shelf lifted")).to_contain_text(
        re.compile(r"Zoë.*Frozen probe: R1, batch U5, .* \(pH\)")
    )


def test_a_warning_shows_its_updates_and_its_end(visit, office, add_batch):
    batch = add_batch("U6")
    warning = Alert("u6", "departure", "warning", "Aeration fell.", batch.start, "R1", "U6")
    office.records.alerts.add(warning, [])
    for kind, text in (("update", "CO2 rose."), ("ended", "It is back.")):
        office.records.alerts.add(
            replace(warning, id=text, kind=kind, severity="info", text=text, follows="u6"), []
        )
    page = visit("/")
    for address in ("/", "/alerts", "/alerts?all", "/batch?id=U6"):
        page.goto(address)
        told = page.locator(".alerts li", has_text="CO2 rose.")
        expect(told).to_contain_text([re.compile("DepartureEnded.*Aeration fell.*CO2 rose.*It is back")])
        assert told.count() == 1


def test_groups_outlast_back_and_reload_and_a_comparison_is_found_again(visit, office):
    page = visit("/history")
    for number in range(1, 7):
        press(page, f"B{number} in group {'A' if number < 4 else 'B'}")
    page.get_by_role("link", name="B1", exact=True).click()
    expect(page.locator("h1")).to_have_text("Batch B1")
    page.go_back()
    page.reload()
    press(page, "Compare 3 in A with 3 in B")
    confirm(page, "Compare", why="new medium")
    for _ in range(25):
        office.records.reports.add("B2", "a test", "Nothing.", "reports/none", "")
    office.records.batches.change("B5", SETUP, lots={"medium": "M2"})

    other = visit("/history?find=b5", "Zoë")
    listed = other.locator("li", has_text="Comparison 1")
    expect(listed).to_contain_text(re.compile("by day shift · new medium.*A: B1, B2, B3 B: B4, B5, B6"))
    expect(listed).to_contain_text("The report is out of date: B5 changed")
    listed.get_by_role("link", name="Pick these groups").click()
    expect(other.get_by_role("button", name="Compare 3 in A with 3 in B")).to_be_enabled()
