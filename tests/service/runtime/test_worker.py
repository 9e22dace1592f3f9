import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from rigs.jobs import Unruly
from titerwatch.errors import InputError
from titerwatch.service.runtime.worker import JobFailed, Worker


@pytest.fixture
def worker():
    made = Worker(Unruly, timeout=8)
    yield made
    made.close()


@pytest.mark.parametrize(("job", "message"), [("hang", "was ended"), ("crash", "process ended")])
def test_a_job_that_never_returns_is_ended_and_the_next_one_runs(worker, job, message):
    first = worker.call("pid")
    with pytest.raises(JobFailed, match=message):
        worker.call(job)
    assert not psutil.pid_exists(first)
    assert worker.call("pid") not in (first, os.getpid())


def test_an_idle_worker_ends_and_the_next_job_starts_another(worker):
    first = worker.call("pid")
    worker.end_if_idle(3600)
    assert worker.call("pid") == first
    worker.end_if_idle(0)
    assert not psutil.pid_exists(first)
    assert worker.call("pid") != first


def test_errors_come_back_and_the_worker_lives_on(worker):
    first = worker.call("pid")
    with pytest.raises(InputError, match="no such batch"):
        worker.call("refuse")
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        worker.call("fail")
    assert worker.call("pid") == first


def test_ctrl_c_while_a_worker_starts_prints_nothing_and_ends_no_job(worker, capfd):
    with ThreadPoolExecutor(1) as thread:
        job, interrupts = thread.submit(worker.call, "pid"), 0
        while not wait([job], timeout=0.005).done:
            if worker._process:
                os.kill(worker._process.pid, signal.SIGINT)
                interrupts += 1
    assert job.result() == worker._process.pid and interrupts
    assert capfd.readouterr().err == ""
