"""Finding and reading a matrix."""

import json
import operator
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from dgem_matrix import inputs, limits
from dgem_matrix.cases.wording import DATA
from dgem_matrix.definition.base import Name
from dgem_matrix.definition.model import Matrix
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.registry import SUITE_KINDS
from dgem_matrix.store import legacy
from dgem_matrix.store.directory import MATRIX, RunDirectory

PUBLISHED = {path.stem: path for path in sorted((DATA / "matrices").glob("*.json"))}
DEFAULT = "v3"


def matrix_path(name: str) -> Path:
    """A published matrix by its name, or the user's file."""
    path = PUBLISHED.get(name) or Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"no matrix {name!r}: give a file, or one of {', '.join(PUBLISHED)}")
    return path


def load_matrix(name: str) -> Matrix:
    return inputs.read_document(matrix_path(name), Matrix, limits.MATRIX_FILE_BYTES, context=SUITE_KINDS)


def as_matrix(value: Json) -> Matrix:
    return Matrix.model_validate(value, context=SUITE_KINDS)


def matrix_of(directory: RunDirectory, override: str | None = None) -> Matrix:
    """A run's own. For one of dgem's harness, which keeps no copy, that of its version, or its default."""
    header = directory.manifest.header
    if header.matrix_sha256 and not override:
        return as_matrix(legacy.matrix_copy(json.loads(directory.read(MATRIX, header.matrix_sha256)), SUITE_KINDS))
    return load_matrix(override or (header.matrix_version if header.matrix_version in PUBLISHED else "v2"))


def matrix_schema() -> Json:
    literal: Any = Literal
    kinds = (create_model(kind, __base__=suite, kind=(literal[kind], ...)) for kind, suite in SUITE_KINDS.items())
    any_kind: Any = reduce(operator.or_, kinds)
    return create_model("Matrix", __base__=Matrix, suites=(dict[Name, any_kind], ...)).model_json_schema()
