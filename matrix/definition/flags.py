"""Settings that come as flags, keyword arguments or flow parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from dgem_matrix import inputs
from dgem_matrix.definition.model import Strict
from dgem_matrix.errors import InputError


class Flags(Strict):
    @classmethod
    def among(cls, arguments: Mapping[str, object]) -> dict[str, object]:
        return {name: value for name, value in arguments.items() if name in cls.model_fields and value is not None}

    @classmethod
    def from_flags(cls, flags: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate({name: str(it) if isinstance(it, Path) else it for name, it in flags.items()})
        except ValidationError as error:
            keys, cause = inputs.explain(error, cls)
            if (flag := str(keys[0])) in cls.model_fields:
                cause = f"--{flag.replace('_', '-')}{cause.removeprefix(flag)}"
            raise InputError(cause) from None
