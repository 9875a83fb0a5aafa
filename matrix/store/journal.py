"""The answers of an unfinished step, each on disk the moment it arrives."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from dgem_matrix import jsonio
from dgem_matrix.errors import StoreError

FOLDER = ".journal"


def kept_key(case_id: str) -> str:
    """Under it stand a case's rows from an earlier receipt of the step."""
    return f"\n{case_id}"


class Journal:
    """`stop_asking` is told when an answer could not be kept, since the requests that wait would be wasted too."""

    def __init__(self, run_directory: Path, name: str, stop_asking: Callable[[str], None] = lambda cause: None) -> None:
        self._stop_asking = stop_asking
        self._path = run_directory / FOLDER / f"{name}.jsonl"
        self.entries: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("a+b", buffering=0)  # unbuffered, so that kill -9 loses nothing
            self._file.seek(0)
            lines = self._file.readall().split(b"\n")
        except OSError as error:
            raise self._unwritable(error) from None
        for line in lines:
            with suppress(ValueError):  # a line that a kill or a full disk cut short
                key, value = json.loads(line)
                self.entries.setdefault(key, value)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, key: str, value: object) -> Any:
        """Returns the value as a later run would read it, so that both write the same receipt."""
        line = jsonio.encode([key, value])
        try:
            self._file.write(b"\n" + line)  # the newline comes first, to end a line that was cut short
        except OSError as error:
            self._stop_asking("its answers cannot be stored")
            raise self._unwritable(error) from None
        return self.entries.setdefault(key, json.loads(line)[1])

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _unwritable(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write {self._path}: {error.strerror}")
