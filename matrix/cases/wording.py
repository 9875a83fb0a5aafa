"""Prompt wording, which is data beside the matrix files."""

import json
from functools import cache

from dgem_matrix.definition.loader import DATA
from dgem_matrix.jsonio import Json


@cache
def wording(name: str) -> Json:
    words: Json = json.loads((DATA / "wording" / f"{name}.json").read_bytes())
    return words


def spaced(label: str) -> str:
    return label.replace("_", " ")
