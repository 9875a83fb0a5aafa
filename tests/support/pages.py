"""Opening the HTML pages, and text that tries to be more than text."""

import re

import pytest

HOSTILE = "</script><img src=x onerror=alert(1)><!-- *a* [b](//c) {{ 1 }} | \"' \x1b[31m\x00\u202e"
READABLE = HOSTILE.partition(" \x1b")[0]


@pytest.fixture
def visit(page, tmp_path):
    """Opens a file or a text. By the end, nothing may have been logged, alerted or fetched."""
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def call(source):
        if isinstance(source, str):
            (tmp_path / "page.html").write_text(source, "utf-8")
            source = tmp_path / "page.html"
        page.goto(source.resolve().as_uri())
        return page

    yield call
    assert faults == page.outside == []


def all_text(page):
    """Of the page with everything opened, which must hold no foreign element and no raw control character."""
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    page.locator("details.case:not(:has(.body))").first.wait_for(state="detached")
    assert page.locator("img, em, a:not([href^='#'])").count() == 0
    text = page.inner_text("main")
    assert not set(text) & set("\x1b\x00\u202e\ufffd")
    return text


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 390


def visible_text(html):
    """Without a browser: all but the scripts, the styles and the tags."""
    return re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", html)
