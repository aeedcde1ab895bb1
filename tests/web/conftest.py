"""A real browser, in which any console error or request to another address fails the test."""

import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
JUPYTERS_OWN = "/static/notebook/notebook_core"
"""The notebook application throws from here as it loads its settings, before any widget exists."""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens an address in a fresh window. Further arguments describe the device."""
    faults = []
    with ExitStack() as windows:

        def open_page(url, **device):
            options = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce", **device}
            page = windows.enter_context(browser.new_context(**options)).new_page()
            own = (f"http://{urlsplit(url).netloc}/", "blob:", "data:")
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", lambda error: JUPYTERS_OWN in error.stack or faults.append(str(error)))
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(url)
            return page

        yield open_page
    assert faults == []
