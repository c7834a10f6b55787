"""The review page in a real browser."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from streamnb.engine.engine import Engine
from tests.http.page.using import sign_in
from tests.programs import chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """A first compile takes longer than a page is given to show its answer."""
    for multiclass in (False, True):
        with Engine(None, model={"memory": 1, "multiclass": multiclass}) as engine:
            engine.warm_up()


@pytest.fixture(scope="package")
def browser():
    path = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script error, an alert, or a request that leaves the site."""
    faults = []

    def open_page(url, path="/", token=None, **options):
        page = contexts.enter_context(browser.new_context(**{"locale": "en-US", **options})).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url + path)
        return sign_in(page, token) if token else page

    with ExitStack() as contexts:
        yield open_page
    assert faults == []
