"""Text files that hold several tables, each below a title such as [TrackData1], as DASware writes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from titerwatch.connector.files.formats.text_file import FileSection, open_text
from titerwatch.connector.files.options import ReadOptions

_TITLE = re.compile(r'\ufeff?"?\[([^\[\]"]{1,100})\]"?[;,\s]*')


def find_sections(path: Path, options: ReadOptions, head: Sequence[str]) -> list[list[FileSection]]:
    """Groups of sections of one kind, the likeliest to hold the data first. Empty for a plain table.

    Sections are of one kind if their titles, or else their column names, differ in numbers alone.
    """
    written = [line for line in head if line.strip()]
    titles = [bool(_TITLE.fullmatch(line)) for line in written]
    if not any(titles[:1]) and sum(titles) < 2:
        return []
    groups: dict[tuple[bool, str], list[FileSection]] = defaultdict(list)
    sizes = Counter[tuple[bool, str]]()
    for section, first_row in _sections(path, options):
        numbered = bool(section.number)
        kind = numbered, re.sub(r"\d+", "", section.title if numbered else first_row)
        groups[kind].append(section)
        sizes[kind] += section.characters or 0
    return [groups[kind] for kind in sorted(groups, key=lambda kind: (kind[0], sizes[kind]), reverse=True)]


def _sections(path: Path, options: ReadOptions) -> list[tuple[FileSection, str]]:
    """Each section that is not empty, with its first row."""
    found = []
    with open_text(path, options) as file:
        section, first_row, characters, number = FileSection("first lines"), "", 0, 0
        while line := file.line():
            number += 1
            if title := _TITLE.fullmatch(line):
                found.append((replace(section, characters=characters, is_last=False), first_row))
                section, first_row, characters = FileSection(title[1], file.place(), number + 1), "", 0
            else:
                first_row, characters = first_row or line.strip(";, \t\n"), characters + len(line)
    return [each for each in [*found, (replace(section, characters=characters), first_row)] if each[1]]
