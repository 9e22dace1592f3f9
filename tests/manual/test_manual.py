"""The manual's examples, run in the demo's folder. A `text` block needs a real host, and is only parsed."""

import json
import re
import shlex
import shutil
import tomllib
from datetime import datetime
from pathlib import Path

import pytest
from typer.main import get_command

from rigs.command import titerwatch, wait_for
from rigs.daemon import DaemonProcess
from rigs.manual import (
    COMMISSIONING,
    PAGES,
    PASSWORD,
    ROOT,
    TUTORIAL,
    blocks,
    commands,
    invoke,
    lines,
    page_id,
    prose,
)
from rigs.opcua import NodeServer
from titerwatch.cli.demo import synthetic_plant
from titerwatch.cli.main import app
from titerwatch.config.plant import Plant


def pages_with(*languages, besides=()):
    pages = [page for page in PAGES if blocks(page, *languages) and page not in besides]
    return pytest.mark.parametrize("page", pages, ids=page_id)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    titerwatch("demo", "--dir", folder, "--port", 0, "--exit")
    return folder


def test_the_demo_alerts_on_each_feed_and_names_the_planted_cause(demo):
    shown = json.loads(invoke("batch", "show", "B027", "--json", "--config", str(demo / "plant.toml")))
    start = datetime.fromisoformat(shown["start"])
    past, run = synthetic_plant(start, interval=60)
    alerted = [
        (datetime.fromisoformat(alert["time"]) - start).total_seconds()
        for alert in shown["alerts"]
        if alert["kind"] == "expected transition" and "volume" in alert["tags"]
    ]
    assert alerted == pytest.approx([feed.start for feed in run.truth.feeds], abs=900)
    report = json.loads(Path(shown["reports"][0]["path"]).with_suffix(".json").read_bytes())
    assert report["reliable"]
    assert report["findings"][0]["variable"] in past.variables
    shift = json.loads((demo / "review" / "report.json").read_bytes())["shifts"][0]
    assert (shift["name"], shift["batch"]) == ("titer", past.runs[past.groups.index("low")].batch.name)
    results = json.loads(invoke("lab", "list", "B001", "--json", "--config", str(demo / "plant.toml")))
    assert [each["unit"] for each in results if each["measurement"] == "titer"] == ["g/L"]


@pages_with("sh", "python", besides=(COMMISSIONING, TUTORIAL))
def test_a_pages_examples_run_in_the_demos_folder(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo-output"))
    for language, block in blocks(page, "sh", "python"):
        if language == "python":
            exec(compile(block, page.name, "exec"), {})
        else:
            for arguments in commands(block):
                invoke(*arguments)


def test_commissioning_leads_from_an_encrypted_server_to_flowing_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TITERWATCH_OPCUA_PASSWORD", PASSWORD)
    options = {"counters": ["Plant.R1.pH", "Plant.R2.pH"], "users": {"logger": PASSWORD}}
    with NodeServer(tmp_path / "server", modes=["SignAndEncrypt"], **options) as server:
        text = "".join(block for _, block in blocks(COMMISSIONING, "sh"))
        first, *steps, last = commands(text.replace("opc.tcp://dcs.plant:4840", server.url))
        fingerprint = re.search(r"titerwatch trust (\w+)", titerwatch(*first, status=2).stderr)[1]
        for arguments in steps:
            titerwatch(*(each.replace("FINGERPRINT", fingerprint) for each in arguments), input="\n")
        assert last == ["run"]
        config = tmp_path / "plant.toml"
        config.write_text(config.read_text(encoding="utf-8") + "\n[web]\nport = 0\n", encoding="utf-8")
        with DaemonProcess(config):
            wait_for(lambda: json.loads(invoke("status", "--json")).get("flowing"))


@pages_with("text", "")
def test_commands_that_cannot_be_run_here_are_spelt_right(page):
    for _, block in blocks(page, "text", ""):
        for line in lines(block):
            if found := re.match(r"(?:sudo .*/|docker compose exec \w+ )?titerwatch (.*)", line):
                command, arguments = get_command(app), shlex.split(found[1], comments=True)
                while hasattr(command, "commands"):
                    command = command.commands[arguments.pop(0)]
                command.make_context(line, arguments)


def options_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_options_that_the_text_names_exist():
    known = options_of(get_command(app)) | {"--help", "--no-index"}
    for file in (ROOT / "benchmarks").rglob("*.py"):
        known.update(re.findall(r'"(--[a-z-]+)"', file.read_text(encoding="utf-8")))
    named = {
        (page.name, option)
        for page in PAGES
        for code in re.findall(r"`([^`]+)`", prose(page))
        if not code.startswith(("python ", "pip ", "systemctl "))
        for option in re.findall(r"(?<![\w-])--[a-z][a-z-]*", code)
    }
    assert {each for each in named if each[1] not in known} == set()


@pages_with("toml")
def test_a_pages_settings_are_valid(page):
    reference = tomllib.loads((ROOT / "docs" / "plant.toml").read_text(encoding="utf-8"))
    for _, block in blocks(page, "toml"):
        Plant.model_validate(merged(reference, tomllib.loads(block)))


def merged(base, more):
    if not (isinstance(base, dict) and isinstance(more, dict)):
        return more
    return base | {key: merged(base.get(key), value) for key, value in more.items()}
