"""Everyday jobs on a daemon that records from node-opcua."""

import json
import re
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from rigs.browser import confirm, press, submit, watched_context
from rigs.command import free_port, titerwatch, wait_for
from rigs.console import serving_daemon
from rigs.opcua import NodeServer
from rigs.plants import START, T0
from titerwatch.config.plant import load
from titerwatch.service.importing.history import import_history
from titerwatch.service.importing.request import ImportRequest
from titerwatch.service.site import Site
from titerwatch.simulator.campaign import campaign, write_files
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import TAGS, UNITS, Recipe
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.audit import Actor

RECIPE = Recipe(days=3, feed_days=(1, 2), boluses=False, gaps=0)
STEP = 120
SCRIPT = "<script>alert(1)</script>"
# What a page, a plot label, a hover template and an address would each read as their own syntax.
MARKUP = '<img src=x onerror=alert(2)><a href="/x"><b>%{x}</b></a> &amp; ../?#'


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """R1 has a history and a batch signal. R2 has neither, and oddly named tags."""
    folder, port = tmp_path_factory.mktemp("plant"), free_port()
    since = T0 // 1_000_000 - 1000
    idle = {f"R1.{tag}": -1.0 for tag in TAGS} | {"R1.batch": "", "R2.a": 1.0, "R2.b": 2.0}
    with ExitStack() as stack:
        variables = {name: {"value": value, "time": since} for name, value in idle.items()}
        server = stack.enter_context(NodeServer(folder / "server", variables=variables))
        tags = [
            f'tags."{tag}" = {{ node = "ns=1;s=R1.{tag}", unit = "{UNITS.get(tag, "")}" }}' for tag in TAGS
        ]
        config = folder / "plant.toml"
        config.write_text(
            f"""
            timezone = "Europe/Berlin"
            web.port = {port}
            jobs.interval = "500ms"
            outcome.threshold = 3.0
            sources.dcs = {{ url = "{server.url}", security = "none" }}
            [units.R2]
            source = "dcs"
            tags.{json.dumps(SCRIPT)} = "ns=1;s=R2.a"
            tags.{json.dumps(MARKUP)} = {{ node = "ns=1;s=R2.b", unit = "<i>L</i>" }}
            [units.R1]
            source = "dcs"
            sample_interval = "{STEP}s"
            batch.id_tag = "batch"
            tags.batch = "ns=1;s=R1.batch"
            """
            + "\n".join(tags),
            encoding="utf-8",
        )
        past = campaign(3, high=6, low=6, interval=STEP, recipe=RECIPE, start=START - timedelta(days=200))
        write_files(past, folder, parquet=True)
        with Site(load(config)) as site:
            files = ImportRequest(folder / "inline", folder / "offline", folder / "outcomes.csv", unit="R1")
            import_history(site, files, Actor("test"))
        origin = f"http://127.0.0.1:{port}"
        _, api = stack.enter_context(serving_daemon(config, origin))
        wait_for(lambda: api.get("/readyz").is_success)
        yield SimpleNamespace(origin=origin, api=api, server=server, config=config, past=past)


@pytest.fixture
def page(browser, plant):
    problems = []
    with watched_context(browser, plant.origin, problems, timezone_id="Asia/Tokyo") as context:
        yield context.new_page()
    assert problems == []


def drawn(page, condition, argument=None):
    """Waits until `condition`, which is JavaScript on the trends' `traces`, holds."""
    traces = "document.querySelector('.trends')?.figure?.strips.flatMap(strip => strip.traces)"
    script = f"given => {{ const traces = {traces}; return traces && ({condition}); }}"
    wait_for(lambda: page.evaluate(script, argument), 120)


def audit(plant, batch):
    return json.loads(titerwatch("audit", "--batch", batch, "--config", plant.config, "--json").stdout)


