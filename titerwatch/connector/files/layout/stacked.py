"""Tables below each other in one file, each under the same column names: one for each batch or tag."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from titerwatch.analysis.batch import Floats
from titerwatch.connector.files import names
from titerwatch.connector.files.cells.text import is_text
from titerwatch.connector.files.formats.table import LINE, Table
from titerwatch.connector.files.layout.columns import ColumnLayout
from titerwatch.errors import InputError

SECTION = "section's title"


@dataclass(frozen=True)
class Stack:
    """The `rows` without the titles and repeated names. A column SECTION has the id of each one's table."""

    rows: pa.Table
    of_tags: bool


def find_stack(table: Table, layout: ColumnLayout, rows: pa.Table, time: Floats) -> Stack | None:
    """None for one table, whose names may come again on each page."""
    if not len(heads := _heads(table, layout, rows, time)):
        return None
    pieces = [piece[~np.isnan(piece)] for piece in np.split(time, heads)]
    if sum(len(piece) > 0 for piece in pieces) < 2:
        return None
    # Between one table's last row and the next one's names stands that one's title.
    timed = np.flatnonzero(~np.isnan(time))
    firsts = np.append(-1, timed)[np.searchsorted(timed, heads)] + 1
    between = [rows.slice(first, head - first) for first, head in zip(firsts, heads, strict=True)]
    titles = [
        dict(enumerate(table.titles, table.first_line)),
        *({row.pop(LINE): tuple(row.values()) for row in each.to_pylist()} for each in between),
    ]
    label, ids, lines = _ids([{line: _labelled(row) for line, row in own.items()} for own in titles])
    named = names.is_a(names.BATCH, label) or names.is_a(names.RUN, label) or names.is_reactor_column(label)
    if not (named or names.is_a(names.TAG, label) or _start_anew(pieces)):
        return None
    plain = not layout.tags and all(names.is_a(names.ANY_VALUE, name) for name in layout.values)
    of_tags = bool(ids) and not named and (plain or names.is_a(names.TAG, label))
    for line in lines:
        table.options.read(table.where, line=line)
    each = "tag" if of_tags else "batch"
    table.options.note(f"{table.where}: its {len(pieces)} tables, one below the other, are a {each} each")
    place = np.searchsorted(heads, np.arange(len(time)), side="right")
    column = pa.array(ids or [str(at + 1) for at in range(len(pieces))]).take(place)
    keep = ~np.isin(rows[LINE].to_numpy(), lines)
    keep[heads] = False
    return Stack(rows.append_column(SECTION, column).filter(keep), of_tags)


def _heads(table: Table, layout: ColumnLayout, rows: pa.Table, time: Floats) -> np.ndarray:
    """The rows that repeat the column names."""
    untimed = np.flatnonzero(np.isnan(time))
    if not len(untimed) or not is_text(cells := rows[layout.time.name].take(untimed)):
        return untimed[:0]
    heads = untimed[
        pc.fill_null(pc.equal(pc.utf8_trim_whitespace(cells), layout.time.name), False).to_numpy()
    ]
    for head in rows.take(heads).to_pylist() if len(heads) else ():
        for name in layout.values:
            cell = names.tidy(str(head[name] or ""))
            if name not in table.unnamed and re.sub(r"\d", "", cell) not in re.sub(r"\d", "", name):
                raise InputError(
                    f"{table.where}, line {head[LINE]} begins another table, with {cell[:60]!r} in the place "
                    f"of {name!r}. Save each table as a file of its own."
                )
    return heads


def _start_anew(pieces: list[Floats]) -> bool:
    pieces = [piece for piece in pieces if len(piece)]
    rising = pieces[0][0] <= pieces[0][-1]
    return all((later[0] < earlier[len(earlier) // 2]) == rising for earlier, later in pairwise(pieces))


def _labelled(row: tuple[object, ...]) -> tuple[str, str]:
    """ "Batch: B7", in one cell or two, gives ("Batch", "B7"), and "pH" gives ("", "pH")."""
    text = ":".join(str(cell).strip(" :") for cell in row if cell not in (None, ""))
    found = re.fullmatch(r"([^\W\d][\w .]*?)\s*[:=]\s*(.+)", text) or re.fullmatch(
        r"(?i)(batch|run|reactor|vessel) (\S*\d\S*)", text
    )
    return (found[1], found[2]) if found else ("", text)


def _ids(titles: list[dict[int, tuple[str, str]]]) -> tuple[str, list[str], list[int]]:
    """The label of the title line that tells the tables apart, each table's text in it, and these lines."""
    by_label = [{label: (text, line) for line, (label, text) in own.items() if text} for own in titles]
    kinds = (names.BATCH, names.RUN, names.REACTOR, names.TAG)
    labels = [label for kind in kinds for label in by_label[0] if label and names.is_a(kind, label)]
    for label in [*labels, ""]:
        found = [own[label] for own in by_label if label in own]
        if len(found) == len(titles) and len({text for text, _ in found}) >= (2 if label else len(found)):
            return label, [text for text, _ in found], [line for _, line in found]
    return "", [], []
