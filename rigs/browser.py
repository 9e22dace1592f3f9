"""The system's Chromium, for the console's tests and benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def chromium(program="chromium-headless-shell"):
    """The shell has the browser's engine without its window, which costs a second of CPU for each context."""
    path = shutil.which(program)
    assert path, f"{program} is not installed; `make programs` does that."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def watched_context(browser, origin, problems, **options):
    """Each script error, console error, pop-up and request to another origin is added to `problems`."""
    context = browser.new_context(base_url=origin, **options)
    context.set_default_timeout(120_000)
    context.on("weberror", lambda error: problems.append(str(error.error)))
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    own = (f"{origin}/", "blob:", "data:")
    context.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    return context


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def submit(page, verb, **fields):
    """Fills the dialog in, with a name if it asks for one, and sends it."""
    dialog = page.get_by_role("dialog")
    dialog.wait_for()
    signed = {"who": "night shift"} if dialog.locator("[name=who]").count() else {}
    for name, text in (signed | fields).items():
        dialog.locator(f"[name={name}]").fill(text)
    press(dialog, verb)


def confirm(page, verb, **fields):
    dialog = page.get_by_role("dialog")
    submit(page, verb, **fields)
    expect(dialog).to_have_count(0)


def log_in_as(page, name, password):
    dialog = page.get_by_role("dialog", name="Log in")
    expect(dialog.get_by_label("Name")).to_be_focused()
    for text, key in ((name, "Tab"), (password, "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    expect(dialog).to_have_count(0)
