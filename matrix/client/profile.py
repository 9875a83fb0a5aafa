"""A competitor's profile: dgem's record of another model and how it is served."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from dgem_matrix import inputs, limits


class Serving(BaseModel):
    model_field: str | None = None
    max_choice_options: int | None = Field(None, ge=2)
    concurrency_safe: bool | None = None


class Profile(BaseModel):
    format: Literal["dgem.competitor/v1"] = Field(alias="schema")
    serving: Serving = Serving()


def read_profile(name: str, checkout: Path) -> Profile:
    """`name` is one of the checkout's profiles, or the path of a JSON file."""
    path = Path(name) if name.endswith(".json") else checkout / "benchmarks" / "competitors" / f"{name}.json"
    return inputs.read_document(path, Profile, limits.MATRIX_FILE_BYTES)
