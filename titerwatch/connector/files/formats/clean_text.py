"""The quick way through delimited text without quotation marks: its bytes go straight to values."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from titerwatch.connector.files import names
from titerwatch.connector.files.cells.text import is_text
from titerwatch.connector.files.limits import MAX_LINE_CHARACTERS
from titerwatch.connector.files.options import ReadOptions

_PLAIN = re.compile(r"(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)?")
_POINTED = re.compile(r"-?\d+\.\d+.*")
_SURELY_POINTED = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d+\.\d+.*")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?")
_IDS = (names.BATCH, names.RUN, names.CONTEXT, names.ROW_ID)

Types = Mapping[int, pa.DataType]


def parse(
    data: pa.NativeFile, separator: str, width: int, *, quoted: bool = False, known: Types | None = None
) -> list[pa.ChunkedArray] | None:
    """Columns of text, but for the `known` places. None for ragged rows, or a cell of another type."""
    columns = [str(at) for at in range(width)]
    types = dict.fromkeys(columns, pa.string()) | {str(at): kind for at, kind in (known or {}).items()}
    try:
        return arrow_csv.read_csv(
            data,
            arrow_csv.ReadOptions(column_names=columns, block_size=2 * MAX_LINE_CHARACTERS),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char=quoted and '"',
                ignore_empty_lines=False,
                newlines_in_values=quoted,
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        ).columns
    except pa.ArrowInvalid:
        return None


def known_types(
    rows: Sequence[Sequence[str]], columns: Sequence[str], separator: str, options: ReadOptions
) -> Types:
    """By place, the columns whose first cells are beyond doubt: ISO times, and numbers with a point."""
    if options.decimal == "," or any("," in cell for row in rows for cell in row):
        return {}
    ids = names.matching(filter(None, (options.batch_column, options.tag_column)), columns)
    # Where commas part the cells, none is a decimal mark, and so the point in 1.234 must be.
    pointed = _POINTED if separator == "," else _SURELY_POINTED
    types = {}
    for at, (name, cells) in enumerate(zip(columns, zip(*rows, strict=False), strict=False)):
        if name in ids or any(names.is_a(kind, name) for kind in _IDS):
            continue
        if all(map(_PLAIN.fullmatch, cells)) and any(map(pointed.fullmatch, cells)):
            types[at] = pa.float64()
        elif names.is_a(names.CLOCK, name) and all(map(_ISO_TIME.fullmatch, cells)):
            types[at] = pa.timestamp("us")
    return types


def clean_blocks(
    path: Path, skipped: int, separator: str, width: int, known: Types, size: int
) -> Iterator[list[pa.ChunkedArray] | None]:
    """The rows below `skipped` lines, about `size` bytes at a time, and None where they cease to be clean."""
    with path.open("rb") as file:
        above = b"".join(file.readline(MAX_LINE_CHARACTERS) for _ in range(skipped))
    if b"\0" in above or not len(above.splitlines()) == above.count(b"\n") == skipped:
        yield None
        return
    # Arrow reads a piece while it parses the one before, into memory that it uses again.
    with pa.OSFile(os.fsencode(path)) as file:
        start, last = len(above), file.size()
        while start < last:
            length = last - start if last - start < size else _whole_lines(file, start, size)
            columns = parse(file.get_stream(start, length), separator, width, known=known) if length else None
            start += length
            # A first cell that is empty may be a blank line, or a row.
            if columns is None or columns[0].null_count or not all(map(_is_plain, columns)):
                yield None
                return
            yield columns


def _whole_lines(file: pa.OSFile, start: int, size: int) -> int:
    """How many of the `size` bytes from `start` are whole lines."""
    skipped = max(size - MAX_LINE_CHARACTERS, 0)
    found: int = file.read_at(size - skipped, start + skipped).rfind(b"\n")
    return skipped + found + 1 if found >= 0 else 0


def _is_plain(cells: pa.ChunkedArray) -> bool:
    """Whether a column is free of quotation marks, and is the same in every encoding."""
    written = (chunk.buffers()[2].to_pybytes() for chunk in cells.chunks if is_text(cells))
    return all(text.isascii() and b'"' not in text for text in written)
