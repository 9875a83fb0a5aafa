"""What the models of users' files share."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from dgem_matrix import limits
from dgem_matrix.jsonio import Json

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


def _check_parameters(parameters: Json) -> Json:
    for name in ("messages", "model", "n"):
        if name in parameters:
            raise ValueError(f"{name!r} is no parameter to set: a trial is one whole answer of one model to one case")
    return parameters


ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def check_messages(messages: list[Json]) -> list[Json]:
    """All else in a message is the server's to judge."""
    for number, message in enumerate(messages, 1):
        if message.get("role") not in ROLES:
            raise ValueError(f"message {number} needs a `role`, one of {', '.join(ROLES)}")
        content = message.get("content")
        if not isinstance(content, str | list) and (content is not None or message["role"] != "assistant"):
            raise ValueError(f"message {number} needs a `content`: text, or a list of parts")
    return messages


Parameters = Annotated[Json, AfterValidator(_check_parameters)]
Messages = Annotated[list[Json], Field(min_length=1), AfterValidator(check_messages)]
Prompt = Annotated[
    Annotated[str, Tag("[text]")] | Annotated[Messages, Tag("[messages]")],
    Discriminator(lambda given: "[messages]" if isinstance(given, list) else "[text]"),
]
