"""Collect, render, write."""

import os
from datetime import date
from urllib.parse import quote

from dgem_matrix.store.location import Location
from dgem_matrix.trends.collect import collect
from dgem_matrix.trends.html import as_html
from dgem_matrix.trends.model import Trends
from dgem_matrix.trends.render import as_json, as_markdown

JSON = "trends.json"
MARKDOWN = "trends.md"
PAGE = "trends.html"


def _way_to(source: Location, out: Location) -> str | None:
    """From the page to the runs. Cloud Storage shows a page at an address of its own, where no relative link works."""
    if source.is_bucket or out.is_bucket:
        return source.browser_url
    return quote(os.path.relpath(str(source), str(out)))


def refresh(source: Location, out: Location, tier: str | None = None, since: date | None = None) -> Trends:
    """Rebuild the three files in `out`. The caller tells the user of the result's `skipped`."""
    trends = collect(source, tier, since)
    (out / JSON).write(as_json(trends))
    (out / MARKDOWN).write(as_markdown(trends).encode())
    (out / PAGE).write(as_html(trends, _way_to(source, out)).encode())
    return trends
