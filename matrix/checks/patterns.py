"""A user's regular expressions, bounded in size and in time."""

import re
from functools import lru_cache
from typing import Any

import regex

from dgem_matrix import limits
from dgem_matrix.errors import GraderError

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


def _written_out(pattern: str) -> int:
    """Compiling copies a group once for each repeat that it needs, and has no time limit."""
    groups, last = [0], 1
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
        elif token[1]:
            groups[-1] += last * max(int(token[1]) - 1, 0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@lru_cache(maxsize=1024)
def compiled(pattern: str, ignore_case: bool) -> Any:
    if len(pattern) > limits.PATTERN_CHARS or _written_out(pattern) > limits.PATTERN_CHARS:
        raise ValueError(f"the regular expression, repeats written out, is over {limits.PATTERN_CHARS:,} characters")
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


def search(pattern: str, text: str, ignore_case: bool) -> bool:
    try:
        return compiled(pattern, ignore_case).search(text, timeout=limits.CHECK_SECONDS, concurrent=True) is not None
    except TimeoutError, MemoryError:
        raise GraderError(f"the regular expression {pattern!r} ran past {limits.CHECK_SECONDS:g} s") from None