def test_a_transition_arrives_is_acknowledged_and_the_batch_is_reported(page, plant):
    batch = simulate(99, interval=STEP, recipe=RECIPE).batch

    def play(first_day, last_day):
        rows = zip(batch.time.tolist(), batch.values.tolist(), strict=True)
        plant.server.play(
            [
                (f"R1.{tag}", T0 + int(time) * SECOND, value, 0)
                for time, values in rows
                for tag, value in zip(TAGS, values, strict=True)
                if first_day <= time / 86_400 < last_day
            ],
            per_second=4000,
        )

    page.goto("/")
    expect(page.get_by_text("Data flowing")).to_be_visible()
    plant.server.play([("R1.batch", T0, "N1", 0)])
    play(0, 0.6)
    page.locator(".unit").get_by_role("link", name="N1").click()
    expect(
        page.get_by_text(re.compile(r"Envelope of 6 good batches.* false warning is \d+%"))
    ).to_be_visible()
    expect(page.get_by_text("None so far.")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text("2026-03-01 01:00 CET")

    play(0.6, 1.4)
    expect(page.locator(".transitions li")).to_contain_text(
        [re.compile(r"T1 · day (0\.9|1\.0).*volume \+\d+ L")]
    )
    expect(page.locator(".trends .label", has_text="T1")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text("Detected phase2")
    alert = page.locator(".alerts li", has_text="so far: ").filter(has_text="volume")
    press(alert, "Acknowledge")
    confirm(page, "Acknowledge", why="planned feed")
    expect(alert).to_contain_text("Acknowledged by")
    (entry,) = [each for each in audit(plant, "N1") if each["action"] == "alert acknowledged"]
    assert entry["who"].endswith("(night shift)")
    assert entry["why"] == "planned feed"

    plant.server.play([("R1.batch", T0 + int(1.4 * 86_400) * SECOND, "", 0)])
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    opened.value.wait_for_selector("body[data-drawn]")
    expect(opened.value.locator("h1")).to_contain_text("N1")
    assert opened.value.evaluate("origin") == "null"


def test_lab_results_are_stored_only_after_their_preview(page, plant):
    def osmolality():
        lab = plant.api.get("/api/batch", params={"id": "B002"}).json()["lab"]
        return [(each["value"], each["source"]) for each in lab if "osmolality" in each["measurement"]]

    content = "batch;day;osmolality\nB002;1;301,5\nB002;2;310,25\nnowhere;2;299,5\n".encode("utf-16")
    page.goto("/lab")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "Prüfung.csv", "mimeType": "text/csv", "buffer": content}
    )
    press(page, "Preview")
    expect(page.get_by_role("dialog")).to_contain_text("2 new, 1 unmatched")
    assert osmolality() == []
    confirm(page, "Store")
    assert osmolality() == [(301.5, "Prüfung.csv, line 2"), (310.25, "Prüfung.csv, line 3")]

    press(page.get_by_role("listitem").filter(has_text="nowhere"), "Assign")
    page.get_by_role("dialog").locator("[name=batch]").select_option("B002")
    confirm(page, "Assign", day="3")
    assert [value for value, _ in osmolality()] == [301.5, 310.25, 299.5]
    press(page, "Enter a result")
    page.get_by_role("dialog").locator("[name=batch]").select_option("B002")
    submit(page, "Store", measurement="osmolality", value="305", day="2", why="measured again")
    expect(page.get_by_role("dialog")).to_contain_text("was 310.25, and is now 305")
    assert [value for value, _ in osmolality()] == [301.5, 299.5, 305]


def test_history_sorts_filters_and_compares_two_groups(page, plant):
    page.goto("/history?find=B0")
    press(page, "Titer")
    lowest = min(plant.past.runs, key=lambda run: run.titer).batch.name
    expect(page.locator("tbody tr").first).to_contain_text(lowest)
    page.get_by_label("Show").select_option("good")
    expect(page.locator("tbody tr")).to_have_count(6)
    page.get_by_label("Show").select_option("")
    press(page, "Pick good against poor")
    press(page, f"{lowest} in group B")
    press(page, "Compare 6 in A with 5 in B")
    confirm(page, "Compare")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the comparison").click()
    opened.value.wait_for_selector("body[data-drawn]")
    groups = plant.api.get(opened.value.url.replace(".html", ".json")).json()["groups"]
    assert [len(group["batches"]) for group in groups] == [6, 5]
    assert lowest not in groups[1]["batches"]
    assert plant.api.get(opened.value.url.replace("report.html", "features.csv")).is_success
    expect(page.get_by_role("img", name="ccPCA map").locator(".scatterlayer .point").nth(10)).to_be_visible()


def test_margins_turn_a_comparison_into_a_test_of_equivalence(page, plant):
    page.goto("/history?a=B001&a=B002&a=B003&b=B004&b=B005&b=B006")
    press(page, "Compare 3 in A with 3 in B")
    confirm(page, "Compare", stated=" Titer=20 ; volume = 10%;")
    link = page.get_by_role("link", name="Open the comparison").get_attribute("href")
    tests = plant.api.get(link.replace(".html", ".json")).json()["tests"]
    assert (tests[0]["margin"], tests[0]["verdict"]) == (20, "equivalent")
    assert "volume" in tests[1]["name"]
    assert tests[1]["margin"] == pytest.approx(tests[1]["reference"]["mean"] / 10)


