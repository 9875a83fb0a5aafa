"""A page in the Chromium that is on PATH. Import `page` into a test module to use it."""

import shutil
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def page():
    """No host but 127.0.0.1 resolves, and requests for others are listed in `page.outside`.

    Playwright keeps an event loop running in this thread, so a test that uses `page` cannot call `asyncio.run`:
    run flows in an earlier fixture or in another process.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    def note(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            tab.outside.append(request.url)

    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[no_names, "--no-proxy-server"])
        tab = browser.new_page(viewport={"width": 1400, "height": 1000})
        tab.outside = []
        tab.on("request", note)  # a route would hold every request while the test is outside Playwright
        yield tab
        browser.close()
