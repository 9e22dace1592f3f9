"""Lets commands share a list of options, which Typer would have each of them spell out."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class OptionGroup:
    """In `Annotated`, marks a parameter that stands for the options of `make`, and receives its result."""

    make: Callable[..., Any]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Put each group's options in its parameter's place, but for those that the command declares itself."""
    own = inspect.signature(command).parameters
    shown: list[inspect.Parameter] = []
    groups: dict[str, tuple[OptionGroup, list[str]]] = {}
    for name, parameter in own.items():
        group = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(group, OptionGroup):
            added = [each for key, each in inspect.signature(group.make).parameters.items() if key not in own]
            groups[name] = group, [each.name for each in added]
            shown += added
        else:
            shown.append(parameter)

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, (group, keys) in groups.items():
            given[name] = group.make(**{key: given.pop(key) for key in keys})
        command(**given)

    shown = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in shown]
    gathered.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in shown}
    return gathered
