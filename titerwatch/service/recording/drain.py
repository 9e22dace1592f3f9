"""Moves the spool's entries into the historian, oldest first, and says how far each unit is complete."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from titerwatch.connector.opcua.health import Problem
from titerwatch.errors import InputError
from titerwatch.service.recording.set_aside import SetAside
from titerwatch.storage.gap import Gap
from titerwatch.storage.samples import Samples
from titerwatch.storage.spool import Spool, SpoolFull

log = logging.getLogger(__name__)

_BYTES_AT_ONCE = 1_200_000
_MOST_MARKS = 256
# Values a second.
_HIGH_RATE = 2000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0


class SampleSink(Protocol):
    def write(self, samples: Samples) -> Mapping[int, str]:
        """As `Historian.write`."""


class Drain(threading.Thread):
    """An entry is forgotten only after the historian and the callbacks have had it.

    A write has a cost however small it is, so at a high rate the entries `gather` for up to so many seconds.
    """

    def __init__(
        self,
        spool: Spool,
        historian: SampleSink,
        set_aside_path: Path,
        on_stored: Callable[[Samples], None],
        on_gap: Callable[[Gap], None],
        on_problem: Callable[[Problem], None],
        gather: float = 0.0,
    ) -> None:
        super().__init__(name="drain", daemon=True)
        self._spool, self._historian, self._gather = spool, historian, gather
        self._set_aside = SetAside(set_aside_path, on_problem)
        self._on_stored, self._on_gap = on_stored, on_gap
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._marks: deque[tuple[int, dict[str, int]]] = deque()
        self._drained = 0
        self._next_write = 0.0
        self.complete: dict[str, tuple[int, float]] = {}
        """By unit: the plant time before which all is stored, and when that last moved."""
        self.error, self.failing_since = "", 0.0
        self.stored = self.set_aside = self.gaps = 0

    def spooled(self, marks: dict[str, int]) -> None:
        """These units will be complete up to these times once all that is now in the spool is stored."""
        with self._lock:
            if len(self._marks) >= _MOST_MARKS:
                marks = self._marks.pop()[1] | marks
            self._marks.append((self._spool.last, marks))
        if self._spool.size >= _BYTES_AT_ONCE or time.monotonic() >= self._next_write:
            self._wake.set()

    def stop(self) -> None:
        """Ask the thread to end after one more turn. What is left stays in the spool."""
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            last_turn = self._stopping.is_set()
            self._wake.clear()
            try:
                self._move_oldest()
            except Exception as error:
                self._note_failure(error)
                self._stopping.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                if self.error:
                    log.info("Storing works again.")
                self.error, pause = "", _FIRST_PAUSE
                self._release_marks()
                if self._spool.size < _BYTES_AT_ONCE and not last_turn:
                    gathering = self._next_write - time.monotonic()
                    self._wake.wait(gathering if gathering > 0 else 0 if self._marks else 1)
            if last_turn:
                return

    def _move_oldest(self) -> None:
        if not self._spool.size or not (backlog := self._spool.oldest(_BYTES_AT_ONCE)):
            return
        samples, gaps = backlog.samples, backlog.gaps
        if backlog.last == self._spool.last:
            self._next_write = time.monotonic() + min(self._gather, len(samples) / _HIGH_RATE)
        if len(samples):
            samples, refusals = self._set_aside.sift(samples, self._historian.write(samples))
            gaps += refusals
        if len(samples):
            self._on_stored(samples)
        for gap in gaps:
            self._on_gap(gap)
        self._spool.forget(backlog.last)
        self._drained = backlog.last
        self.stored += len(samples)
        self.set_aside += len(backlog.samples) - len(samples)
        self.gaps += len(gaps)

    def _release_marks(self) -> None:
        now = time.monotonic()
        with self._lock:
            while self._marks and self._marks[0][0] <= self._drained:
                for unit, mark in self._marks.popleft()[1].items():
                    if self.complete.get(unit, (0, 0))[0] != mark:
                        self.complete[unit] = mark, now

    def _note_failure(self, error: Exception) -> None:
        text = str(error) or type(error).__name__
        if not self.error:
            self.failing_since = time.monotonic()
            unforeseen = not isinstance(error, InputError | OSError | SpoolFull)
            log.warning("Cannot store values, so they wait in the spool: %s", text, exc_info=unforeseen)
        self.error = text
