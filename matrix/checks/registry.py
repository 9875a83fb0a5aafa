"""The checks by their keys in a case file."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from dgem_matrix.checks.assertions import Assertions
from dgem_matrix.checks.base import Check
from dgem_matrix.checks.label import Label
from dgem_matrix.checks.number import LastNumber
from dgem_matrix.checks.structure import JsonEquals, JsonFields, JsonSchema
from dgem_matrix.checks.text import AnyOf, EachOf, Regex
from dgem_matrix.checks.tools import ToolCalls
from dgem_matrix.jsonio import Json, fingerprint

if TYPE_CHECKING:
    from dgem_matrix.cases.model import Case

GRADER_VERSION = 3  # raise it whenever an output could get another grade

# Stored digests follow this order, so a new key goes last.
CHECKS: dict[str, type[Check]] = {
    "must_include": EachOf,
    "must_not_include": EachOf,
    "equals": AnyOf,
    "not_equals": AnyOf,
    "starts_with": AnyOf,
    "ideal": AnyOf,  # as in OpenAI evals
    "target": AnyOf,  # as in Inspect
    "regex": Regex,
    "not_regex": Regex,
    "json_fields": JsonFields,
    "json_schema": JsonSchema,
    "json_equals": JsonEquals,
    "number": LastNumber,
    "tool_calls": ToolCalls,
    "label": Label,
    "assert": Assertions,  # as in promptfoo
}


def check_keys(checks: Iterable[Check]) -> Json:
    return {key: value for check in checks for key, value in check.spelled().items()}


@lru_cache(maxsize=16)
def _of_labels(labels: tuple[str, ...]) -> str:
    return fingerprint(labels)


def grader_fingerprint(case: Case) -> str:
    labels = _of_labels(case.labels) if case.labels else None
    where_set = filter(None, (labels, case.notes))
    return fingerprint((GRADER_VERSION, check_keys(case.checks), *where_set))
