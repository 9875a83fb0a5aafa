"""Where the files of public datasets are, and whether they are the pinned ones."""

import gzip
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from dgem_matrix import jsonio
from dgem_matrix.definition.loader import DATA
from dgem_matrix.errors import InputError

Item = TypeVar("Item")


@cache
def lock() -> jsonio.Json:
    datasets: jsonio.Json = json.loads((DATA / "datasets.lock.json").read_bytes())["datasets"]
    return datasets


@dataclass
class Sources:
    data_dir: Path | None = None
    dgem_repo: Path | None = None
    used: dict[str, jsonio.Json] = field(default_factory=dict)  # for the manifest

    def file(self, dataset: str, path: str) -> Path:
        folder = self.data_dir or os.environ.get("DGEM_MATRIX_DATA")
        file = Path(folder or "") / dataset / path
        if not folder or not file.is_file():
            raise InputError(f"{dataset}/{path} is missing: put it in a folder and name that with --data-dir")
        digest = jsonio.sha256(file.read_bytes())
        pinned = digest == lock()[dataset]["files"][path].get("sha256")
        self.used[f"{dataset}/{path}"] = {"sha256": digest, "pinned": pinned}
        return file

    def rows(self, dataset: str, path: str, read: Callable[[Any], Item]) -> Iterator[Item]:
        """`read` applied to each line of a JSON Lines file, gzipped or not."""
        file = self.file(dataset, path)
        number = 0
        try:
            with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, 1):  # noqa: B007
                    if line.strip():
                        yield read(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError) as error:
            raise InputError(f"{file}:{number}: not a row of {dataset}: {error!r}") from None
