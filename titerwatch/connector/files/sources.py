"""The tables in a file, a folder, a workbook or DataFrames. Files and sheets that give none are listed."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

import pandas as pd

from titerwatch.connector.files.folders import BINARY, OFFLINE, BatchFile, batch_files, families
from titerwatch.connector.files.formats.columnar import open_frame, open_parquet
from titerwatch.connector.files.formats.delimited import open_delimited
from titerwatch.connector.files.formats.sections import find_sections
from titerwatch.connector.files.formats.table import NotATable, Table
from titerwatch.connector.files.formats.text_file import FileSection, head_lines
from titerwatch.connector.files.formats.workbook import is_workbook, open_sheet, sheet_names, sheet_place
from titerwatch.connector.files.limits import MAX_FILE_BYTES
from titerwatch.connector.files.names import batch_name, mentions
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.unread import Unread
from titerwatch.errors import InputError

Source: TypeAlias = Path | str | pd.DataFrame | Mapping[str, pd.DataFrame]
T = TypeVar("T")


@dataclass(frozen=True)
class Found(Generic[T]):
    """A table, and what was understood of it. `name` is its batch's, unless a column says otherwise.

    `family` is the name of the batch that this table and others make, if they prove to be its parts.
    """

    table: Table
    layout: T
    name: str
    one_of_many: bool
    family: str = ""

    def batch(self, written: str, count: int) -> str:
        """The name of the batch that is `written` in a column of `count` different ids.

        In a folder the file names the batch, even if an export repeats some id of its own in each row.
        """
        by_file = self.one_of_many and count == 1 and not self.table.options.batch_column
        return self.name if not written or (by_file and not mentions(self.name, written)) else written


def find_tables(
    source: Source, options: ReadOptions, understand: Callable[[Table], T], *, offline: bool = False
) -> Iterator[Found[T]]:
    """Each table in turn. `understand` raises NotATable for one that lacks the columns it needs."""
    for found in _in_source(source, options, understand, offline):
        table = found.table
        options.read(table.where)
        options.saw(table.names)
        for line, cells in enumerate(table.titles, table.first_line):
            if any(cells):
                text = " ".join(filter(None, cells))
                options.leave(Unread(table.where, "it stands above the column names", line=line, text=text))
        yield found


def _in_source(
    source: Source, options: ReadOptions, understand: Callable[[Table], T], offline: bool
) -> Iterator[Found[T]]:
    if isinstance(source, Mapping):
        if not source:
            raise InputError("No tables were given.")
        for name, frame in source.items():
            table = open_frame(frame, f"The table of batch {name}", options)
            yield Found(table, understand(table), batch_name(str(name)), True)
    elif not isinstance(source, str | os.PathLike):
        table = open_frame(source, "The table", options)
        yield Found(table, understand(table), "batch", False)
    elif (path := Path(source)).is_dir():
        yield from _in_folder(path, options, understand, offline)
    else:
        yield from _in_file(BatchFile(path, path.stem), False, options, understand, offline)


def _in_folder(
    folder: Path, options: ReadOptions, understand: Callable[[Table], T], offline: bool
) -> Iterator[Found[T]]:
    """A file without the needed columns is listed, unless it is named like the batches' own."""
    ways, left = batch_files(folder, offline)
    problems: dict[BatchFile, NotATable] = {}
    patterns: set[str] = set()
    for files in ways:
        if patterns:
            left |= {file.path: "the batches are in other files of the folder" for file in files}
            continue
        for file in files:
            try:
                yield from _in_file(file, True, options, understand, offline)
                patterns.add(file.pattern)
            except NotATable as problem:
                problems[file] = problem
        for file in files:
            if file in problems and file.pattern in patterns:
                raise problems[file]
    if not patterns:
        raise next(iter(problems.values()))
    left |= {file.path: _reason(problem, str(file.path)) for file, problem in problems.items()}
    for path, reason in left.items():
        options.leave(Unread(str(path), reason))


def _reason(problem: NotATable, where: str) -> str:
    text = str(problem).rstrip(".")
    return f"it{text.removeprefix(where)}" if text.startswith(f"{where} ") else text


def _in_file(
    file: BatchFile, in_folder: bool, options: ReadOptions, understand: Callable[[Table], T], offline: bool
) -> Iterator[Found[T]]:
    path = file.path
    try:
        with path.open("rb") as opened:
            mark = opened.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES / 1e9:.0f} GB. Save a file for each batch.")
    if is_workbook(path):
        usable = _in_workbook(path, options, understand, offline)
    elif mark == b"PAR1":
        usable = {file.name: (table := open_parquet(path, options), understand(table))}
    else:
        usable = _in_text(file, options, understand)
    options.read(str(path))
    several = len(usable) > 1
    for name, family in zip(list(usable), families(list(usable), file.name), strict=True):
        # The rows are held no longer than their table is in use.
        table, layout = usable.pop(name)
        name, family = (name, family) if several else (file.name, file.family)
        yield Found(table, layout, batch_name(name), in_folder or several, batch_name(family))


def _in_workbook(
    path: Path, options: ReadOptions, understand: Callable[[Table], T], offline: bool
) -> dict[str, tuple[Table, T]]:
    sheets = sheet_names(path, options)
    wanted = [sheet for sheet in sheets if bool(OFFLINE.search(sheet)) == offline] or sheets
    hidden = (
        [] if options.sheet else [name for name in sheet_names(path, options, True) if name not in sheets]
    )
    left = dict.fromkeys(hidden, "it is hidden")
    kind = "offline" if offline else "inline"
    left |= {sheet: f"by its name it is not {kind} data" for sheet in sheets if sheet not in wanted}
    usable, problems = {}, []
    for sheet in wanted:
        try:
            usable[sheet] = (table := open_sheet(path, sheet, options), understand(table))
        except NotATable as problem:
            problems.append(problem)
            left[sheet] = _reason(problem, sheet_place(path, sheet))
    if not usable:
        raise problems[0] if problems else NotATable(f"{path} has no visible sheet.")
    for sheet, reason in left.items():
        options.leave(Unread(sheet_place(path, sheet), reason))
    return usable


def _in_text(
    file: BatchFile, options: ReadOptions, understand: Callable[[Table], T]
) -> dict[str, tuple[Table, T]]:
    """Some systems give delimited text a workbook's ending, so that is tried whatever the name."""
    path = file.path
    try:
        head = head_lines(path, options)
        groups = find_sections(path, options, head)
        table = None if groups else open_delimited(path, options, head)
    except NotATable:
        if path.suffix.lower() in BINARY and path.stat().st_size:
            raise InputError(f"{path} is damaged, or is no {path.suffix} file. Export it again.") from None
        raise
    if table:
        return {file.name: (table, understand(table))}
    usable: dict[str, tuple[Table, T]] = {}
    left: dict[FileSection, str] = {}
    problems = []
    for sections in groups:
        if usable:
            left |= dict.fromkeys(sections, "the data are in other sections")
            continue
        for section in sections:
            try:
                table = open_delimited(path, options, head_lines(path, options, section), section)
                usable[f"{file.name}-{section.number or section.title}"] = (table, understand(table))
            except NotATable as problem:
                problems.append(problem)
                left[section] = _reason(problem, section.place(path))
    if not usable:
        raise problems[0]
    for section, reason in left.items():
        options.leave(Unread(section.place(path), reason))
    return usable
