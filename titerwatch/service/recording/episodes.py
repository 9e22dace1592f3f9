"""Reports each of acquisition's problems once, when its episode begins."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from titerwatch.connector.opcua.health import Problem

log = logging.getLogger(__name__)

_MOST_UNREPORTED = 1000


class Symptom(NamedTuple):
    """Something that is wrong just now. It becomes a problem once it has lasted `patience` seconds."""

    kind: str
    unit: str | None
    text: str
    patience: float = 0.0


class Episodes:
    """`current` has the problems that last, by kind."""

    def __init__(self, on_problem: Callable[[Problem], None]) -> None:
        self._on_problem = on_problem
        self.current: dict[str, Problem] = {}
        self._since: dict[str, float] = {}
        self.unreported: deque[Problem] = deque(maxlen=_MOST_UNREPORTED)
        self._failure = ""

    def update(self, symptoms: Iterable[Symptom]) -> None:
        now, earlier, current, since = time.monotonic(), self.current, {}, {}
        for kind, unit, text, patience in symptoms:
            since[kind] = self._since.get(kind, now)
            if now - since[kind] >= patience:
                key = earlier[kind].key if kind in earlier else f"{kind}:{time.time_ns()}"
                current[kind] = Problem(key, unit, text)
                if kind not in earlier:
                    self.unreported.append(current[kind])
        self.current, self._since = current, since

    def report(self) -> None:
        """What cannot be reported, as on a full disk, is tried again, even after its episode has ended."""
        for problem in list(self.unreported):
            try:
                self._on_problem(problem)
            except Exception as error:
                if str(error) != self._failure:
                    self._failure = str(error)
                    log.warning("Cannot store an alert yet: %s", error)
            else:
                self.unreported.remove(problem)
