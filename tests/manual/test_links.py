"""Every way into and through the manual leads somewhere."""

import re

import pytest

from rigs.manual import PAGES, ROOT, page_id, prose

DOCS = ROOT / "docs"


def links(page):
    """Each local link's file and anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path if path else page).resolve(), anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_id)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    assert {page.resolve() for page in DOCS.rglob("*.md") if page != index} <= dict(links(index)).keys()


def test_pages_that_settings_and_code_name_exist():
    named = {f"docs/{name}" for name in re.findall(r"[\w/-]+\.md", (DOCS / "plant.toml").read_text("utf-8"))}
    for file in [*(ROOT / "titerwatch").rglob("*.py"), *(ROOT / "deploy").glob("*.*")]:
        named.update(re.findall(r"\bdocs/[\w/-]+\.\w+", file.read_text("utf-8")))
    assert [name for name in named if not (ROOT / name).exists()] == []
