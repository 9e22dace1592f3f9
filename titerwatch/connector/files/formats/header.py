"""Finding the column names among title lines, group names and rows of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from titerwatch.connector.files import names
from titerwatch.connector.files.cells.text import is_missing
from titerwatch.connector.files.cells.times import kind_of_text
from titerwatch.connector.files.formats.table import NotATable, check_width
from titerwatch.connector.files.limits import HEAD_ROWS

Row = Sequence[str]

_NO_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__|")
_SAMPLE = re.compile("sample(?:id|name)?")
_MEASURED = {"", "value", "pv"}


@dataclass(frozen=True)
class Header:
    """`top` is the place of the row of names, and `rows` the number of rows above the data.

    `titles` are the rows above the names, from the first, but for a row of group names.
    """

    names: tuple[str, ...]
    units: dict[str, str]
    unnamed: frozenset[str]
    top: int
    rows: int
    titles: tuple[tuple[str, ...], ...]


class _Head:
    """A table's first rows. The last of them show which columns are in use, and which hold values."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = max(map(len, rows))
        self.rows = [[*map(str.strip, row), *[""] * (self.width - len(row))] for row in rows]
        self.filled = [place for place, row in enumerate(self.rows) if any(row)]
        self._weight = cache(lambda cell: 0 if is_missing(cell) else 1 if kind_of_text(cell) else -1)
        last = [self.rows[place] for place in self.filled[len(self.filled) // 2 :][-9:]]
        self.used = max((sum(map(bool, row)) for row in last), default=0)
        self.reach = max((at + 1 for row in last for at, cell in enumerate(row) if cell), default=0)
        weights = [[self._weight(row[at]) for row in last] for at in range(self.width)]
        self.valued = [at for at, own in enumerate(weights) if 1 in own and sum(own) >= 0]

    def balance(self, place: int) -> int:
        """Values less words, in the columns that hold values further down."""
        return sum(self._weight(self.rows[place][at]) for at in self.valued)

    def holds_a_value(self, place: int) -> bool:
        """One of its column's kind. A row of qualifiers may have the start's date above the elapsed time."""
        last = self.filled[len(self.filled) // 2 :][-9:]
        return any(
            self._weight(cell := self.rows[place][at]) > 0
            and kind_of_text(cell) in {kind_of_text(self.rows[other][at]) for other in last if other != place}
            for at in self.valued
        )

    def is_wide(self, place: int) -> bool:
        row = self.rows[place]
        share = (sum(map(bool, row)) + (not row[0])) / self.used
        return share >= 0.7 or (share >= 0.5 and self.balance(place) < -1 and self.has_known_name(place))

    def has_known_name(self, place: int) -> bool:
        kinds = (names.BATCH, names.RUN, names.CLOCK, names.ROW_ID)
        first, *others = self.rows[place]
        if names.is_a(names.TAG, first) and {*map(kind_of_text, filter(None, others))} in (
            {"days"},
            {"dates"},
        ):
            return len(list(filter(None, others))) > 1  # a column for each day
        cells = [cell for cell in self.rows[place][: self.reach] if 0 < len(cell) < 60]
        return any(names.is_a(kind, cell) for cell in cells for kind in kinds)

    def holds_units(self, place: int) -> bool:
        cells = [self.rows[place][at] for at in self.valued]
        cells = [cell for cell in cells if not is_missing(cell)]
        units = [cell for cell in cells if names.looks_like_unit(cell) and self._weight(cell) < 0]
        return bool(units) and 2 * len(units) >= len(cells) and self.balance(place) < 0

    def _begins_another_table(self, first: int, place: int) -> bool:
        """Names that begin as those above do, with rows of values between them."""
        between = [at for at in self.filled if first < at < place]
        return self.rows[first][0] == self.rows[place][0] and any(self.balance(at) > 0 for at in between)

    def name_row(self) -> int | None:
        best, best_score, run = None, (False, False, 0), 0
        for place in self.filled:
            balance = self.balance(place)
            run = run + 1 if balance > 0 and sum(map(bool, self.rows[place])) >= min(self.used, 3) else 0
            if best is not None and run >= (3 if self.used > 2 else 8):
                break
            known = self.has_known_name(place)
            if not self.is_wide(place) or (self.valued and balance >= 0 and not (known and best is None)):
                continue
            if best == place - 1 and self.has_known_name(best) and self.holds_units(place):
                continue
            score = (balance < 0, known, len(set(self.rows[place]) - {""}))
            # Export details above a narrow table look like names too, but an empty row sets them apart.
            set_apart = place - 1 not in self.filled and (balance < 0 or known)
            if best is not None and best_score[1] and self._begins_another_table(best, place):
                break
            if best is None or score > best_score or (score == best_score and set_apart):
                best, best_score = place, score
        return best


def find_header(rows: Sequence[Row], where: str, *, named: bool = False) -> Header:
    """The header among a table's first rows. With `named`, the first row is known to hold the names."""
    if not any(cell.strip() for row in rows for cell in row):
        raise NotATable(f"{where} is empty.")
    check_width(max(map(len, rows)), where)
    head = _Head(rows)
    top = 0 if named else head.name_row()
    if top is None:
        raise NotATable(f"{where} has no row of column names in its first {HEAD_ROWS} rows. Add one.")
    written = ["" if _NO_NAME.fullmatch(cell) else names.tidy(cell) for cell in head.rows[top]]
    repeated = {name for name, count in Counter(written).items() if name and count > 1}
    batch = names.first_of(names.BATCH, written) or names.first_of(names.RUN, written)
    batch = batch or names.first_of(_SAMPLE, written)
    units, details, end = [""] * head.width, [""] * head.width, top + 1
    for place in [place for place in head.filled if place > top][:3]:
        row = head.rows[place]
        has_id = batch is not None and not is_missing(row[written.index(batch)])
        if head.holds_units(place) and not any(units):
            units = [cell if not is_missing(cell) and kind_of_text(cell) != "dates" else "" for cell in row]
        elif head.balance(place) < -1 and not has_id and not head.holds_a_value(place):
            details = details if any(details) else list(row)
        else:
            break
        end = place + 1
    titles = [tuple(row) for row in head.rows[:top]]
    if repeated and not any(details) and top - 1 in head.filled:
        groups: list[str] = []
        for cell in titles.pop():
            groups.append(cell or "".join(groups[-1:]))
        written = [f"{g} {n}".strip() if n in repeated else n for g, n in zip(groups, written, strict=True)]
    for at, (name, detail) in enumerate(zip(written, details, strict=True)):
        if name in repeated and detail.casefold() not in _MEASURED:
            written[at] = f"{name} {names.tidy(detail)}"
    return Header(*_named(written, units), top, end, tuple(titles))


def _named(
    written: Sequence[str], units: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, str], frozenset[str]]:
    """A name for each column, the units, and the columns that had no name."""
    final: dict[str, str] = {}
    unnamed = set()
    for at, (name, unit) in enumerate(zip(written, units, strict=True)):
        own = name or f"column {at + 1}"
        while own in final:
            own = f"{own} (column {at + 1})"
        if not name:
            unnamed.add(own)
        bracketed = unit[:1] + unit[-1:] in ("[]", "()")
        final[own] = names.split_unit(name)[1] or names.tidy(unit[1:-1] if bracketed else unit)
    return tuple(final), {name: unit for name, unit in final.items() if unit}, frozenset(unnamed)
