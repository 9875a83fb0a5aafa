"""A template and its values as one HTML file, in which every value stays text."""

import base64
import hashlib
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from dgem_matrix.events import printable
from dgem_matrix.findings import Strong

_FOLDER = Path(__file__).parent
_SIGNS = {"PASS": "✓", "INFO": "·", "REVIEW": "!", "FAIL": "✗"}


def _visible(value: object) -> object:
    """Markup is what a macro or a renderer has already escaped."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((_FOLDER / name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    environment.globals.update(style=Markup(style), script=Markup(script), policy=policy, signs=_SIGNS)
    environment.tests["strong"] = lambda value: isinstance(value, Strong)
    environment.filters["thousands"] = "{:,}".format
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.j2").render(values)
