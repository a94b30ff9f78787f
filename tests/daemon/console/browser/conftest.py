import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def visit():
    """Opens a console in Chromium. The test fails on any error that the page logs or throws."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH"
    expect.set_options(timeout=20_000)
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_page(daemon, path="", size=(1280, 800), **options):
            page = browser.new_page(viewport={"width": size[0], "height": size[1]}, locale="en-GB", **options)
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.errors = errors
            page.goto(f"http://{daemon.bind}/#/{path}")
            return page

        yield open_page
        browser.close()
    assert errors == []
