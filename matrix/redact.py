"""The one redactor. Whatever a server or a user says passes through it before it is cut short, stored or shown."""

import re
from typing import Any
from urllib.parse import quote, unquote, urlsplit

TOKEN = "<TOKEN>"
PLACEHOLDER = re.compile(r"<(TOKEN|URL|(vertex|cloudrun|self-hosted):[\w.-]+)>")

_PIECE = 10  # a server that cuts its message short echoes only part of a secret; this much of one is hidden
_WORD = re.compile(rf"[\w.~+/=-]{{{_PIECE},}}", re.ASCII)
_ROUTE_WORD = re.compile(r"v\d+(alpha|beta)?\d*|api|openai|chat|completions|invoke|models?|deployments", re.IGNORECASE)


def _looks_random(segment: str) -> bool:
    """Unlike a model's name, such as `gpt-4o` or `llama3`, which answers and reports may well hold."""
    changes = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])", segment))
    return changes >= 3 or (len(segment) >= 16 and segment.isalnum())


def _pattern_of(form: str) -> str:
    """A short secret, such as the host `gpu`, counts only as a whole word."""
    before = "" if len(form) >= 8 or not form[0].isalnum() else r"(?:(?<!\w)|(?<=%2f))"
    return before + re.escape(form) + ("" if len(form) >= 8 else r"(?!\w)")


class Redactor:
    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None
        self._pieces: set[str] = set()

    def add_token(self, token: str) -> None:
        if token.lower() not in self._placeholders:
            self._add(token, TOKEN)
            self._pieces.update(token[at : at + _PIECE] for at in range(len(token) - _PIECE + 1))

    def add_phrase(self, phrase: str) -> None:
        """Hidden only as a whole, since its parts may be common words."""
        self._add(phrase, TOKEN)

    def add_address(self, url: str, placeholder: str) -> None:
        """Any part of a path may be a secret, and servers echo the path without the host."""
        parts = urlsplit(url)
        for form in (url, parts.netloc + parts.path, parts.netloc, parts.hostname or ""):
            self._add(form, placeholder)
        if parts.path.count("/") > 2:  # a Vertex path names the project and the endpoint
            self._add(parts.path.removeprefix("/v1/").removesuffix("/invoke"), placeholder)
        for segment in {*parts.path.split("/"), *unquote(parts.path).split("/")}:
            if _looks_random(segment):
                self.add_token(segment)
            elif segment and not _ROUTE_WORD.fullmatch(segment):
                self._add(f"/{segment}", f"/{TOKEN}")

    def _add(self, secret: str, placeholder: str) -> None:
        if not secret or secret.lower() in self._placeholders:
            return
        for form in (secret, quote(secret, safe=""), secret.replace("/", r"\/")):
            self._placeholders.setdefault(form.lower(), placeholder)
        self._placeholders[placeholder.lower()] = placeholder  # so that redacting twice changes nothing
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_pattern_of, longest_first)), re.IGNORECASE | re.ASCII)

    def _without_pieces(self, word: re.Match[str]) -> str:
        text = word[0]
        found = [at for at in range(len(text) - _PIECE + 1) if text[at : at + _PIECE] in self._pieces]
        return f"{text[: found[0]]}{TOKEN}{text[found[-1] + _PIECE :]}" if found else text

    def text(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # JSON can carry a lone surrogate, which no file could hold
        if self._pattern is None:
            return text
        text = self._pattern.sub(lambda match: self._placeholders.get(match[0].lower(), TOKEN), text)
        return _WORD.sub(self._without_pieces, text) if self._pieces else text

    def value(self, value: Any) -> Any:
        """Every string in a JSON value, keys included."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return value
