from contextlib import ExitStack
from itertools import count

import pytest
from playwright.sync_api import expect

from rigs.browser import chromium, watched_context
from rigs.console import PASSWORD, console
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.batches import BatchRecord

expect.set_options(timeout=120_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def office(tmp_path_factory):
    """A console with users. Each test brings its own batches and alerts."""
    settings = 'timezone = "Europe/Berlin"\noutcome.threshold = 3.0'
    with console(tmp_path_factory.mktemp("office"), settings=settings) as running:
        for name in ("day shift", "Zoë"):
            running.users.add(name, "operator", PASSWORD)
        running.origin = str(running.client.base_url).rstrip("/")
        running.starts = count(20_000 * DAY_NS, 30 * DAY_NS)
        yield running


@pytest.fixture
def add_batch(office):
    """Adds a batch with no inline data. It took 12 days; or with `end=None` it runs while the test does."""

    def add(name, **fields):
        start = next(office.starts)
        given = {"end": start + 12 * DAY_NS, "tags": (), "origin": "import", "product": name} | fields
        return office.records.batches.add(BatchRecord(name, "R1", start, **given), Actor("test"))

    yield add
    if running := office.records.batches.running("R1"):
        office.records.batches.change(running.id, Actor("test"), end=running.start + 12 * DAY_NS)


@pytest.fixture
def visit(browser, office):
    """Opens an address in a browser of its own, logged in as `user`."""
    problems = []
    with ExitStack() as stack:

        def opened(address, user="day shift"):
            context = stack.enter_context(watched_context(browser, office.origin, problems))
            if user:
                assert context.request.post("/api/login", data={"name": user, "password": PASSWORD}).ok
            page = context.new_page()
            page.goto(address)
            return page

        yield opened
    # Chromium logs each refusal, and these tests ask for many.
    assert [text for text in problems if not text.startswith("Failed to load resource")] == []
