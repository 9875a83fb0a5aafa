"""A pinned reference: each case's results in good runs, for later runs to be paired with."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from dgem_matrix import inputs
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Source

FILE = "reference.used.json"  # a run's own copy
PINNED = "the reference"  # its name as a baseline; no other target's name has a space


class PinnedSuite(BaseModel):
    case_digest: str
    client: str | None = None
    runs: list[list[Json]] = Field(min_length=1)  # answer rows, with only their likeliest labels' probabilities


class Reference(BaseModel):
    """Version 1 has no `request` and no `output` in its rows, and none of the keys that have a default."""

    format: Literal["dgem.matrix.reference/v2", "dgem.matrix.reference/v1"] = Field(
        "dgem.matrix.reference/v2", alias="schema"
    )
    created: str
    sources: list[Json]  # the runs that it was made from
    source: Source | None = None
    suites: dict[str, PinnedSuite]

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True).encode()


def check_replaceable(out: Location) -> None:
    """A reference may replace an older one, and no other file."""
    try:
        if out.exists():
            Reference.model_validate_json(out.read())
    except StoreError as error:
        raise InputError(f"--out: {error}") from None
    except ValidationError:
        raise InputError(f"--out would replace {out}, which is not a reference; give another name") from None


def read_reference(location: str) -> Reference:
    try:
        return Reference.model_validate_json(Location(location).read())
    except StoreError as error:
        raise InputError(f"--reference: {error}") from None
    except ValidationError as error:
        cause = inputs.explain(error, Reference)[1]
        raise InputError(f"{location}: not a file that `dgem-matrix reference` wrote: {cause}") from None
