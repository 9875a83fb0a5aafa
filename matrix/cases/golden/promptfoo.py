"""promptfoo's CSV of tests: a column for each variable, and assertions under `__expected`."""

import re
from collections.abc import Iterator
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases.tables import Sheet
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.syntax.json_text import parse_json

EXPECTED = "__expected"
_ASSERTION = re.compile(r"(not-)?([a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
_CONTAINS = re.compile(r"i?contains(-all|-any)?")
_KINDS = ("contains", "icontains", "contains-all", "contains-any", "equals", "starts-with", "regex", "is-json")
# Other text before a colon is part of the expected answer, as it is to promptfoo.
_NOT_RUN = re.compile(
    r"javascript|fn|eval|python|ruby|file|grade|webhook|similar|classifier|moderation|factuality|cost|latency|bleu|gleu"
    r"|meteor|levenshtein|perplexity|guardrails|(is|contains|icontains|llm|model|context|answer|rouge|perplexity|select"
    r"|g|trace|finish|word|tool|max|search|conversation|similar)-[a-z0-9-]+"
)


def _add(entry: Json, assertion: str, path: Path, line: int) -> None:
    match = _ASSERTION.fullmatch(assertion)
    negated, kind, value = match.groups("") if match else ("", "", "")
    value = value.strip()
    key: str
    if contains := _CONTAINS.fullmatch(kind):
        texts = [text.strip() for text in value.split(",")] if contains[1] else [value]
        if negated and contains[1] == "-all":
            raise InputError(f"{path}:{line}: cannot run not-{kind}")
        needles = [texts] if contains[1] == "-any" else texts
        entry.setdefault("must_not_include" if negated else "must_include", []).extend(needles)
        return
    if kind == "regex":  # promptfoo's heeds letter case
        entry.setdefault("not_regex" if negated else "regex", []).append(value and f"(?-i:{value})")
        return
    if kind == "equals" and negated:
        entry.setdefault("not_equals", []).append(value)
        return
    if kind == "is-json" and not negated:
        key, entry["strict_json"] = "json_schema", True
    elif kind in ("equals", "starts-with") and not negated:
        key = kind.replace("-", "_")
    elif kind == "starts-with" or _NOT_RUN.fullmatch(kind):
        raise InputError(f"{path}:{line}: cannot run promptfoo's `{negated}{kind}`; see docs/golden-cases.md")
    elif value and (hint := inputs.suggest(kind, _KINDS, cutoff=0.85)):
        raise InputError(f"{path}:{line}: unknown assertion `{kind}`{hint}; for an answer, write `equals: {kind}: ...`")
    else:
        key, value = "equals", assertion
    if key in entry:
        raise InputError(f"{path}:{line}: two assertions of the kind `{key}`; keep one")
    entry[key] = parse_json(value or "{}", path, line) if key == "json_schema" else value


def entries(table: Sheet, path: Path) -> Iterator[tuple[int, Json]]:
    variables = [name for name in table.columns if not name.startswith("__") and name not in ("case_id", "subset")]
    for name in table.columns:
        if not name.startswith((EXPECTED, "__description", "__metric", "__metadata")) and name.startswith("_"):
            raise InputError(f"{path}:{table.line}: cannot use the column {name!r}{inputs.suggest(name, [EXPECTED])}")
    for line, row in table.rows:
        entry: Json = {key: row[key] for key in ("case_id", "subset") if row.get(key)}
        entry["input"] = "\n".join(row[name] if len(variables) == 1 else f"{name}: {row[name]}" for name in variables)
        if any(row[name].startswith("file://") for name in variables):
            raise InputError(f"{path}:{line}: a variable that names a file is not loaded; put its text in the cell")
        for name, assertion in row.items():
            if name.startswith(EXPECTED) and assertion:
                _add(entry, assertion, path, line)
        yield line, entry
