"""A process that runs jobs, so that a slow or crashed one cannot stall acquisition."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from titerwatch.errors import InputError
from titerwatch.service.runtime.memory import release_freed_memory

# A job that follows sooner than this will use the last one's memory again.
_QUIET_SECONDS = 0.2


class JobFailed(Exception):
    """The job raised, crashed or ran out of time. The worker is ready for the next one."""


class Stopping(JobFailed):
    """The worker was closed before the job was done. That is no fault of the job."""


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A process started meanwhile inherits this, so Ctrl-C cannot reach it before it ignores that."""
    if sys.platform == "win32":
        yield
        return
    # Starting the tracker, as the first process would, lets the signal through again.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Connection, make_state: Callable[[], Any]) -> None:
    # Ctrl-C reaches the whole process group; the daemon decides when its workers end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    state = None
    while True:
        try:
            if not pipe.poll(_QUIET_SECONDS):
                release_freed_memory()
            job, arguments = pipe.recv()
        except (EOFError, OSError):
            return
        try:
            state = make_state() if state is None else state
            pipe.send((getattr(state, job)(*arguments), None))
        except InputError as error:
            pipe.send((None, error))
        except Exception as error:
            logging.getLogger(__name__).exception("The %s job raised an error.", job)
            pipe.send((None, JobFailed(repr(error))))


class Worker:
    """Calls methods of `make_state()` in a process that starts on first use, and again after a failure."""

    def __init__(self, make_state: Callable[[], Any], timeout: float) -> None:
        self._make_state = make_state
        self._timeout = timeout
        self._turn = threading.Lock()
        self._process: BaseProcess | None = None
        self._closed = False
        self._last_used = 0.0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def call(self, job: str, *arguments: Any) -> Any:
        """Blocks until the job is done. Calls from several threads take turns."""
        with self._turn:
            if self._closed:
                raise Stopping("the daemon is stopping")
            if not self.running:
                self._start()
            try:
                self._pipe.send((job, arguments))
                if not self._pipe.poll(self._timeout):
                    self._kill()
                    raise JobFailed(f"it ran for over {self._timeout:g} s (jobs.timeout) and was ended")
                result, error = self._pipe.recv()
                self._last_used = time.monotonic()
            except (EOFError, OSError):
                self._kill()
                if self._closed:
                    raise Stopping("the daemon is stopping") from None
                raise JobFailed("its process ended, perhaps for lack of memory") from None
        if error:
            raise error
        return result

    def end_if_idle(self, seconds: float) -> None:
        """Free the process's memory if it has had no job for that long. The next job starts another."""
        if self._turn.acquire(blocking=False):
            try:
                if time.monotonic() - self._last_used >= seconds:
                    self._kill()
            finally:
                self._turn.release()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._make_state), daemon=True)
        with _holding_back_ctrl_c():
            process.start()
        self._process = process
        theirs.close()

    def _kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()

    def close(self) -> None:
        """End the process at once. Jobs store their work in transactions, so none is left half done."""
        self._closed = True
        self._kill()
