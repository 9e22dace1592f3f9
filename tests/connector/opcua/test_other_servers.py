"""What other vendors' servers do, played by node-opcua and a proxy."""

import json
import re
import struct
import tomllib
from datetime import UTC, datetime

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519

from rigs.command import titerwatch, wait_for
from rigs.milo import milo_gate
from rigs.opcua import NodeServer
from rigs.opcua_proxy import FaultProxy
from rigs.opcua_recorder import Account, Recorder, write_plant
from titerwatch.connector.opcua.wire.pki import Pki, der, describe, fingerprint

COUNTERS = ["R1.a", "R1.b"]


def trust(tmp_path):
    """Trust the server's certificate once it has been refused."""
    pki = Pki(tmp_path / "data")
    pki.trust(fingerprint(wait_for(pki.refused)[0]))


def findings(config, status=0):
    checks = json.loads(titerwatch("check", "--json", "-c", config, status=status).stdout)["checks"]
    return {each["subject"]: (each["result"], each["text"]) for each in checks}


def test_a_queue_of_two_is_emptied_sooner_and_no_change_is_passed_over(tmp_path, stack):
    server = stack.enter_context(
        NodeServer(tmp_path / "server", counters=COUNTERS, period=0.3, longest_queue=2)
    )
    config = write_plant(tmp_path, server.url, COUNTERS, publish_interval="1s")
    recorder = stack.enter_context(Recorder(config))
    wait_for(lambda: server.call("publishingIntervals") == [100])
    server.count_on(15)
    result = recorder.settle(server)
    assert result.stored > 15 and (result.lost, result.twice, result.invented) == (0, 0, 0)
    assert server.call("takeSlowed") == [] and recorder.problems == []


def test_a_queue_of_two_is_sampled_no_faster_than_it_can_hold(tmp_path, stack):
    options = {"counters": COUNTERS, "longest_queue": 2, "fastest_publishing": 1000}
    server = stack.enter_context(NodeServer(tmp_path / "server", **options))
    config = write_plant(tmp_path, server.url, COUNTERS, publish_interval="1s")
    told = "sampled only every 1.5 s, as the server's queue is short. Faster changes are not recorded"
    assert told in findings(config)["tag R1 R1.a"][1]
    recorder = stack.enter_context(Recorder(config))
    wait_for(lambda: recorder.problems)
    recorder.catch_up(server)
    settled = server.last_tick()
    server.count_on(50)
    recorder.catch_up(server)
    found = recorder.readings("R1.a")
    assert [gap for gap in recorder.gaps if gap.start > settled] == []
    assert np.median(np.diff(found.time[found.time > settled])) / 1e9 == pytest.approx(1.5, abs=0.3)
    (warning,) = recorder.problems
    assert told in warning.text and "'R1.a' of R1" in warning.text
    recorder.stop()
    recorder.start()
    assert told in wait_for(lambda: recorder.problems[1:])[0].text


@pytest.mark.parametrize(("source", "warns"), [({}, True), ({"sampling": "0.75s"}, False)])
def test_check_warns_of_slowing_until_it_is_accepted(tmp_path, stack, source, warns):
    options = {"counters": COUNTERS, "longest_queue": 2, "fastest_publishing": 500}
    server = stack.enter_context(NodeServer(tmp_path / "server", **options))
    config = write_plant(tmp_path, server.url, COUNTERS, publish_interval="0.5s", **source)
    assert ('sampling = "0.75s"' in findings(config)["tag R1 R1.a"][1]) == warns


def test_check_judges_a_short_queue_at_the_quicker_publishing(tmp_path, stack):
    options = {"counters": COUNTERS, "longest_queue": 2, "period": 0.02}
    server = stack.enter_context(NodeServer(tmp_path / "server", **options))
    assert 'sampling = "0.15s"' in findings(write_plant(tmp_path, server.url, COUNTERS))["tag R1 R1.a"][1]


