"""A refusal in the words of a deployment's form, where the library's are those of the command."""

import re
from collections.abc import Container

from dgem_matrix.engine.settings import RunSettings

_PHRASES = {
    "no target: give --target name=URL or a --config file, or set MATRIX_TARGETS": "`targets` is empty: name one",
    "need a --target": "need one of `targets`",
    "Start anew, with another --out-dir": "Start a new run",
    "or drop --": "or clear --",
    "--resume": "Retry",
    "--out-dir": "`output`",
}


def in_form_words(message: str, fields: Container[str]) -> str:
    def field(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name in fields:
            return f"`{name}`"
        return f"`{name}` in `flags`" if name in RunSettings.model_fields else flag[0]

    for phrase, words in _PHRASES.items():
        message = message.replace(phrase, words)
    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", field, message)
