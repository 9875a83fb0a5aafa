"""A template and its values as one HTML file, in which every value stays text."""

import base64
import hashlib
import re
import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from dgem_matrix.events import printable
from dgem_matrix.findings import Strong
from dgem_matrix.text import counted

_FOLDER = Path(__file__).parent
_SIGNS = {"PASS": "✓", "INFO": "·", "REVIEW": "!", "FAIL": "✗"}
_CODE = re.compile(r"`([^`]+)`")
_RIGHT_TO_LEFT = re.compile(r"([\u0590-\u08ff]+(?:[ _-]+[\u0590-\u08ff]+)*)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _visible(value: object) -> object:
    """Markup is what a macro or a renderer has already escaped."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _as_written(text: str) -> Markup:
    """As page.js shows a text: its lines and joiners stay, and control characters are spelled out."""
    return escape(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text))


def _tagged(text: str, pattern: re.Pattern[str], tag: str, rest: Callable[[str], Markup] = escape) -> Markup:
    element, parts = Markup(f"<{tag}>%s</{tag}>"), pattern.split(text)
    return Markup().join(element % part if place % 2 else rest(part) for place, part in enumerate(parts))


def _message(text: str) -> Markup:
    """`code` is in backticks. Arabic and Hebrew words are set apart, or they would pull the figures after them."""
    return _tagged(printable(text), _CODE, "code", lambda part: _tagged(part, _RIGHT_TO_LEFT, "bdi"))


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
    environment.filters.update(thousands="{:,}".format, counted=counted, as_written=_as_written, message=_message)
    environment.filters["quoted"] = shlex.quote
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.j2").render(values)