def test_a_short_queue_that_holds_its_tag_is_not_sampled_even_after_an_outage(tmp_path, stack):
    server = stack.enter_context(
        NodeServer(tmp_path / "server", counters=COUNTERS, period=0.2, longest_queue=10)
    )
    recorder = stack.enter_context(Recorder(write_plant(tmp_path, server.url, COUNTERS)))
    recorder.catch_up(server)
    recorder.stop()
    server.count_on(15)
    recorder.start()
    recorder.catch_up(server)
    # In one go, which any sampling would merge.
    server.call("tick", 3)
    result = recorder.settle(server)
    assert result == Account(stored=result.stored, in_gaps=result.in_gaps) and result.in_gaps
    assert server.call("takeSlowed") == [] and recorder.problems == []


def test_a_server_with_no_queue_is_said_to_sample_at_the_publishing_interval(tmp_path, stack):
    server = stack.enter_context(NodeServer(tmp_path / "server", counters=COUNTERS, longest_queue=1))
    config = write_plant(tmp_path, server.url, COUNTERS)
    assert "sampled only every 0.5 s" in findings(config)["tag R1 R1.a"][1]
    recorder = stack.enter_context(Recorder(config))
    assert "sampled only every 0.5 s" in wait_for(lambda: recorder.problems)[0].text


def test_a_queue_that_always_overflows_does_not_stop_the_unit(tmp_path, stack):
    server = stack.enter_context(
        NodeServer(
            tmp_path / "server", counters=COUNTERS, period=0.005, refuses_slowing=True, fastest_publishing=500
        )
    )
    recorder = stack.enter_context(Recorder(write_plant(tmp_path, server.url, COUNTERS, queue_size=31)))
    wait_for(lambda: len(recorder.gaps) > 4)
    recorder.catch_up(server)
    result = recorder.settle(server)
    assert result.in_gaps and (result.lost, result.twice, result.invented) == (0, 0, 0)


def test_a_clean_stop_loses_nothing_on_a_server_that_refuses_transfers(tmp_path, stack):
    server = stack.enter_context(NodeServer(tmp_path / "server", counters=COUNTERS, refuses_transfers=True))
    recorder = stack.enter_context(Recorder(write_plant(tmp_path, server.url, COUNTERS, security="encrypt")))
    trust(tmp_path)
    recorder.catch_up(server)
    recorder.stop()
    server.count_on(10)
    recorder.start()
    result = recorder.settle(server)
    assert result == Account(stored=result.stored) and result.stored > 20 and recorder.gaps == []
    assert server.call("sessions") == {"open": 1, "made": 1}


@pytest.mark.parametrize("given", ["/milo", "/milo/discovery"])
def test_a_server_that_answers_unsecured_only_at_its_discovery_path(tmp_path, stack, given):
    options = {"variables": {"R1.x": 7.0}, "modes": ["SignAndEncrypt"], "path": "/milo"}
    server = stack.enter_context(NodeServer(tmp_path / "server", **options))
    proxy = stack.enter_context(FaultProxy(server.port))
    proxy.gate = milo_gate({"/milo": ["Basic256Sha256"], "/milo/discovery": ["None"]})
    recorder = stack.enter_context(
        Recorder(write_plant(tmp_path, proxy.url + given, ["R1.x"], security="encrypt"))
    )
    trust(tmp_path)
    assert wait_for(lambda: recorder.readings("R1.x").value.tolist()) == [7.0]
    refusal = titerwatch("browse", f"{proxy.url}/other", status=2, cwd=tmp_path).stderr
    assert "Check the path at the end of the address" in refusal


def test_queues_are_asked_for_what_the_longest_outage_needs(tmp_path, stack):
    server = stack.enter_context(NodeServer(tmp_path / "server", variables={"x": 1.0}))
    for source in ({}, {"longest_outage": "8h", "sampling": "10s"}, {"queue_size": 500}):
        findings(write_plant(tmp_path, server.url, ["x"], interval="10s", **source))
    assert server.call("queuesAsked") == [7200, 2880, 500]


def test_check_gives_the_outage_that_the_queue_lasts_at_the_tags_real_rate(tmp_path, stack):
    server = stack.enter_context(
        NodeServer(tmp_path / "server", counters=COUNTERS, period=0.5, longest_queue=100)
    )
    result, text = findings(write_plant(tmp_path, server.url, COUNTERS, interval="10s"))["source dcs"]
    assert result == "warning" and "fills its queue of 100" in text
    assert float(re.search(r"outage of about (\d+) s", text)[1]) == pytest.approx(50, rel=0.25)


