"""From a server's address to recorded values, as docs/how-to/commissioning.md tells it."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from rigs.command import free_port, titerwatch, wait_for
from rigs.daemon import DaemonProcess
from rigs.influx import Influxd
from rigs.opcua import NodeServer
from rigs.opcua_recorder import complete_until, write_plant

VARIABLES = {
    "Plant.R1.pH": {"value": 7.02, "unit": "pH", "range": [0, 14]},
    'Plant.R1.Gas.O2 "lance"': {"value": 1.5, "unit": "L/min", "range": [0, 50]},
    "Plant.R1.Batch": "B001",
    "Plant.R2.pH": 6.9,
}
MANUAL = Path(__file__).parents[3] / "docs" / "how-to" / "commissioning.md"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with NodeServer(
        tmp_path_factory.mktemp("server"), variables=VARIABLES, namespaces=["urn:plant"]
    ) as server:
        yield server


def test_the_manuals_steps_lead_to_values_in_influxdb_from_an_encrypted_server(tmp_path, stack):
    options = {"modes": ["SignAndEncrypt"], "policies": ["Basic256Sha256"], "trusts_clients": False}
    server = NodeServer(tmp_path / "server", variables=VARIABLES, users={"logger": "s3cret"}, **options)
    stack.enter_context(server)
    influx = stack.enter_context(Influxd(tmp_path / "influx"))
    steps = re.findall(r"^titerwatch (.*)$", MANUAL.read_text(encoding="utf-8").split("## Options")[0], re.M)
    browse, trust, browse_again, init, check, run = (
        shlex.split(step.replace("opc.tcp://dcs.plant:4840", server.url)) for step in steps
    )
    stack.enter_context(pytest.MonkeyPatch.context()).setenv("TITERWATCH_OPCUA_PASSWORD", "s3cret")

    refusal = titerwatch(*browse, status=2, cwd=tmp_path).stderr
    fingerprint = re.search(r"titerwatch trust (\w+)", refusal)[1]
    titerwatch(trust[0], fingerprint, cwd=tmp_path)
    assert "titerwatch.der" in titerwatch(*browse_again, status=2, cwd=tmp_path).stderr
    (ours,) = (server.folder / "pki" / "rejected").iterdir()
    ours.rename(server.folder / "pki" / "trusted" / "certs" / ours.name)
    server.kill()
    server.start()
    assert re.search(r"pH +7\.02 pH +ns=1;s=Plant\.R1\.pH", titerwatch(*browse_again, cwd=tmp_path).stdout)

    titerwatch(*init, input=f"{influx.url}\n\n\n", cwd=tmp_path)
    config = tmp_path / "plant.toml"
    assert "s3cret" not in config.read_text()
    assert "signed and encrypted" in titerwatch(*check, cwd=tmp_path).stdout
    assert run == ["run"]
    config.write_text(f"{config.read_text()}\n[web]\nport = {free_port()}\n")
    with DaemonProcess(config) as daemon:
        wait_for(lambda: complete_until(config))
    assert influx.query('SELECT "pH" FROM "samples_R1"')[0]["pH"] == 7.02
    assert "s3cret" not in daemon.log
    assert server.call("sessions")["open"] == server.call("subscriptions") == 1


def test_init_writes_units_ranges_and_lasting_node_ids_and_never_overwrites(server, tmp_path):
    command = ["init", server.url, "--security", "none", "--unit", "Plant/R1", "--unit", "ns=2;s=Plant.R2"]
    titerwatch(*command, input="", cwd=tmp_path)
    text = (tmp_path / "plant.toml").read_text()
    settings = tomllib.loads(text)
    assert "historian" not in settings and list(settings["units"]) == ["R1", "R2"]
    assert settings["units"]["R1"]["tags"] == {
        "pH": {"node": "nsu=urn:plant;s=Plant.R1.pH", "unit": "pH", "range": [0, 14]},
        'Gas.O2 "lance"': {
            "node": 'nsu=urn:plant;s=Plant.R1.Gas.O2 "lance"',
            "unit": "L/min",
            "range": [0, 50],
        },
        "Batch": {"node": "nsu=urn:plant;s=Plant.R1.Batch"},
    }
    assert "exists already" in titerwatch(*command, status=2, cwd=tmp_path).stderr
    assert (tmp_path / "plant.toml").read_text() == text
    assert json.loads(titerwatch("check", "--json", cwd=tmp_path).stdout)["ok"]


def test_browse_gives_json_and_names_what_there_is_on_a_wrong_path(server, tmp_path):
    config = write_plant(tmp_path, server.url, ["x"])
    tree = json.loads(titerwatch("browse", "-c", config, "--node", "Plant", "--depth", 1, "--json").stdout)
    assert [(each["name"], each["more"]) for each in tree["children"]] == [("R1", True), ("R2", True)]
    assert "it has: R1, R2" in titerwatch("browse", "-c", config, "--node", "Plant/R3", status=2).stderr


def test_check_names_each_fault_and_its_remedy_and_leaves_nothing_on_the_server(server, tmp_path):
    tags = {
        "ok": "ns=2;s=Plant.R2.pH",
        "typo": "ns=2;s=pH",
        "folder": "ns=2;s=Plant",
        "lost": "nsu=urn:x;s=a",
    }
    historian = f'[historian]\nurl = "http://127.0.0.1:{free_port()}"\ndatabase = "plant"'
    standby = f"opc.tcp://127.0.0.1:{free_port()}"
    done = titerwatch(
        "check", "--json", "-c", write_plant(tmp_path, server.url, tags, historian, standby=standby), status=2
    )
    checks = json.loads(done.stdout)["checks"]
    failed = {each["subject"]: each["text"] for each in checks if each["result"] == "failed"}
    assert failed.keys() == {"tag R1 typo", "tag R1 folder", "tag R1 lost", "standby of dcs", "historian"}
    assert "no such node" in failed["tag R1 typo"] and "not a variable" in failed["tag R1 folder"]
    assert "no namespace urn:x" in failed["tag R1 lost"] and "Cannot reach" in failed["standby of dcs"]
    assert {"subject": "tag R1 ok", "result": "ok", "text": "6.9"} in checks
    assert server.call("sessions")["open"] == server.call("subscriptions") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["browse", "http://127.0.0.1:1"], "opc.tcp://"),
        (["browse", "opc.tcp://me:hunter2@127.0.0.1:1"], "keep the log-in out of the address"),
        (["trust", "abc"], "64 hex digits"),
        (["trust", "0" * 64], "No certificate with this fingerprint"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, tmp_path):
    stderr = titerwatch(*arguments, status=2, cwd=tmp_path).stderr
    assert message in stderr and "hunter2" not in stderr
