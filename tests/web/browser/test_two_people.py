"""Nobody overwrites a colleague, or acts on something else than they meant to."""

import re

from playwright.sync_api import expect

from rigs.browser import confirm, press, submit
from rigs.command import wait_for
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.audit import Actor


def warn(office, batch, text):
    alert = Alert(text, "frozen probe", "warning", text, batch.start, "R1", batch.id, (text,))
    office.records.alerts.add(alert, [])


def test_notes_that_two_people_save_are_both_kept(visit, office, add_batch):
    add_batch("T1", notes="seeded late")
    first, second = visit("/batch?id=T1"), visit("/batch?id=T1", "Zoë")
    for page in (first, second):
        press(page, "Notes")
    confirm(first, "Save", notes="seeded late\nfoam on day 6")
    submit(second, "Save", notes="seeded late\nfilter changed")
    expect(second.get_by_role("dialog")).to_contain_text("day shift changed T1 meanwhile (notes)")
    assert office.records.batches.get("T1").notes == "seeded late\nfoam on day 6"
    confirm(second, "Save")
    assert office.records.batches.get("T1").notes == "seeded late\nfoam on day 6\nfilter changed"


def test_corrections_of_different_fields_pass_and_of_one_field_are_shown_first(visit, office, add_batch):
    add_batch("T2")
    first, second = visit("/batch?id=T2"), visit("/batch?id=T2", "Zoë")
    for page in (first, second):
        press(page, "Correct")
    confirm(first, "Correct", product="mAb-7", why="wrong recipe")
    confirm(second, "Correct", outcome="3.5", why="certificate")
    press(second, "Correct")
    second.get_by_role("dialog").wait_for()
    first.context.request.post("/api/batch/set", data={"id": "T2", "outcome": 3.6, "why": "retest"})
    submit(second, "Correct", outcome="3.4", why="typo")
    expect(second.get_by_role("dialog")).to_contain_text('set by hand is now "3.6"')
    batch = office.records.batches.get("T2")
    assert (batch.product, batch.outcome) == ("mAb-7", 3.6)


def test_whoever_acknowledges_second_is_told_and_their_note_is_kept(visit, office, add_batch):
    warn(office, add_batch("T3"), "pH is stuck")
    first, second = visit("/batch?id=T3"), visit("/batch?id=T3", "Zoë")
    for page in (first, second):
        press(page, "Acknowledge")
    expect(first.locator(".alerts button")).to_have_text(["Acknowledge"])  # The batch has ended: no shelf.
    confirm(first, "Acknowledge", why="seen")
    submit(second, "Acknowledge", why="probe replaced")
    expect(second.get_by_role("dialog")).to_contain_text("day shift had acknowledged this alert already")
    expect(first.locator(".alerts")).to_contain_text(
        re.compile(r"by day shift.*seen\s+Zoë added: probe replaced")
    )


def test_a_second_shelf_exclusion_or_lab_value_does_not_pass_over_the_first(visit, office, add_batch):
    batch = add_batch("T6", end=None)
    warn(office, batch, "DO is stuck")
    page, colleague = visit("/batch?id=T6"), visit("/", "Zoë").context.request
    dialog = page.get_by_role("dialog")
    press(page, "Shelve")
    colleague.post("/api/alerts/shelve", data={"id": "DO is stuck", "duration": "7d", "why": "on order"})
    submit(page, "Shelve", why="known")
    expect(dialog).to_contain_text(re.compile("replaces the shelf of Zoë, until .*: on order"))
    press(dialog, "Close")
    office.records.batches.change("T6", Actor("test"), end=batch.start + 12 * DAY_NS)
    expect(page.get_by_text("Finished", exact=True)).to_be_visible()

    press(page, "Enter lab result")
    colleague.post("/api/lab/add", data={"batch": "T6", "measurement": "titer", "value": 4.1}, timeout=0)
    submit(page, "Store", value="4.3", why="from the certificate")
    expect(dialog).to_contain_text("was 4.1, and is now 4.3")
    press(dialog, "Close")

    press(page, "Exclude")
    colleague.post("/api/batch/exclude", data={"id": "T6", "why": "contaminated"})
    submit(page, "Exclude", why="a trial")
    expect(dialog).to_contain_text("Zoë changed T6 meanwhile (excluded)")
    assert office.records.batches.get("T6").excluded == "contaminated"


def test_the_focus_stays_with_its_alert_and_the_dialog_names_it(visit, office, add_batch):
    batch = add_batch("T4")
    warn(office, batch, "the older one")
    page = visit("/alerts")
    page.locator("li", has_text="the older one").get_by_role("button", name="Acknowledge").focus()
    warn(office, batch, "the newer one")
    expect(page.get_by_text("the newer one")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(
        re.compile(r"Frozen probe: R1, batch T4, 20\d\d-\d\d-\d\d \d\d:00 CES?Tthe older one")
    )


def test_a_change_that_is_on_its_way_cannot_seem_cancelled(visit, office, add_batch):
    add_batch("T5")
    page, held = visit("/batch?id=T5"), []
    page.route("**/api/batch/exclude", lambda route: held.append(route))
    press(page, "Exclude")
    submit(page, "Exclude", why="contaminated")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Working")).to_be_visible()
    wait_for(lambda: page.evaluate("1") and held)[0].continue_()
    expect(page.get_by_text("T5 is excluded")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
