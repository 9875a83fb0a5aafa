"""JSON Schema that fetches nothing and cannot hang."""

import json
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from dgem_matrix import inputs, limits
from dgem_matrix.checks import patterns
from dgem_matrix.errors import GraderError

_DEADLINE: ContextVar[float] = ContextVar("deadline")
_FOREIGN_KEYWORDS = {"$schema", "$id", "$defs", "$anchor", "$comment", "definitions", "then", "else", "nullable"}


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not patterns.search(pattern, instance, ignore_case=False):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _in_time(keyword: Any) -> Any:
    def run(*arguments: Any) -> Any:
        if time.thread_time() > _DEADLINE.get():
            raise GraderError(f"the JSON Schema ran past {limits.CHECK_SECONDS:g} s")
        return keyword(*arguments)

    return run


@cache
def _bounded(draft: Any) -> Any:
    keywords = {name: _in_time(keyword) for name, keyword in (draft.VALIDATORS | {"pattern": _pattern}).items()}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _vet(schema: Any, draft: Any) -> None:
    """Visits every part that validation can reach."""
    dialect = specification_with(draft.ID_OF(draft.META_SCHEMA))
    pending: list[tuple[Any, Any]] = [(schema, Registry().resolver_with_root(dialect.create_resource(schema)))]
    seen: set[int] = set()
    while pending:
        part, resolver = pending.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        part.pop("$schema", None)  # it would switch that part back to the library's unbounded keywords
        for key in part.keys() - draft.VALIDATORS.keys() - _FOREIGN_KEYWORDS:
            if hint := inputs.suggest(key, draft.VALIDATORS, cutoff=0.85):
                raise ValueError(f"unknown keyword {key!r}{hint}")
        if "patternProperties" in part:
            raise ValueError("`patternProperties` cannot be given a time limit; use `propertyNames` with `pattern`")
        if "pattern" in part:
            patterns.compiled(part["pattern"], False)
        for reference in (part[key] for key in ("$ref", "$dynamicRef") if key in part):
            try:
                found = resolver.lookup(reference)
            except Unresolvable:
                raise ValueError(f"{reference!r} is not in this schema, and nothing is fetched") from None
            draft.check_schema(found.contents, format_checker=None)
            pending.append((found.contents, found.resolver))
        for inner in dialect.subresources_of(part):
            if isinstance(inner, dict):
                pending.append((inner, resolver.in_subresource(dialect.create_resource(inner))))


@lru_cache(maxsize=1024)
def validator(schema_text: str) -> Any:
    schema = json.loads(schema_text)
    try:
        draft: Any = validators.validator_for(schema, Draft202012Validator)
        draft.check_schema(schema, format_checker=None)
        _vet(schema, draft)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.json_path}: {error.message}") from None
    except (TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"not a JSON Schema: {error}") from None
    return _bounded(draft)(schema, registry=Registry())


def violation(schema_text: str, value: Any) -> str:
    """What is most wrong with `value`; empty if nothing is."""
    checker = validator(schema_text)
    _DEADLINE.set(time.thread_time() + limits.CHECK_SECONDS)
    try:
        error = best_match(checker.iter_errors(value))
    except (RecursionError, Unresolvable, ArithmeticError, ValueError) as cause:
        raise GraderError(f"the JSON Schema could not be applied: {type(cause).__name__}") from None
    return f"{error.json_path}: {error.message}"[: limits.ERROR_CHARS] if error else ""