def test_recipe_steps_are_a_ribbon_above_the_trends(page, plant, tmp_path):
    times = pd.date_range(START - timedelta(days=5), periods=480, freq="6min")
    steps = ["Growth"] * 240 + [SCRIPT] * 5 + ["Production"] * 235
    pd.DataFrame({"time": times, "volume": 1500.0, "step": steps}).to_csv(tmp_path / "S1.csv", index=False)
    with Site(load(plant.config)) as site:
        import_history(site, ImportRequest(tmp_path / "S1.csv", unit="R1", product="stepped"), Actor("test"))

    page.goto("/batch?id=S1")
    labels = page.locator(".trends .label")
    expect(labels).to_have_text(["volume (L)", "Growth", "…", "Production"])
    area, growth = page.locator(".trends .area").first.bounding_box(), labels.nth(1).bounding_box()
    assert growth["x"] + growth["width"] / 2 == pytest.approx(area["x"] + area["width"] / 4, abs=5)
    assert growth["y"] + growth["height"] < area["y"]
    labels.nth(2).hover(force=True)
    expect(page.locator(".tip")).to_have_text(SCRIPT)
    page.goto("/batch?id=S1&first=0.995&last=1.025")
    expect(labels.filter(has_text=SCRIPT)).to_be_visible()


def test_a_spike_shows_at_every_zoom_and_batches_are_overlaid(page, plant):
    run = next(run for run in reversed(plant.past.runs) if run.truth.spikes)
    spike = run.truth.spikes[0]
    has_spike = "traces.some(trace => trace.kind === 'samples' && trace.y.includes(given))"
    page.goto("/batch?" + urlencode({"id": run.batch.name, "tag": spike.tag}))
    expect(page.locator(".span")).to_contain_text("lowest and highest")
    drawn(page, has_spike, spike.value)
    marked = (
        "traces.some(trace => trace.kind === 'replaced' && trace.x.some(x => Math.abs(x - given) < 1e-6))"
    )
    drawn(page, marked, spike.time / 86_400)

    area = page.locator(".trends .area").first.bounding_box()
    at, level = area["x"] + area["width"] * spike.time / (3 * 86_400), area["y"] + 30
    page.mouse.move(max(at - 30, area["x"] + 1), level)
    page.mouse.down()
    page.mouse.move(at + 30, level, steps=3)
    page.mouse.up()
    expect(page.locator(".span")).to_contain_text("drawn, raw")
    drawn(page, has_spike, spike.value)

    page.get_by_role("button", name="Whole batch").press("Enter")
    page.get_by_text("Overlay other batches").press("Enter")
    page.get_by_role("checkbox", name="B001").press("Space")
    end = "traces.find(trace => trace.name === 'B001')?.x.at(-1)"
    drawn(page, f"Math.abs({end} - 3) < 0.003")
    own, other = (each.truth.feeds[-1].start / 86_400 for each in (run, plant.past.runs[0]))
    assert abs(own - other) > 0.008
    page.get_by_label("Line batches up").select_option("phase")
    drawn(page, f"Math.abs({end} - 3 - given) < 0.005", own - other)
    expect(page.get_by_role("checkbox", name="B001")).to_be_checked()


def test_the_envelope_is_drawn_only_where_it_is_known(page):
    def with_holes(route):
        answer = route.fetch().json()
        band = {"low": [None, 1, 2, None, 3, 4], "high": [None, 5, 6, None, 7, 8]}
        answer["envelope"] |= {"day": [0, 0.5, 1, 1.5, 2, 2.5], "bands": {"volume": band}}
        route.fulfill(json=answer)

    page.route("**/api/batch/analysis*", with_holes)
    page.goto("/batch?id=B012&tag=volume&scale=0,10,volume")
    drawn(page, "traces.some(trace => trace.kind === 'envelope')")
    filled = """points => points.map(([day, value]) => {
        const { x, y, width, height } = document.querySelector('.trends .area').getBBox();
        const point = new DOMPoint(x + width * day / 3, y + height * (1 - value / 10));
        return document.querySelector('.trends .envelope').isPointInFill(point);
    })"""
    inside, outside = (
        [(0.75, 2), (0.75, 5), (2.25, 4), (2.25, 7)],
        [(0.25, 3), (1.5, 4.5), (0.75, 1), (2.25, 8)],
    )
    wait_for(lambda: page.evaluate(filled, inside + outside) == [True] * 4 + [False] * 4, 30)


