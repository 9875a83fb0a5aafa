"""What the models of users' files share."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dgem_matrix import limits

Tier = Literal["T0", "T1", "T2", "TC"]
TIERS: tuple[Tier, ...] = get_args(Tier)

# Names become parts of file names, joined by two underscores.
NAME_PATTERN = r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]
Runs = Annotated[int, Field(ge=1, le=limits.RUNS)]

_MAY_BE_EMPTY = ("description", "excluded", "thresholds", "reference")


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )


class Described(Strict):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """In YAML, a section whose lines are all commented out is null."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in _MAY_BE_EMPTY}
