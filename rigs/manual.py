"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from titerwatch.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMISSIONING = ROOT / "docs" / "how-to" / "commissioning.md"
TUTORIAL = ROOT / "docs" / "tutorial.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PASSWORD = "correct horse battery"


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [each for each in BLOCK.findall(page.read_text(encoding="utf-8")) if each[0] in languages]


def lines(block):
    return block.replace("\\\n", " ").splitlines()


def commands(block):
    """The arguments of each line of an `sh` block."""
    found = [words for line in lines(block) if (words := shlex.split(line, comments=True))]
    assert all(words[0] == "titerwatch" for words in found), f"This belongs in a text block:\n{block}"
    return [words[1:] for words in found]


def invoke(*arguments):
    done = CliRunner().invoke(app, arguments, input=f"{PASSWORD}\n", catch_exceptions=False)
    assert done.exit_code == 0, f"{shlex.join(arguments)}\n{done.output}"
    return done.stdout
