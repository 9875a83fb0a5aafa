"""Prompt wording, which is data beside the matrix files."""

import json
from functools import cache
from pathlib import Path

from dgem_matrix.jsonio import Json

DATA = Path(__file__).parents[1] / "data"


@cache
def wording(name: str) -> Json:
    words: Json = json.loads((DATA / "wording" / f"{name}.json").read_bytes())
    return words


def spaced(label: str) -> str:
    return label.replace("_", " ")
