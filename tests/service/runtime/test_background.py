"""The report worker is started only for a job that has something to do."""

import os
import threading

import pytest

from rigs.command import wait_for
from rigs.samples import T0, samples
from titerwatch.config.plant import load
from titerwatch.service.runtime.background import Background
from titerwatch.service.runtime.jobs import WorkerJobs
from titerwatch.service.runtime.schedule import Job, Schedule
from titerwatch.service.site import Site
from titerwatch.storage.historian.embedded import compaction
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.lab import LabResult


@pytest.fixture
def background(monkeypatch):
    """Runs the real jobs in this process, and lists them."""
    monkeypatch.setattr("titerwatch.service.runtime.jobs.start_logging", lambda: None)

    def make(site):
        jobs, ran = WorkerJobs(site.plant), []
        return Background(site, lambda job: ran.append(job) or getattr(jobs, job)()), ran

    return make


def test_compaction_waits_for_a_day_that_is_due(site, background, monkeypatch):
    jobs, ran = background(site)
    site.historian.write(samples([("R1", "pH", T0, 7.0)]))
    jobs.compaction()
    assert ran == []
    monkeypatch.setattr(compaction, "QUIET_SECONDS", 0)
    jobs.compaction()
    jobs.compaction()
    assert ran == ["compaction"]


def test_the_lab_folder_is_read_until_each_file_is_taken_and_again_on_a_change(config, background):
    config.write_text(config.read_text() + '[lab]\nwatch = "inbox"')
    (sheet := config.parent / "inbox" / "a.csv").parent.mkdir()
    with Site(load(config)) as site:
        jobs, ran = background(site)
        for written, rows in enumerate(("B1,4.0", "B1,4.0\nB2,5.0"), start=1):
            sheet.write_text(f"batch,titer\n{rows}\n")
            os.utime(sheet, (written, written))
            for _ in range(4):
                jobs.lab()
            assert len(site.records.lab.unmatched()) == written
        # A changed file is read when it has been seen the same twice.
        assert len(ran) == 3


def test_forecasts_are_looked_at_on_a_new_day_or_lab_result(site):
    ran = []
    jobs = Background(site, ran.append)
    site.records.batches.add(BatchRecord("B1", "R1", T0, watched=True), Actor("me"))

    def runs_after(change):
        ran.clear()
        jobs.forecasts()
        jobs.forecasts()
        return len(ran)

    assert runs_after(site.records.progress.advance({"R1": T0 + DAY_NS // 2})) == 0
    assert runs_after(site.records.progress.advance({"R1": T0 + DAY_NS})) == 1
    assert runs_after(site.records.progress.advance({"R1": T0 + DAY_NS + 1})) == 0
    assert runs_after(site.records.lab.add([LabResult("B1", "VCD", 2.0, 0.5)], Actor("me"))) == 1


def test_a_job_that_is_wanted_does_not_wait_for_its_interval():
    wanted, runs = threading.Event(), []
    jobs = {
        "broken": Job(lambda: None, 3600, lambda: 1 / 0),
        "sound": Job(lambda: runs.append(wanted.clear()), 3600, wanted.is_set),
    }
    schedule = Schedule(jobs, 0.01)
    schedule.start()
    wait_for(lambda: runs)
    wanted.set()
    wait_for(lambda: len(runs) > 1)
    schedule.stop()