def test_a_sample_is_drawn_where_its_axes_say_and_tells_its_value_at_any_width(page):
    def known(route):
        trend = {"tag": "volume", "samples": 4, "raw": True, "day": [0, 1, 2, 3], "value": [2, 6, None, 4]}
        route.fulfill(json={"trends": [trend]})

    def middle(text):
        box = page.locator(".trends").get_by_text(text, exact=True).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    page.route("**/api/batch/trends*", known)
    page.goto("/batch?id=B012&tag=volume&scale=0,10,volume&first=0.5&last=2.5")
    line = page.locator(".trends .samples").first
    for width in (1400, 390):
        page.set_viewport_size({"width": width, "height": 2000})
        wait_for(lambda: page.evaluate("document.querySelector('.trends .area')?.getBBox().width"))
        wait_for(lambda w=width: w / 2 < page.locator(".trends .area").bounding_box()["width"] < w)
        (x, _), (_, y) = middle("1"), middle("6")
        page.mouse.move(x + 3, y)
        expect(page.locator(".tip")).to_contain_text(re.compile(r"^6 L\s+day 1\.000"))
        spot, box = page.locator(".spot").bounding_box(), line.bounding_box()
        assert (spot["x"] + 4, spot["y"] + 4) == pytest.approx((x, y), abs=2)
        assert box["y"] == pytest.approx(y, abs=4)
    assert re.sub(r"[^A-Z]", "", line.get_attribute("d")) == "MHVM"
    page.mouse.dblclick(x, y)
    expect(page.locator(".trends")).to_have_attribute("aria-label", re.compile("from day 0.00 to day 3.00"))


def test_the_band_and_the_scale_are_chosen_and_kept_in_the_address(page):
    def scale():
        return page.evaluate("document.querySelector('.trends')?.figure?.strips[0].limits")

    page.goto("/batch?id=B012&tag=volume&first=0.9&last=1.2")
    drawn(page, "traces.some(trace => trace.kind === 'envelope')")
    page.get_by_role("checkbox", name="Envelope").uncheck()
    page.get_by_role("checkbox", name="Scale to spikes").check()
    drawn(page, "traces.every(trace => trace.kind !== 'envelope')")
    low, high = scale()
    area = page.locator(".trends .area").first.bounding_box()
    page.mouse.move(area["x"] + 100, area["y"] + 0.25 * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + 300, area["y"] + 0.75 * area["height"], steps=5)
    page.mouse.up()
    expect(page.get_by_text("Scales (1 fixed)")).to_be_visible()
    page.get_by_text("Scales (1 fixed)").click()
    bottom = float(page.get_by_label("volume, lowest").input_value())
    assert bottom == pytest.approx(low + (high - low) / 4, abs=(high - low) / 30)
    page.get_by_label("volume, highest").fill("2500")
    page.keyboard.press("Enter")
    wait_for(lambda: scale() == [bottom, 2500])

    page.reload()
    expect(page.locator(".transitions li").first).to_be_visible()
    wait_for(lambda: scale() == [bottom, 2500])
    expect(page.get_by_role("checkbox", name="Envelope")).not_to_be_checked()
    expect(page.get_by_role("checkbox", name="Scale to spikes")).to_be_checked()
    press(page, "Whole batch")
    wait_for(lambda: scale()[1] != 2500)


def test_an_imported_batch_opens_on_its_origin_and_shows_its_replay(page, plant, tmp_path):
    batch = simulate(98, interval=STEP, recipe=RECIPE).batch
    table = pd.DataFrame(batch.values, columns=batch.tags)
    table.loc[(batch.time >= 1.5 * 86_400) & (batch.time < 1.75 * 86_400), "air overlay"] /= 2
    table.insert(0, "time", START - timedelta(days=10) + pd.to_timedelta(batch.time, "s"))
    table.to_csv(tmp_path / "F1.csv", index=False)
    with Site(load(plant.config)) as site:
        import_history(site, ImportRequest(tmp_path / "F1.csv", unit="R1"), Actor("test"))

    page.goto("/batch?id=F1")
    origin = page.locator(".excursions li").first
    expect(origin).to_contain_text(re.compile(r"OriginDay 1\.5\d to 1\.[78]\d.*air overlay fell"))
    expect(page.locator(".trends")).to_have_attribute("aria-label", re.compile("^Trends of air overlay,"))
    expect(page.locator(".replayed li", has_text="air overlay fell")).to_contain_text(
        re.compile(r"Departureon day 1\.5.*It ended")
    )
    assert plant.api.get("/api/batch", params={"id": "F1"}).json()["alerts"] == []
    origin.get_by_role("button", name="Show").click()
    expect(page.locator(".trends")).to_have_attribute(
        "aria-label", re.compile(r"from day 1\.3\d to day 1\.[89]")
    )


