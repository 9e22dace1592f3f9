"""Printing tables and JSON. Users' text is printed as text, without control characters."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return "".join(each if each.isprintable() else " " for each in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Prints `empty` instead where there are no rows."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        print(empty)
        return
    cells = [list(header), *cells] if header else cells
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip())


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def progress(words: str) -> Callable[[str], None]:
    """What tells someone at a terminal each name that it is given, after these words."""

    def tell(name: str) -> None:
        if sys.stderr.isatty():
            print(words, _cell(name), file=sys.stderr)

    return tell
