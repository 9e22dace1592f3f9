"""A unit is live only while its process values are."""

import time
import urllib.error
import urllib.request

import pytest

from rigs.command import titerwatch, wait_for
from rigs.daemon import DaemonProcess
from rigs.opcua import NodeServer
from rigs.opcua_recorder import Recorder, write_plant
from titerwatch.config.plant import load
from titerwatch.service.runtime.status import read_status

SENSOR_FAILURE, LAST_USABLE_VALUE, SENSOR_NOT_ACCURATE = 0x808C_0000, 0x4090_0000, 0x4093_0000
SIGNAL = '[units.R1.batch]\nid_tag = "id"'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    old = {"value": 7.0, "time": (time.time() - 7200) * 1000}
    variables = {"id": "B1", "pH": 7.0, "DO": 40.0, "old": old}
    with NodeServer(tmp_path_factory.mktemp("server"), variables=variables) as server:
        yield server


def get(config, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{load(config).web.port}{path}") as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return None, ""


def test_good_batch_tags_do_not_hide_dead_process_tags(server, tmp_path):
    config = write_plant(tmp_path, server.url, ["id", "pH", "DO"], SIGNAL, alert_after="1s")

    def show(ph, oxygen):
        server.play([("pH", time.time_ns(), 7.0, ph), ("DO", time.time_ns(), 40.0, oxygen)])

    def problems():
        return (read_status(tmp_path / "data") or {}).get("problems")

    with DaemonProcess(config) as daemon:
        for status, name in (
            (SENSOR_FAILURE, "BadSensorFailure"),
            (LAST_USABLE_VALUE, "UncertainLastUsableValue"),
        ):
            show(status, SENSOR_NOT_ACCURATE)
            wait_for(lambda: get(config, "/readyz")[0] == 200)
            # One episode must have ended for the next to be told of.
            wait_for(lambda: problems() == [])
            show(status, status)
            wait_for(lambda: get(config, "/readyz")[0] == 503)
            reason = f"None of its process tags has a good value (pH: {name})."
            assert reason in get(config, "/api/plant")[1]
            wait_for(lambda reason=reason: f"R1 is not live. {reason}" in daemon.log)
            wait_for(problems)


def test_values_two_hours_old_are_not_live_until_one_changes(server, tmp_path):
    config = write_plant(tmp_path, server.url, ["id", "old"], SIGNAL, alert_after="1s")
    assert "its newest process value is 2 h old" in titerwatch("check", "-c", config).stdout
    with Recorder(config) as recorder:
        (problem,) = wait_for(lambda: recorder.problems)
        assert "R1 is not live. Its newest process value is 2 h old." in problem.text
        assert not recorder.health.flowing
        server.play([("old", time.time_ns(), 7.1, 0)])
        wait_for(lambda: recorder.health.flowing)
