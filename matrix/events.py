"""Events, as the log lines that dgem's alerts read."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from dgem_matrix.jsonio import Json

Listener = Callable[[str, Json], None]


def printable(text: str) -> str:
    """Control characters would reach a terminal as commands."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def json_line(event: str, fields: Json) -> None:
    print(json.dumps({"matrix_event": event, **fields}), flush=True)


def plain_line(event: str, fields: Json) -> None:
    pairs = " ".join(f"{key}={value}" for key, value in {"event": event, **fields}.items())
    print(f"  {printable(pairs)}", file=sys.stderr, flush=True)


@dataclass
class Events:
    run_id: str
    listeners: list[Listener] = field(default_factory=list)

    def emit(self, name: str, **fields: object) -> None:
        for listener in self.listeners:
            listener(f"dgem.matrix.{name}", {"run_id": self.run_id, **fields})
