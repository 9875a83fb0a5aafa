"""The checks by their keys in a case file."""

from collections.abc import Iterable

from dgem_matrix.checks.base import Check
from dgem_matrix.checks.structure import JsonFields, JsonSchema
from dgem_matrix.checks.text import AnyOf, EachOf, Regex
from dgem_matrix.jsonio import Json, fingerprint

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
}


def check_keys(checks: Iterable[Check]) -> Json:
    return {key: value for check in checks for key, value in check.spelled().items()}


def grader_fingerprint(checks: Iterable[Check]) -> str:
    return fingerprint((GRADER_VERSION, check_keys(checks)))
