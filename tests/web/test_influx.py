"""Trends and report revisions on a real InfluxDB, which also refuses and hangs."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest

from rigs.command import free_port, wait_for
from rigs.console import serving_daemon
from rigs.influx import Influxd
from rigs.plants import START, write_plant
from titerwatch.config.plant import load
from titerwatch.service.importing.history import import_history
from titerwatch.service.importing.request import ImportRequest
from titerwatch.service.site import Site
from titerwatch.simulator.campaign import campaign, write_files
from titerwatch.simulator.recipe import Recipe
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.store import Records

SIGNED = {"who": "me", "why": "a test"}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("influx"), free_port()
    recipe = Recipe(days=2, feed_days=(1,), boluses=False, gaps=0)
    past = campaign(3, high=3, low=3, interval=600, recipe=recipe, start=START - timedelta(days=200))
    write_files(past, folder, parquet=True)
    with Influxd(folder / "influxd") as influxd:
        influxd.create_database()
        historian = f'historian = {{ url = "{influxd.url}", database = "plant", timeout = "5s" }}'
        settings = f'web.port = {port}\njobs.interval = "500ms"\noutcome.threshold = 3.0\n{historian}'
        config = write_plant(folder, settings, url=f"opc.tcp://127.0.0.1:{free_port()}")
        with Site(load(config)) as site:
            files = ImportRequest(folder / "inline", folder / "offline", folder / "outcomes.csv", unit="R1")
            import_history(site, files, Actor("test"))
        with serving_daemon(config, f"http://127.0.0.1:{port}") as (_, api):
            yield SimpleNamespace(api=api, influxd=influxd, past=past, data=folder / "data")


@contextmanager
def refusing(influxd):
    influxd.kill()
    try:
        yield
    finally:
        influxd.start()


@contextmanager
def hanging(influxd):
    os.kill(influxd.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(influxd.pid, signal.SIGCONT)


@pytest.mark.parametrize("outage", [refusing, hanging])
def test_trends_name_the_outage_hold_up_no_other_page_and_come_back(plant, outage):
    batch = plant.past.runs[0].batch

    def trends():
        return plant.api.get("/api/batch/trends", params={"id": batch.name, "tag": "volume"})

    (before,) = trends().json()["trends"]
    assert before["value"][:-1] == pytest.approx(batch.values[:, batch.tags.index("volume")].tolist())
    with outage(plant.influxd), ThreadPoolExecutor() as pool:
        waiting = [pool.submit(trends) for _ in range(3)]
        for path in ("/healthz", "/api/plant", f"/api/batch?id={batch.name}"):
            assert plant.api.get(path).is_success
        assert outage is refusing or not all(each.done() for each in waiting)
        for reply in (each.result() for each in waiting):
            assert reply.status_code == 503
            assert plant.influxd.url in reply.json()["error"]
    assert trends().json()["trends"] == [before]


@pytest.mark.parametrize(("outage", "name"), [(refusing, "B005"), (hanging, "B006")])
def test_a_revision_is_out_of_date_during_an_outage_and_is_written_after_it(plant, outage, name):
    def batch():
        return plant.api.get("/api/batch", params={"id": name}).json()

    def write():
        return plant.api.post("/api/batch/report", json={"id": name} | SIGNED)

    assert write().json()["revision"] == 1
    with outage(plant.influxd):
        # A new span needs the samples again.
        inoculated = batch()["start"].replace(":00:00", ":30:00", 1)
        assert plant.api.post(
            "/api/batch/set", json={"id": name, "times": {"inoculated": inoculated}} | SIGNED
        ).is_success
        refused = write()
        assert refused.status_code == 503
        assert plant.influxd.url in refused.json()["error"]
        wait_for(lambda: any(alert["kind"] == "report failed" for alert in batch()["alerts"]), 200)
        assert batch()["report_standing"].startswith("The report is out of date")
        assert batch()["revisions"] == 1
    # The daemon means to try again soon. Its wait is cut short.
    with Records(plant.data) as records:
        (due,) = (each for each in records.reports.due(time.time_ns() + 200 * SECOND) if each.batch == name)
        records.reports.postpone(due, 0)
    wait_for(lambda: batch()["report_standing"] is None, 200)
    first, second = (
        plant.api.get(each["url"].replace("report.html", "inputs.json")).json() for each in batch()["reports"]
    )
    assert second["batches"][-1]["started"] - first["batches"][-1]["started"] == 1800 * 10**9
