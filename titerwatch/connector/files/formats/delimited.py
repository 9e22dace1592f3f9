"""Delimited text. Arrow parses it a block at a time; a block with ragged rows goes to the csv module."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from titerwatch.connector.files.cells.text import Cells
from titerwatch.connector.files.cells.times import kind_of_text
from titerwatch.connector.files.formats.clean_text import clean_blocks, known_types, parse
from titerwatch.connector.files.formats.header import find_header
from titerwatch.connector.files.formats.last_line import without_cut_cell
from titerwatch.connector.files.formats.table import Kind, NotATable, Table, numbered
from titerwatch.connector.files.formats.text_file import WHOLE_FILE, FileSection, open_text
from titerwatch.connector.files.options import ReadOptions
from titerwatch.errors import InputError

BLOCK_CHARACTERS = 16_000_000


def open_delimited(
    path: Path, options: ReadOptions, lines: list[str], section: FileSection = WHOLE_FILE
) -> Table:
    """`lines` are the section's `head_lines`."""
    where = section.place(path)
    if lines and "\0" in lines[0] and not section.title:
        raise NotATable(f"{path} is not delimited text. Save it as CSV in UTF-8, or give its --encoding.")
    separator = _separator(lines, path)
    rows, ends = _rows(lines, separator, path)
    header = find_header(rows, where)
    skipped = ends[header.rows - 1]
    # Rows that all stop short of the header's width, or of a title's, still take the fast path.
    width = Counter(map(len, filter(None, rows[header.rows :]))).most_common(1)
    cells = width[0][0] if width else 1

    def blocks(skipped: int = skipped) -> Iterator[pa.Table]:
        with open_text(path, options, section) as file:
            for _ in range(skipped):
                file.line()
            line = section.first_line + skipped
            while text := file.block(BLOCK_CHARACTERS):
                columns = _parse(text, separator, cells)
                columns = columns or _parse_ragged(text, separator, len(header.names), path, line)
                if '"' in text and len(columns[0]) < text.count("\n"):
                    _check_quotes(columns, separator, path, line)
                columns += [pa.nulls(len(columns[0]), pa.string())] * (len(header.names) - len(columns))
                yield _without_blank_lines(numbered(columns, header.names, line), text)
                line += len(columns[0])

    def typed_blocks() -> Iterator[pa.Table]:
        known, above = known_types(rows[header.rows :][:20], header.names, separator, options), skipped
        if not known or section.title or separator == " " or cells != len(header.names):
            yield from blocks()
            return
        for columns in clean_blocks(path, skipped, separator, cells, known, BLOCK_CHARACTERS):
            yield from [numbered(columns, header.names, above + 1)] if columns else blocks(above)
            above += len(columns[0]) if columns else 0

    named = max((at + 1 for at, name in enumerate(header.names) if name not in header.unnamed), default=0)
    usual = max(named, width[0][0] if width else 0)
    for row, end in zip(rows[header.rows :], ends[header.rows :], strict=True):
        longest = named if separator == "," and len(rows[header.rows - 1]) == named else usual
        _check_length(row, longest, path, section.first_line - 1 + end)
    kind: Kind = "section" if section.title else "text"
    columns = header.names, header.units, header.unnamed
    table = Table(
        where, *columns, blocks, options, kind, separator, header.titles, section.first_line, typed_blocks
    )
    if not section.is_last:
        return table
    return replace(
        table,
        blocks=lambda: without_cut_cell(table, path, blocks()),
        typed_blocks=lambda: without_cut_cell(table, path, typed_blocks()),
    )


def _rows(lines: Sequence[str], separator: str, path: Path) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        found = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Check its quotation marks.") from None
    return [row for row, _ in found], [end for _, end in found]


def _separator(lines: list[str], path: Path) -> str:
    """The first that splits most lines. A comma comes last, because it may be the decimal mark."""
    last = [line for line in lines if line.strip()]
    last = last[len(last) // 2 :][-20:]
    for separator in "\t;|":
        if 2 * sum(separator in line for line in last) > len(last):
            widths = [len(row) for row in _rows(last, separator, path)[0]]
            commas = {len(row) for row in _rows(lines[:1] + last, ",", path)[0]}
            in_cells = separator not in lines[0] and len(commas) == 1 and commas != {1}
            if 2 * widths.count(1) < len(widths) and not in_cells:
                return separator
    spaced = not any("," in line for line in lines[:1] + last[:1]) and {
        len(line.split()) for line in last
    } != {1}
    return " " if spaced and path.suffix.lower() != ".csv" else ","


def _parse(text: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    if separator == " " or f'{separator} "' in text[:10_000]:
        return None
    return parse(pa.BufferReader(text.encode()), separator, width, quoted='"' in text)


def _parse_ragged(text: str, separator: str, width: int, path: Path, first_line: int) -> list[pa.Array]:
    rows, _ = _rows(io.StringIO(text).readlines(), separator, path)
    for line, row in enumerate(rows, first_line):
        _check_length(row, width, path, line)
        row += [""] * (width - len(row))
    return [pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)]


def _without_blank_lines(block: pa.Table, text: str) -> pa.Table:
    """They are parsed so that rows keep their line numbers. A line of bare separators is still a row."""
    if block[0].null_count and ("\n\n" in text or " \n" in text or text.startswith("\n")):
        written = [bool(line.strip(" ")) for line in text.removesuffix("\n").split("\n")]
        if len(written) == block.num_rows:
            return block.filter(written)
    return block


def _check_quotes(columns: Sequence[Cells], separator: str, path: Path, first_line: int) -> None:
    """A quotation mark that is never closed would swallow the rows below it."""
    cell, mark = f"[^\\n{separator}]*", re.escape(separator)
    whole_row = f"\\n({cell}{mark}){{{min(len(columns) - 1, 50)}}}.*\\n"
    for column in columns if len(columns) > 1 else ():
        if (row := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(f"{path}, line {first_line + row} has a quotation mark that is not closed.")


def _check_length(row: Sequence[str], width: int, path: Path, line: int) -> None:
    if len(row) > width and any(cell.strip() for cell in row[width:]):
        if len(row) > 2 and all(row) and not any(map(kind_of_text, row)):
            raise InputError(
                f"{path}, line {line} begins another, wider table. Save each as a file of its own."
            )
        raise InputError(
            f"{path}, line {line} has {len(row)} cells, but the table has {width} columns. "
            "Put cells that hold the separator in quotes, or name the extra column."
        )
