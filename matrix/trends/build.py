"""Collect, render, write."""

from datetime import date

from dgem_matrix.store.location import Location
from dgem_matrix.trends.collect import collect
from dgem_matrix.trends.html import as_html
from dgem_matrix.trends.model import Trends
from dgem_matrix.trends.render import as_json, as_markdown

JSON = "trends.json"
MARKDOWN = "trends.md"
PAGE = "trends.html"


def refresh(source: Location, out: Location, tier: str | None = None, since: date | None = None) -> Trends:
    """Rebuild the three files in `out`. The caller tells the user of the result's `skipped`."""
    trends = collect(source, tier, since)
    (out / JSON).write(as_json(trends))
    (out / MARKDOWN).write(as_markdown(trends).encode())
    (out / PAGE).write(as_html(trends).encode())
    return trends
