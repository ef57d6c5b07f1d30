import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.cast import make_user

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("there is no Chromium on PATH, so the browser tests did not run")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def sign_in(chromium, server):
    """Opens a page as a new user. Any error in its console fails the test."""
    contexts, errors = [], []

    def on_console(message):
        if message.type == "error" and "status of 40" not in message.text:
            errors.append(message.text)

    def sign_in(name, role=None, operator=False, **options):
        make_user(name, role, operator=operator)
        contexts.append(chromium.new_context(base_url=server, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("console", on_console)
        page.on("pageerror", errors.append)
        page.goto("/")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill("correct horse")
        page.get_by_role("button", name="Sign in").click()
        page.get_by_text(name, exact=True).wait_for()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert errors == []


def serious_findings(page):
    violations = Axe().run(page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    return [(each["id"], each["nodes"][0]["html"]) for each in serious]
