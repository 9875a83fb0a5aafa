"""A competitor's profile: dgem's record of another model and how it is served."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from dgem_matrix import inputs, limits
from dgem_matrix.jsonio import Json, present


class Serving(BaseModel):
    model_field: str | None = None
    max_choice_options: int | None = Field(None, ge=2)
    concurrency_safe: bool | None = None


class Profile(BaseModel):
    format: Literal["dgem.competitor/v1"] = Field(alias="schema")
    serving: Serving = Serving()


def competitor_defaults(name: str, checkout: Path) -> tuple[Json, bool]:
    """Its options, and whether it takes one request at a time. `name` is a profile in the checkout, or a JSON file."""
    path = Path(name) if name.endswith(".json") else checkout / "benchmarks" / "competitors" / f"{name}.json"
    serving = inputs.read_document(path, Profile, limits.MATRIX_FILE_BYTES).serving
    return present(model=serving.model_field, max_options=serving.max_choice_options), serving.concurrency_safe is False
