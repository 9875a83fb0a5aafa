"""When two texts count as the same."""

import unicodedata


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Canonical caseless form (Unicode 3.13), with each run of white space as one space."""
    return " ".join(composed(unicodedata.normalize("NFD", text).casefold()).split())
