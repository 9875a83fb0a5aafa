"""The one redactor. Whatever a server or a user says passes through it before it is cut short, stored or shown."""

import re
from typing import Any
from urllib.parse import quote, urlsplit

TOKEN = "<TOKEN>"


class Redactor:
    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None

    def add_token(self, token: str) -> None:
        self._add(token, TOKEN)

    def add_address(self, url: str, placeholder: str) -> None:
        parts = urlsplit(url)
        for form in (url, parts.netloc + parts.path, parts.netloc, parts.hostname or ""):
            self._add(form, placeholder)
        if parts.path.count("/") > 2:  # a Vertex path names the project and the endpoint
            self._add(parts.path.removeprefix("/v1/").removesuffix("/invoke"), placeholder)

    def _add(self, secret: str, placeholder: str) -> None:
        if not secret or secret.lower() in self._placeholders:
            return
        for form in (secret, quote(secret, safe=""), secret.replace("/", r"\/")):
            self._placeholders.setdefault(form.lower(), placeholder)
        self._placeholders[placeholder.lower()] = placeholder  # so that redacting twice changes nothing
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        # A short secret, such as the host `gpu`, counts only as a whole word.
        forms = (re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)" for form in longest_first)
        self._pattern = re.compile("|".join(forms), re.IGNORECASE | re.ASCII)

    def text(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # JSON can carry a lone surrogate, which no file could hold
        if self._pattern is None:
            return text
        return self._pattern.sub(lambda match: self._placeholders.get(match[0].lower(), TOKEN), text)

    def value(self, value: Any) -> Any:
        """Every string in a JSON value, keys included."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return value
