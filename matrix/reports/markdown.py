"""Building blocks of a Markdown page. Every value passes through `escape`, so it stays text."""

import re
from collections.abc import Iterable, Sequence

from dgem_matrix.findings import NULL, Strong

_MARKUP = re.compile(
    r"""[\\`*\[\]|~&$@\#]
      | <(?!\ )                       # a tag or an autolink; "a < b" is neither
      | (?<![^\W_])_ | _(?![^\W_])    # inside a word an underscore is plain
      | :(?=//) | (?<=www)\.          # addresses that a renderer would link
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Markup(str):
    """Text that is already Markdown."""


def escape(value: object) -> Markup:
    """One line, with control characters spelled out and markup disarmed. Not for the very start of a line."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, Strong):
        return bold(str(value))
    line = NULL if value is None else " ".join(str(value).split())
    visible = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in line)
    return Markup(_MARKUP.sub(r"\\\g<0>", visible))


def bold(value: object) -> Markup:
    return Markup(f"**{escape(value)}**")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    body = list(rows)
    lines = (header, ["---"] * len(header), *body) if body else ()
    return "\n".join(f"| {' | '.join(map(escape, cells))} |" for cells in lines)


def section(title: str, *blocks: str, note: str = "") -> str:
    """Empty if every block is."""
    return page(f"## {escape(title)}", note, *blocks) if any(blocks) else ""


def page(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