def test_a_value_that_cannot_be_decoded_costs_that_node_alone(tmp_path, stack):
    server = stack.enter_context(
        NodeServer(tmp_path / "server", counters=COUNTERS, variables={"R1.xml": "?" * 20})
    )
    proxy = stack.enter_context(FaultProxy(server.port))
    # The string becomes an ExtensionObject of the same length: a Range (i=885), with an XML body.
    body = b"<Range></Range>"
    proxy.rewrite = (
        b"\x0c\x14\0\0\0" + b"?" * 20,
        b"\x16" + struct.pack("<BBHBi", 1, 0, 885, 2, len(body)) + body,
    )
    config = write_plant(tmp_path, proxy.url, ["R1.xml", *COUNTERS], alert_after="1s")
    assert re.search(r"xml +BadDecodingError", titerwatch("browse", "-c", config).stdout)
    assert "BadDecodingError" in findings(config, status=2)["tag R1 R1.xml"][1]
    recorder = stack.enter_context(Recorder(config))
    (problem,) = wait_for(lambda: recorder.problems)
    assert "'R1.xml'" in problem.text and "BadDecodingError" in problem.text
    result = recorder.settle(server)
    assert result == Account(stored=result.stored) and recorder.health.sources[0].reconnects == 0


def test_init_takes_array_elements_and_an_id_that_ends_in_a_space(tmp_path, stack):
    variables = {
        "R1.zones": {"value": [36.5, 37.0]},
        "R1.spectrum": {"value": [0.5] * 100},
        "R1.pH ": 7.0,
        "R1.pH": 1.0,
    }
    server = stack.enter_context(NodeServer(tmp_path / "server", variables=variables))
    said = titerwatch("init", server.url, "--security", "none", "--influx-url", "", cwd=tmp_path).stdout
    assert "Left out: R1.spectrum (an array of 100" in said
    config = tmp_path / "plant.toml"
    tags = tomllib.loads(config.read_text())["units"]["R1"]["tags"]
    assert tags["zones[1]"] == {"node": "ns=1;s=R1.zones", "element": 1}
    config.write_text(config.read_text() + 'slip = "ns=1;s=R1.pH  "\n')
    assert findings(config)["tag R1 zones[1]"] == ("ok", "37")
    with Recorder(config) as recorder:
        recorder.wait_until_complete()
        server.call("play", [["R1.zones", int(datetime.now(UTC).timestamp() * 1000), [36.5, 38.0], 0]])
        wait_for(lambda: recorder.readings("zones[1]").value.tolist() == [37.0, 38.0])
        assert [recorder.readings(tag).value[0] for tag in ("zones[0]", "pH", "pH (2)", "slip")] == [
            36.5,
            7,
            1,
            1,
        ]
    config.write_text(config.read_text().replace("element = 1", "element = 2"))
    assert "no such element" in findings(config, status=2)["tag R1 zones[1]"][1]


def test_a_certificate_with_an_empty_country_is_described_without_a_warning(recwarn):
    key, now = ed25519.Ed25519PrivateKey.generate(), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=dcs,C=ZZ")
    whole = der(x509.CertificateBuilder(name, name, key.public_key(), 1, now, now).sign(key, None))
    # The two letters move from the country to the common name, so that no outer length changes.
    old = b"1\x0b0\t\x06\x03U\x04\x06\x13\x02ZZ1\x0c0\n\x06\x03U\x04\x03\x0c\x03dcs"
    new = b"1\t0\x07\x06\x03U\x04\x06\x13\x001\x0e0\x0c\x06\x03U\x04\x03\x0c\x05dcs01"
    certificate = x509.load_der_x509_certificate(whole.replace(old, new))
    assert describe(certificate).startswith(
        f"CN=dcs01,C=; SHA-256 fingerprint {certificate.fingerprint(hashes.SHA256()).hex()}"
    )
    assert not recwarn.list
