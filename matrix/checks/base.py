"""A check on a chat model's response, and the shapes that a case file may give its value."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response

if TYPE_CHECKING:
    from dgem_matrix.cases.model import Case


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be empty")
    return text


def one_or_more(schema: Any) -> BeforeValidator:
    return BeforeValidator(_listed, schema | list[schema])


Scalar = str | float | bool  # as a file may write it, for the JSON Schema
Filled = Annotated[str, AfterValidator(not_blank)]
Needle = Annotated[Filled, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value)]
Texts = Annotated[list[Needle], one_or_more(Scalar)]


class CheckResult(NamedTuple):
    check: str  # as a reader would name it: `must_include "14 days"`
    passed: bool
    detail: str = ""  # why it failed


def result_of(check: str, fault: str) -> CheckResult:
    return CheckResult(check, not fault, fault.encode(errors="backslashreplace").decode())


@dataclass(frozen=True, slots=True)
class Check:
    """`registry.CHECKS` maps each key of a case file to a subclass, which needs `shape` and `grade`."""

    shape: ClassVar[Any] = Texts  # validates `value`

    key: str
    value: Any
    strict_json: bool = False
    tolerance: float = 0.0

    def grade(self, case: Case, response: Response) -> Iterable[CheckResult]:
        """Raises GraderError if the check cannot be run."""
        raise NotImplementedError

    def spelled(self) -> Json:
        """As a file has it. This is also its fingerprint, so stored digests depend on it."""
        return {self.key: self.value}
