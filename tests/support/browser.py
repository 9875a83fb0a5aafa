"""A page in the Chromium that is on PATH. Import `page` into a test module to use it."""

import shutil
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def page():
    """Requests that would leave this machine are stopped, and listed in `page.outside`.

    Playwright keeps an event loop running in this thread, so a test that uses `page` cannot call `asyncio.run`:
    run flows in an earlier fixture or in another process.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    def stop(route):
        tab.outside.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[no_names, "--no-proxy-server"])
        tab = browser.new_page(viewport={"width": 1400, "height": 1000})
        tab.outside = []
        tab.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), stop)
        yield tab
        browser.close()