def test_a_dashed_overlay_ends_at_the_strips_edges_at_a_deep_zoom(page):
    page.goto("/batch?id=B012&tag=volume&overlay=B001&overlay=B002&first=1.5001&last=1.5006")
    drawn(page, "traces.some(trace => trace.name === 'B002')")
    dashed, area = page.locator(".canvas path[stroke-dasharray]"), page.locator(".trends .area").first
    widths = dashed.evaluate_all("paths => paths.map(path => path.getBBox().width)")
    assert widths and widths == pytest.approx([float(area.get_attribute("width"))] * len(widths), abs=1)


def test_an_unknown_overlay_or_tag_is_named_and_the_rest_is_drawn(page):
    page.goto("/batch?id=B012+&tag=volume&tag=foam&overlay=B999&overlay=B001")
    expect(page.get_by_text('has no tag "foam"')).to_be_visible()
    expect(page.get_by_text("B999 cannot be overlaid")).to_be_visible()
    drawn(page, "traces.some(trace => trace.name === 'B001')")
    expect(page.get_by_text("Loading")).to_have_count(0)
    page.get_by_text("Overlay other batches").click()
    page.get_by_role("checkbox", name="B999").click()
    expect(page.get_by_text("B999")).to_have_count(0)


def test_names_and_notes_stay_text_through_a_batch_run_by_hand(page, plant):
    page.goto("/")
    press(page.locator(".unit", has_text="R2"), "Start a batch")
    confirm(page, "Start", id=MARKUP, product=SCRIPT, at="2026-03-01 01:00", who=SCRIPT)
    plant.server.play([(f"R2.{node}", T0 + n * 10 * SECOND, n, 0) for n in range(50) for node in "ab"])
    page.locator(".unit").get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(f"Batch {MARKUP}")
    expect(page.locator(".trends .label")).to_have_text([SCRIPT, f"{MARKUP} (<i>L</i>)"])
    press(page, "Notes")
    confirm(page, "Save", notes=SCRIPT + MARKUP, material="medium", lot="M2210")
    expect(page.locator(".facts")).to_contain_text("mediumM2210")
    expect(page.locator(".facts")).to_contain_text(SCRIPT + MARKUP)
    press(page, "End batch")
    confirm(page, "End batch", at="2026-03-01 01:05")
    press(page, "Correct")
    confirm(page, "Correct", outcome="2.5", why=MARKUP)
    press(page, "Exclude")
    confirm(page, "Exclude", why=MARKUP)
    expect(page.get_by_text(f"Left out of comparisons: {MARKUP}")).to_be_visible()
    injected = "main :is(script, img, a[href='/x'])"
    assert page.locator(injected).count() == 0
    page.get_by_role("link", name="History").click()
    page.get_by_label("Product").select_option(SCRIPT)
    expect(page.locator("tbody tr")).to_contain_text([MARKUP])
    expect(page.locator(".scatterlayer .point:visible")).to_have_count(1)
    page.locator(".scatterlayer .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(f"{MARKUP}: 2.50")
    assert page.locator(injected).count() == 0
    deeds = [
        each["action"] for each in audit(plant, MARKUP) if SCRIPT in each["who"] or "night" in each["who"]
    ]
    assert deeds == ["batch added", "batch changed", "batch ended", "batch changed", "batch excluded"]


@pytest.mark.parametrize("width", [390, 820])
def test_no_page_is_wider_than_a_small_screen(page, plant, width):
    with Site(load(plant.config)) as site:
        site.records.alerts.add(Alert("wide", "departure", "warning", "It left. " * 20, T0, "R1", "B012"), [])
    page.set_viewport_size({"width": width, "height": 900})
    page.goto("/")
    for name, sign in (("Lab", "form"), ("Alerts", ".panel"), ("Plant", ".unit"), ("History", ".point")):
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        page.wait_for_selector(sign)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
    page.get_by_role("link", name="B012", exact=True).click()
    page.wait_for_selector(".span")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
