"""What the user has said about the tags, and the one guess that is made where nothing was said."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations
from typing import Literal

from titerwatch.analysis.calculated.expression import Name
from titerwatch.analysis.calculated.formula import Formula, leading

Role = Literal["set point", "manipulated", "measured", "totaliser"]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])")


_AMOUNT_UNITS = frozenset({"l", "ml", "m3", "m³", "gal", "g", "kg", "lb", "t"})
_SET_POINT = _words(r"sp|spt|set.?points?|soll\w*|target|mode")
_TOTALISER = _words(r"total\w*|tot|cumul\w*|sum|vol|volume|weight")
_MANIPULATED = _words(
    r"op|out|mv|cv|output|duty|\w*flow\w*|feed\w*|pump\w*|valve|stir\w*|agit\w*|rpm|speed|aeration|sparge\w*"
    r"|overlay|gassing|air|heat\w*|cool\w*|water|acid|base|alkali|antifoam|discharge|bleed|dosing"
)
# What a probe reads, as in "air temperature" or "CO2 out", is measured whatever else the name says.
_SENSED = _words(r"temp\w*|press\w*|off.?gas|exhaust|humidity|conc\w*")
_PAIRED_PROBE = re.compile(
    _words("ph|do|po2|do2|dissolved.?oxygen|pco2|dco2").pattern + r"|^\W*temp(erature)?[\W_]*(probe)?[\W_]*$"
)
_PROBE_MARK = re.compile(r"(\d|(?<![a-z])[a-d])(?=\W*(pv|value)?\W*$)")
_MOST_TWINS = 3  # more namesakes than this are points along something


@dataclass(frozen=True)
class DeclaredTags:
    """The facts about tags that come from the settings or from options.

    `ranges` holds each tag's believable (low, high). `unlinked` tags are no part of the reactor. `twins` are
    pairs of probes of one thing. Ask `role` and `twin_pairs`, which fill in what was not declared.
    """

    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    unlinked: frozenset[str] = frozenset()
    roles: Mapping[str, Role] = field(default_factory=dict)
    twins: tuple[tuple[str, str], ...] = ()
    calculated: tuple[Formula, ...] = ()

    def calculating(self, formulas: Sequence[Formula], units: Mapping[str, str]) -> "DeclaredTags":
        """With these formulas. Unless it was declared, a calculated tag's role follows its leading part."""
        roles = dict(self.roles)
        declared = replace(self, roles=roles, calculated=tuple(formulas))
        for formula in (each for each in formulas if each.tags):
            part = leading(formula.tree)
            role: Role = "manipulated"
            if not isinstance(part, Name):
                role = "totaliser" if part.function == "integral" else role
            elif not formula.is_lab(part):
                role = declared.role(formula.source(part), units.get(formula.source(part), ""))
            roles.setdefault(formula.name, "manipulated" if role == "set point" else role)
        return declared

    @property
    def without_transitions(self) -> frozenset[str]:
        """Unlinked tags, and those that jump whenever a lab value in them is sampled anew."""
        jumping: set[str] = set()
        for formula in self.calculated:
            if formula.lab or not jumping.isdisjoint(formula.tags.values()):
                jumping.add(formula.name)
        return self.unlinked | jumping

    def role(self, tag: str, unit: str = "") -> Role:
        """A totaliser is any amount that additions build up, such as a volume or a pump's running total."""
        return self.roles.get(tag) or _guessed_role(tag, unit)

    def twin_pairs(self, tags: Sequence[str], units: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        """The declared twins among `tags`, then probes named alike but for a last mark: "pH 1" and "pH 2"."""
        pairs = {frozenset(pair): pair for pair in self.twins if set(pair) <= set(tags)}
        families: dict[tuple[str, str], list[str]] = {}
        for tag in sorted(set(tags).difference(*pairs)):
            stem = _PROBE_MARK.sub("", tag.casefold(), count=1)
            if stem != tag.casefold() and _PAIRED_PROBE.search(stem):
                families.setdefault((stem, units.get(tag, "")), []).append(tag)
        namesakes = (combinations(each, 2) for each in families.values() if len(each) <= _MOST_TWINS)
        return (*pairs.values(), *(pair for family in namesakes for pair in family))


NOTHING_DECLARED = DeclaredTags()


@lru_cache(4096)
def _guessed_role(tag: str, unit: str) -> Role:
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", tag).casefold()  # "TempSP" is two words
    if _SET_POINT.search(name):
        return "set point"
    if unit.casefold() in _AMOUNT_UNITS or (not unit and _TOTALISER.search(name)):
        return "totaliser"
    return "manipulated" if _MANIPULATED.search(name) and not _SENSED.search(name) else "measured"
