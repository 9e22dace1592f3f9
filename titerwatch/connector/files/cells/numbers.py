"""Cells to numbers: decimal commas, thousands marks, limits such as "<0.1", and words for a missing value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from titerwatch.analysis.batch import Floats
from titerwatch.connector.files.cells.sentinels import SENTINEL, sentinel_rows
from titerwatch.connector.files.cells.text import Cells, distinct, is_blank, is_missing, is_text
from titerwatch.connector.files.formats.table import LINE, Table
from titerwatch.connector.files.names import looks_like_unit, matching, unit_key
from titerwatch.connector.files.unread import MOST_TEXTS
from titerwatch.errors import InputError

NO_NUMBER = "it is not a plain number in the column's unit"

_SWITCH = dict.fromkeys(("true", "on", "yes", "open", "wahr"), 1.0) | dict.fromkeys(
    ("false", "off", "no", "closed", "falsch"), 0.0
)
_NUMBER = re.compile(
    r"'?(?P<limit>[<>≤≥]?)=?\s*(?P<sign>[-+(]?)\s*(?P<digits>\d+(?:[ ']\d{3})*(?:[.,]\d+)*\.?|[.,]\d+)"
    r"(?P<exponent>[eE][-+]?\d+)?(?P<after>[-)]?)\s*(?P<unit>.*)"
)
# "1,234" may be either. These prove a mark to be the decimal one.
_PROOF = {
    mark: rf"^[^\d.,]*(0?\{mark}\d+|\d{{4,}}\{mark}\d+|\d+\{mark}(\d\d?|\d{{4,}}|\d+[eE].*)"
    rf"|\d{{1,3}}([{other} '\x{{a0}}\x{{202f}}]\d{{3}})+\{mark}\d+"
    rf"|\d{{1,3}}(\{other}\d{{3}}){{2,}})([^\d.,]|$)"
    for mark, other in (".,", ",.")
}
LIMITS = {"": "", "<": "<", "≤": "<", ">": ">", "≥": ">"}
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass
class Numbers:
    """`limits` maps rows to "<" or ">". `rejected` counts the texts that gave no number, but for blanks.

    `sentinels` are the rows that had a code such as -9999, and are now missing.
    """

    values: Floats
    unit: str = ""
    limits: dict[int, str] = field(default_factory=dict)
    rejected: Counter[str] = field(default_factory=Counter)
    sentinels: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def words(self) -> int:
        """How many cells hold text that does not just say "missing"."""
        return sum(count for text, count in self.rejected.items() if not is_missing(text))

    @property
    def is_text(self) -> bool:
        return self.words > int(np.count_nonzero(~np.isnan(self.values)))


def looks_like_number(text: str) -> bool:
    found = _NUMBER.fullmatch(_plain(text))
    return bool(found and (not found["unit"] or looks_like_unit(found["unit"]))) or text.casefold() in _SWITCH


def typed_number(text: str) -> tuple[float, str, str] | None:
    """The value, limit and unit of a lone number. "1,234" could mean two things, and gives None."""
    parts = _NUMBER.fullmatch(_plain(text.strip()))
    if (
        not parts
        or not looks_like_number(text.strip())
        or ("," in text and _EITHER.fullmatch(parts["digits"]))
    ):
        return None
    value = _value(parts, "," if re.search(r",\d*$", parts["digits"]) else ".")
    return None if np.isnan(value) else (value, LIMITS[parts["limit"]], parts["unit"])


def read_numbers(table: Table, block: pa.Table, names: Sequence[str]) -> dict[str, Numbers]:
    """The named columns of a block. "1,234" is read as its column, or else the block, shows."""
    plain = {name: _cast(block[name]) for name in names}
    written = [name for name in names if is_text(block[name])]
    mark = table.options.decimal
    if mark is None and any(plain[name] is None for name in written):
        mark = _proven([block[name].slice(0, 2000) for name in written])
    numbers = {}
    for name, values in plain.items():
        if values is None or (mark == "," and name in written):
            numbers[name] = _read_written(table, block, name, mark)
        else:
            if not table.options.decimal and table.separator in (";", "\t"):
                _refuse_thousands_points(table, block, name)
            numbers[name] = Numbers(values)
    kept = matching(table.options.keep, names)
    for name, column in numbers.items():
        if name not in kept and len(rows := sentinel_rows(column.values)):
            column.values, column.sentinels = column.values.copy(), rows
            column.values[rows] = np.nan
    return numbers


def _refuse_thousands_points(table: Table, block: pa.Table, name: str) -> None:
    """A column such as 950, 1.200, 1.700 may well be of whole numbers."""
    cells = [text for text in distinct(block[name].slice(0, 50))[0] if text]
    pointed = [text for text in cells if not re.fullmatch(r"[1-9]\d\d", text)]
    suspect = 0 < len(pointed) < len(cells) and all(
        re.fullmatch(r"[1-9]\d?\.\d{3}", text) for text in pointed
    )
    if suspect and _proven([block[name]]) is None:
        raise InputError(
            f"{table.where}, column {name!r}: the point in {pointed[0]!r} may be a decimal or a thousands "
            'mark. Give the decimal mark with --decimal "," or --decimal ".".'
        )


def _cast(cells: Cells) -> Floats | None:
    if pa.types.is_temporal(cells.type):
        return None
    try:
        if not pa.types.is_float64(cells.type):
            pc.cast(cells.slice(0, 20), pa.float64(), safe=False)  # A failing cast is slow, so try a few.
            cells = pc.cast(cells, pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    values = whole.to_numpy(zero_copy_only=False)
    endless = np.isinf(values)
    return np.where(endless, np.nan, values) if endless.any() else values


def _proofs(columns: Sequence[Cells]) -> list[int]:
    return [
        sum(pc.sum(pc.match_substring_regex(cells, _PROOF[mark])).as_py() or 0 for cells in columns)
        for mark in ".,"
    ]


def _proven(columns: Sequence[Cells]) -> str | None:
    """The decimal mark that most cells prove."""
    point, comma = _proofs(columns)
    return None if point == comma else "." if point > comma else ","


def mixes_marks(columns: Sequence[Cells]) -> bool:
    """Whether some cells have a decimal point and others a comma, so that nothing settles "1,234"."""
    return all(_proofs(list(filter(is_text, columns))))


def _read_written(table: Table, block: pa.Table, name: str, table_mark: str | None) -> Numbers:
    cells = pc.utf8_trim_whitespace(pc.cast(block[name], pa.string()))
    mark = table.options.decimal or _proven([cells.slice(0, 2000)]) or table_mark or _proven([cells])
    if mark is None and table.separator == ";" and pc.any(pc.match_substring(cells, ",")).as_py():
        mark = ","  # spreadsheets separate by semicolons where the comma is the decimal mark
    pointed = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".") if mark == "," else cells
    if (values := _cast(pointed)) is not None:
        return Numbers(values)
    simple = pc.fill_null(pc.match_substring_regex(pointed, _PLAIN), False)
    result = Numbers(np.array(_cast(pc.if_else(simple, pointed, None))))
    rows = np.flatnonzero(~simple.to_numpy())
    found, index = distinct(cells.take(rows))
    values, units, limits = np.full(len(found), np.nan), [""] * len(found), {}
    counts = np.bincount(index)
    for place, text in enumerate(found):
        parts = _NUMBER.fullmatch(_plain(text))
        if parts and (not parts["unit"] or looks_like_unit(parts["unit"])):
            if mark is None and "," in text and _EITHER.fullmatch(parts["digits"]):
                line = block[LINE][rows[np.argmax(index == place)]]
                raise InputError(
                    f"{table.where}, line {line}, column {name!r}: the comma in {text!r} may be a decimal "
                    'or a thousands mark. Give the decimal mark with --decimal "," or --decimal ".".'
                )
            values[place] = _value(parts, mark or ".")
            units[place] = parts["unit"]
            if parts["limit"]:
                limits[place] = LIMITS[parts["limit"]]
        else:
            values[place] = _SWITCH.get(text.casefold(), np.nan)
    # A number in another unit than its column's is no value of that column.
    usual = Counter({"": np.count_nonzero(simple)})
    for unit, count, value in zip(units, counts, values, strict=True):
        usual[unit] += 0 if np.isnan(value) else count
    result.unit = table.units.get(name) or usual.most_common(1)[0][0]
    others = {unit for unit in usual if unit and unit_key(unit) != unit_key(result.unit)}
    values[np.array([unit in others for unit in units], bool)] = np.nan
    result.rejected.update(
        {found[at]: int(counts[at]) for at in np.flatnonzero(np.isnan(values)) if found[at]}
    )
    result.values[rows] = values[index]
    if usual["%"] > usual[""] and np.nanmedian(result.values) > 10:
        # Among percent cells, 0.97 is likelier one that lost its format than 0.97%.
        fractions = np.flatnonzero(simple.to_numpy() & (result.values > 0) & (result.values <= 1))
        result.rejected.update(cells.take(fractions).to_pylist())
        result.values[fractions] = np.nan
    result.limits = {int(rows[at]): limits[index[at]] for at in np.flatnonzero(np.isin(index, list(limits)))}
    return result


def has_values(numbers: Mapping[str, Numbers]) -> np.ndarray:
    """The rows in which any of the columns has a number."""
    blank = None
    for column in numbers.values():
        blank = np.isnan(column.values) if blank is None else blank & np.isnan(column.values)
        if not blank.any():
            break
    return ~np.asarray(blank)


def leave_rejected(table: Table, block: pa.Table, name: str, numbers: Numbers) -> None:
    """List the cells of a column that gave no number, but for blanks: each text, or past 20 all the rest."""
    table.leave_rows(block, numbers.sentinels, SENTINEL, name)
    if all(map(is_blank, numbers.rejected)):
        return
    rows = np.setdiff1d(np.flatnonzero(np.isnan(numbers.values)), numbers.sentinels)
    found, index = distinct(block[name].take(rows))
    places = [at for at, text in enumerate(found) if not is_blank(text)]
    for at in places[:MOST_TEXTS]:
        reason = "it says that there is no value" if is_missing(found[at]) else NO_NUMBER
        table.leave_rows(block, rows[index == at], reason, name)
    table.leave_rows(block, rows[np.isin(index, places[MOST_TEXTS:])], NO_NUMBER, name)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").replace("’", "'")


def _value(parts: re.Match[str], mark: str) -> float:
    digits = re.sub("[ ']", "", parts["digits"])
    other = "," if mark == "." else "."
    if re.fullmatch(rf"[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?", digits):
        digits = digits.replace(other, "")
    signs = parts["sign"] + parts["after"]
    if signs in ("", "+", "-", "()"):
        with suppress(ValueError):
            value = float(digits.replace(",", ".") + (parts["exponent"] or ""))
            if np.isfinite(value):
                return -value if signs in ("-", "()") else value
    return np.nan
