"""Wrapping messages in the prompt under test."""

import re
from collections.abc import Sequence

from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json

_PLACEHOLDER = re.compile(r"\{\{\s*input\s*\}\}|\{input\}")


def wrap(messages: Sequence[Json], template: str | None, system: str | None) -> list[Json]:
    """The template takes the last user message. `system` goes first, joined to the case's own if it has one."""
    messages = [dict(message) for message in messages]
    if template is not None:
        around = _PLACEHOLDER.split(template)
        if len(around) == 1:
            raise InputError("the prompt template has no {input} or {{input}}, so every case would ask the same")
        asked = [message for message in messages if message["role"] == "user"] or messages
        asked[-1]["content"] = asked[-1]["content"].join(around)
    if system:
        if messages[0]["role"] == "system":  # many chat templates refuse a second one
            messages[0]["content"] = f"{system}\n\n{messages[0]['content']}"
        else:
            messages.insert(0, {"role": "system", "content": system})
    return messages
