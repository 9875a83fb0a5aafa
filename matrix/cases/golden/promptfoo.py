"""promptfoo's tests: a CSV with `__expected`, a list with `vars` and `assert`, or a whole promptfooconfig.yaml."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from dgem_matrix import inputs, limits
from dgem_matrix.cases.golden.prompt import as_template
from dgem_matrix.cases.reading import as_input, as_variable
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import Sheet, column_name
from dgem_matrix.checks.assertions import KINDS
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, Template, dig, listed_in, present
from dgem_matrix.syntax.json_text import parse_json
from dgem_matrix.syntax.yaml_text import lines_of_items

EXPECTED = "__expected"
_ASSERTION = re.compile(r"((?:not-)?([a-z][a-z0-9-]*))(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
# Other text before a colon is part of the expected answer, as it is to promptfoo.
_NOT_RUN = re.compile(
    r"javascript|fn|eval|python|ruby|file|grade|webhook|similar|classifier|moderation|factuality|cost|latency|bleu|gleu"
    r"|meteor|levenshtein|perplexity|guardrails|(is|contains|icontains|llm|model|context|answer|rouge|perplexity|select"
    r"|g|trace|finish|word|tool|max|search|conversation|similar)-[a-z0-9-]+"
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_LIST_ITEM = re.compile(r'\s*(?:"((?:\\.|""|[^"\\])*+)"\s*(?=,|\Z)|([^,]+))', re.DOTALL)
_OTHER_FILE = re.compile(r"file://.*|\S+\.(txt|json|ya?ml|md|j2|js|py)")
_OUR_KEYS = ("case_id", "subset")
_TEST_KEYS = ("vars", "assert", *_OUR_KEYS, *NOTES)


def is_header(names: Collection[str]) -> bool:
    return any(name.startswith(EXPECTED) for name in names)


def _assertion(cell: str, path: Path, line: int) -> Json:
    match = _ASSERTION.fullmatch(cell)
    kind, plain, value = match.groups("") if match else ("", "", "")
    if plain in KINDS or _NOT_RUN.fullmatch(plain):
        value = value.strip()
        if plain.endswith("json"):
            return present(type=kind, value=parse_json(value, path, line) if value else None)
        return {"type": kind, "value": value}
    if value and (hint := inputs.suggest(plain, KINDS, cutoff=0.85)):
        raise InputError(f"{path}:{line}: unknown assertion `{kind}`{hint}; for an answer, write `equals: {kind}: ...`")
    return {"type": "equals", "value": cell}


def tests_in_table(table: Sheet, path: Path) -> Iterator[tuple[int, Json]]:
    variables = [name for name in table.columns if not name.startswith("__") and name not in _OUR_KEYS]
    for name in table.columns:
        if not name.startswith((EXPECTED, "__description", "__metric", "__metadata")) and name.startswith("_"):
            raise InputError(f"{path}:{table.line}: cannot use the column {name!r}{inputs.suggest(name, [EXPECTED])}")
    for line, row in table.rows:
        assertions = [_assertion(cell, path, line) for name, cell in row.items() if name.startswith(EXPECTED) and cell]
        named = {key: row[key] for key in _OUR_KEYS if row.get(key)}
        yield line, named | {"vars": {name: row[name] for name in variables}, "assert": assertions}


def is_config(record: Any) -> bool:
    return isinstance(record, dict) and "tests" in record and not record.keys() & {"input", "messages"}


def _prompt(config: Json, place: str) -> Template | None:
    prompts = config.get("prompts") or []
    prompts = prompts if isinstance(prompts, list) else [prompts]
    if len(prompts) > 1:
        raise InputError(f"{place}: {len(prompts)} prompts; keep one, or give each to a target in --config")
    if not prompts:
        return None
    prompt = dig(prompts, 0, "raw") or prompts[0]
    if not isinstance(prompt, str) or _OTHER_FILE.fullmatch(prompt):
        raise InputError(f"{place}: a prompt in another file is not loaded; remove `prompts`, and give --prompt-file")
    is_chat = re.match(r'\s*\[\s*\{\s*"', prompt)
    return as_template(parse_json(prompt, Path(place)), place) if is_chat else prompt


def tests_in_config(config: Json, path: Path, line: int) -> Iterator[tuple[int, Json]]:
    """Its providers are not read: the targets stand for them."""
    if not isinstance(config["tests"], list) or not all(isinstance(test, dict) for test in config["tests"]):
        raise InputError(f"{path}:{line}: tests in other files are not loaded; give such a file as --cases")
    if unread := config.keys() & {"scenarios", "extensions", "nunjucksFilters", "redteam"}:
        raise InputError(f"{path}:{line}: cannot run promptfoo's `{min(unread)}`")
    prompt, default = _prompt(config, f"{path}:{line}"), config.get("defaultTest") or {}
    if not isinstance(default, dict):
        raise InputError(f"{path}:{line}: a `defaultTest` in another file is not loaded")
    lines = lines_of_items(inputs.read_text(path, limits.CASE_FILE_BYTES), "tests")
    for number, test in enumerate(config["tests"]):
        merged = default | test
        if isinstance(test.get("assert") or [], list):
            merged["assert"] = listed_in(default.get("assert")) + listed_in(test.get("assert"))
        if isinstance(default.get("vars"), dict) and isinstance(test.get("vars"), dict):
            merged["vars"] = default["vars"] | test["vars"]
        yield dig(lines, number) or line, {"vars": {}} | merged | present(prompt=prompt)


def _rendered(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_rendered(one, variables) for one in value]
    if isinstance(value, dict):
        return {key: _rendered(one, variables) for key, one in value.items()}
    if not isinstance(value, str):
        return value
    if "{%" in value or "{{" in _VARIABLE.sub("", value):
        raise ValueError("cannot run Nunjucks beyond {{name}}")
    if unknown := [name for name in _VARIABLE.findall(value) if column_name(name) not in variables]:
        raise ValueError(f"{{{{{unknown[0]}}}}} is not among the test's variables")
    return _VARIABLE.sub(lambda match: variables[column_name(match[1])], value)


def _list_items(text: str) -> list[str]:
    """Commas part them, except in double quotes. Only there does a backslash escape anything."""
    items = []
    for quoted, bare in _LIST_ITEM.findall(text):
        items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or bare.strip())
    return list(filter(None, items))


def _with_list(assertion: Any) -> Any:
    """The texts of `contains-all` and `contains-any` may be written as a line of CSV."""
    takes_a_list = str(dig(assertion, "type")).endswith(("-all", "-any"))
    text = dig(assertion, "value")
    if takes_a_list and isinstance(text, str) and not text.startswith(("file://", "package:")):
        return assertion | {"value": _list_items(text)}
    return assertion


def as_record(test: Json, wanted: Collection[str]) -> Json:
    """In our own keys, with the variables that are `wanted` by a template."""
    if unread := [key for key in test if key not in (*_TEST_KEYS, "prompt")]:
        raise ValueError(f"cannot run promptfoo's `{unread[0]}`")
    if not isinstance(test["vars"], dict):
        raise ValueError("`vars` in another file are not loaded")
    for name, value in test["vars"].items():
        if isinstance(value, list):
            raise ValueError(f"cannot run a list in the variable {name!r}, of which promptfoo makes several tests")
        if str(value).startswith("file://"):
            raise ValueError("a variable that names a file is not loaded; put its text here")
    variables = {column_name(name): as_variable(value) for name, value in test["vars"].items()}
    record = {key: value for key, value in test.items() if key not in ("vars", "prompt")}
    if not isinstance(test.get("assert") or [], list):
        raise ValueError("`assert` should be a list")
    record["assert"] = [_rendered(_with_list(one), variables) for one in listed_in(test.get("assert"))]
    record["input"] = _rendered(test["prompt"], variables) if "prompt" in test else as_input(variables)
    return {name: text for name, text in variables.items() if name in wanted} | record
