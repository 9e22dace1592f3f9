"""The InfluxDB historian against a real influxd."""

import datetime
import ipaddress
import itertools
import time
import traceback
from contextlib import closing

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from rigs.influx import Influxd
from rigs.samples import SECOND, T0, listed, noisy, samples
from titerwatch.config.historian import HistorianSettings
from titerwatch.errors import HistorianUnavailable, InputError
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.historian.influx.store import InfluxHistorian
from titerwatch.storage.samples import BAD

DAY = 86_400 * SECOND


def connect(server, database="plant", **settings):
    return closing(InfluxHistorian(HistorianSettings(url=server.url, database=database, **settings)))


def test_the_schema_is_the_documented_one(influxd, database):
    with connect(influxd, database) as historian:
        historian.write(
            samples([("R 1", "pH, 1", T0, 7), ("R 1", "DO %", T0, 40.5, BAD), ("R 1", "id", T0, "B1")])
        )
        historian.write_derived(samples([("R 1", "knn distance", T0, 0.5)]))
        historian.write_event("R 1", "transition", T0, {"text": 'a "feed"', "size": 2, "lost": np.nan})
    assert influxd.query('SELECT * FROM "samples_R 1"', database) == [{"time": T0, "pH, 1": 7}]
    assert influxd.query('SELECT * FROM "derived_R 1"', database) == [{"time": T0, "knn distance": 0.5}]
    common = {"time": T0, "unit": "R 1"}
    assert influxd.query("SELECT * FROM details", database) == [
        common | {"tag": "DO %", "status": BAD, "number": "40.5", "has_text": False, "text": ""},
        common | {"tag": "id", "status": 0, "number": "nan", "has_text": True, "text": "B1"},
    ]
    assert influxd.query("SELECT * FROM events", database) == [
        common | {"kind": "transition", "text": 'a "feed"', "size": 2, "count": 1}
    ]


def test_check_creates_the_database_and_stores_nothing(influxd, database):
    name = f'{database} "x"; y'
    with connect(influxd, name) as historian:
        assert "InfluxDB 1." in historian.check()
    assert {"name": name} in influxd.query("SHOW DATABASES")
    assert influxd.query("SHOW MEASUREMENTS", name) == []


def test_a_new_process_replaces_a_bad_sample_with_a_good_one(influxd, database):
    for cell in [(None, BAD), (5.0, 0)]:
        with connect(influxd, database) as historian:
            historian.write(samples([("R1", "x", T0, *cell)]))
            assert listed(historian.read("R1", ["x"], T0, T0 + 1)["x"]) == [(T0, *cell)]


def test_a_type_conflict_costs_only_the_tag_at_fault(influxd, database):
    influxd.create_database(database)
    influxd.post("/write", rf'samples_R1 tag\ 3="text" {T0}'.encode(), db=database)
    written = noisy("R1", 8, 500)
    with connect(influxd, database) as historian:
        rejected = historian.write(written)
        found = historian.read("R1", [tag for _, tag in written.series], T0, T0 + DAY)
    assert sorted(rejected) == list(range(1500, 2000))
    assert "field type conflict" in rejected[1500]
    assert [len(each) for each in found.values()] == [500, 500, 500, 0, 500, 500, 500, 500]


def test_samples_older_than_the_servers_retention_are_reported(influxd, database):
    influxd.query(f'CREATE DATABASE "{database}" WITH DURATION 2d')
    now = time.time_ns()
    with connect(influxd, database) as historian:
        rejected = historian.write(
            samples(
                [
                    ("R1", tag, start + n, n)
                    for start in (now - 9 * DAY, now)
                    for tag in "ab"
                    for n in range(99)
                ]
            )
        )
        assert len(historian.read("R1", ["b"], 0, now + DAY)["b"]) == 99
    assert sorted(rejected) == list(range(198))
    assert "retention policy" in rejected[0]


def test_a_missing_retention_policy_drops_nothing(influxd, database):
    influxd.create_database(database)
    influxd.query(f'DROP RETENTION POLICY autogen ON "{database}"')
    with (
        connect(influxd, database) as historian,
        pytest.raises(HistorianUnavailable, match="retention policy"),
    ):
        historian.write(samples([("R1", "x", T0, 1)]))


