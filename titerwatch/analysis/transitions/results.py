"""What phase detection finds. Times count from the batch's start. Everything here can be stored as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from titerwatch.analysis.signal.declared import NOTHING_DECLARED

Feature = Literal["level", "slope", "scatter", "pattern"]
Choices = Mapping[str, int | float | str]


@dataclass(frozen=True)
class Move:
    """One tag's change of level, slope or scatter. A slope's `unit` includes its unit of time.

    A "pattern" is a new way of moving at about the same scatter, which `before` and `after` give.
    """

    tag: str
    before: float
    after: float
    unit: str = ""
    feature: Feature = "level"

    @property
    def change(self) -> float:
        return self.after - self.before

    def __str__(self) -> str:
        """An amount is told by what was added, "volume +74 L", and a state by both levels."""
        size = abs(self.change) or abs(self.after)
        decimals = max(0, 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0
        name = self.tag.removesuffix(f" [{self.unit}]").removesuffix(f" ({self.unit})")
        if self.feature == "pattern":
            return f"{name} moves in a new pattern"
        if self.feature != "level":
            name = f"{name} {self.feature}"
        elif NOTHING_DECLARED.role(name, self.unit) == "totaliser":
            return f"{name} {self.change:+z.{decimals}f} {self.unit}".rstrip()
        return f"{name} {self.before:z.{decimals}f} → {self.after:z.{decimals}f} {self.unit}".rstrip()


@dataclass(frozen=True)
class Transition:
    """`moves` has the strongest tag first. `detected_at` is set by the live detector alone."""

    start: float
    end: float
    strength: float
    moves: tuple[Move, ...]
    detected_at: float | None = None

    @property
    def kind(self) -> Literal["step", "regime"]:
        """A step changes a level. In a regime, only how fast or how restlessly tags move has changed."""
        return "regime" if self.moves and self.moves[0].feature != "level" else "step"

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(move.tag for move in self.moves)

    def __str__(self) -> str:
        return ", ".join(map(str, self.moves))


@dataclass(frozen=True)
class Phase:
    start: float
    end: float


@dataclass(frozen=True)
class TagHabit:
    """How one tag moved in a finished batch, in its own unit. Later batches are judged by it.

    `least` is the smallest step that counted, `usual_step` the size of its large ones or 0, and `span` its
    range. The largest moves that did not count were `near_steps`, when a step was about due, and `elsewhere`.
    """

    least: float
    usual_step: float
    span: float
    near_steps: float
    elsewhere: float


@dataclass(frozen=True)
class Division:
    """A finished batch, divided. Transitions are in order of their start, and do not overlap.

    `choices` shows the settings that were used.
    """

    transitions: tuple[Transition, ...]
    phases: tuple[Phase, ...]
    choices: Choices = field(default_factory=dict)
    habits: Mapping[str, TagHabit] = field(default_factory=dict)

    @property
    def step_transitions(self) -> tuple[Transition, ...]:
        return tuple(each for each in self.transitions if each.kind == "step")

    @property
    def duration(self) -> float:
        return max([0.0, *(each.end for each in self.phases), *(each.end for each in self.transitions)])


@dataclass(frozen=True)
class Expected:
    """A transition that batches of one product usually have: at `time`, give or take `tolerance`.

    The first tag is the surest sign of it. `moves` holds the typical changes where they were learnt.
    `share` is the part of the history that had it.
    """

    name: str
    time: float
    tolerance: float
    tags: tuple[str, ...]
    moves: tuple[Move, ...] = ()
    share: float = 1.0


def phases_between(transitions: Sequence[Transition], start: float, end: float) -> tuple[Phase, ...]:
    """The stretches from `start` to `end` that no transition covers."""
    phases = []
    for transition in transitions:
        if transition.start > start:
            phases.append(Phase(start, transition.start))
        start = max(start, transition.end)
    if end > start or not transitions:
        phases.append(Phase(start, end))
    return tuple(phases)