def test_the_servers_body_and_row_limits_lose_nothing(tmp_path):
    written = noisy("R1", 10, 400, jitter=SECOND)
    written.status[::2] = 0x480
    with Influxd(tmp_path, max_body_size=20_000, max_row_limit=70) as server, connect(server) as historian:
        assert historian.write(written) == {}
        whole = Stretch("R1", tuple(tag for _, tag in written.series), T0, T0 + DAY)
        reads = [historian.read(*whole), *historian.read_many([whole, whole])]
        rejected = historian.write(samples([("R1", "a", T0, "x" * 30_000), ("R1", "b", T0, "fits")]))
    for found, column in itertools.product(reads, ("time", "value", "status")):
        stored = np.concatenate([getattr(each, column) for each in found.values()])
        assert np.array_equal(stored, getattr(written, column))
    assert list(rejected) == [0]


def test_a_killed_server_is_unavailable_and_then_has_everything(tmp_path):
    with Influxd(tmp_path) as server, connect(server) as historian:
        historian.write(samples([("R1", "x", T0, 1)]))
        server.kill()
        with pytest.raises(HistorianUnavailable, match=f"Cannot reach InfluxDB at {server.url}"):
            historian.write(samples([("R1", "x", T0 + 1, 2)]))
        server.start()
        historian.write(samples([("R1", "x", T0 + 1, 2)]))
        assert historian.read("R1", ["x"], T0, T0 + 9)["x"].value.tolist() == [1, 2]


def test_log_in_and_rights_are_explained_without_the_password(tmp_path, monkeypatch):
    log_in = {"username": "recorder", "password": {"env": "PASSWORD"}}
    with Influxd(tmp_path, auth_enabled=True) as server:
        server.query("CREATE USER admin WITH PASSWORD 'admin' WITH ALL PRIVILEGES")
        server.credentials = "admin:admin"
        server.query("CREATE USER recorder WITH PASSWORD 'sésame: 1'")
        server.create_database()
        for password, grant, problem in [("wrong sésame", "ALL", "log-in"), ("sésame: 1", "READ", "rights")]:
            monkeypatch.setenv("PASSWORD", password)
            server.query(f"GRANT {grant} ON plant TO recorder")
            with (
                connect(server, **log_in) as historian,
                pytest.raises(HistorianUnavailable, match=problem) as caught,
            ):
                historian.check()
            assert password not in "".join(traceback.format_exception(caught.value))
        server.query("GRANT ALL ON plant TO recorder")
        with connect(server, **log_in) as historian:
            assert historian.write(samples([("R1", "x", T0, 1)])) == {}
            historian.delete("R1", T0, T0 + 1)
            assert historian.extent("R1") is None


def write_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return path


def test_an_unknown_certificate_is_refused_until_its_signer_is_named(tmp_path):
    certificate = write_certificate(tmp_path / "server.pem")
    with Influxd(tmp_path, https_enabled=True, https_certificate=certificate) as server:
        with connect(server) as historian, pytest.raises(HistorianUnavailable, match=r"historian\.ca_file"):
            historian.check()
        with connect(server, ca_file=certificate, client_certificate=certificate) as historian:
            assert historian.write(samples([("R1", "x", T0, 1)])) == {}
        with pytest.raises(InputError, match=r"missing\.pem"):
            connect(server, ca_file=tmp_path / "missing.pem")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"url": "http://me:hunter2@127.0.0.1"}, "keep log-in details out"),
        ({"url": "127.0.0.1:8086"}, "give an address such as"),
        ({"url": "http://127.0.0.1:99999"}, "out of range"),
        ({"token": "hunter2"}, "keep secrets out"),
        ({"username": "me"}, "together"),
        ({"token": {"env": "A"}, "password": {"env": "B"}}, "either token or password"),
    ],
)
def test_bad_settings_are_named_without_their_secret(settings, problem):
    with pytest.raises(ValidationError, match=problem) as caught:
        HistorianSettings(**{"url": "http://127.0.0.1:1", "database": "plant"} | settings)
    assert "hunter2" not in str(caught.value)
