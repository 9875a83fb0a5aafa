"""Which column of a file of labelled examples holds what."""

import re
from collections.abc import Collection

from dgem_matrix.cases.options import option_columns
from dgem_matrix.cases.reading import Reading, quoted
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import UnknownColumns, column_name

# Within a role, a name in an earlier group wins; two names of one group are ambiguous. Other names take a flag.
ROLES = {
    "label": (
        "label_text label_name",  # beside these, `label` holds numbers
        "label labels",
        "expected expected_label expected_output true_label gold gold_label ground_truth class category intent target"
        " sentiment topic answer output",
    ),
    "text": (
        "text",
        "input state message ticket sentence content body review comment query question utterance prompt description"
        " tweet document email feedback subject title context passage answer response sentence1 sentence2 premise"
        " hypothesis ticket_text message_text review_text comment_text input_text",
    ),
    "id": ("id case_id",),
    "subset": ("subset",),
}
WANTED = "`text` and `label`"
_GROUPS = {role: [set(group.split()) for group in groups] for role, groups in ROLES.items()}
_SHORT_NAME = re.compile(r"#.*|[^_]{0,20}(_[^_]{0,20}){0,3}")


def candidates(role: str, names: Collection[str]) -> list[str]:
    for group in _GROUPS[role]:
        if found := [name for name in names if name in group]:
            return found
    return []


def is_header(reading: Reading, names: Collection[str]) -> bool:
    given = {column_name(name) for name in (reading.text_column, reading.label_column) if name} | reading.variables
    known = {*candidates("text", names), *candidates("label", names), *given.intersection(names)}
    return len(known) > 1 or (bool(known) and all(map(_SHORT_NAME.fullmatch, names)))


def _unclear(role: str, names: Collection[str], place: str) -> UnknownColumns:
    if role in ("id", "subset"):
        return UnknownColumns(f"{place}: {quoted(names)} could each be the {role}; name only the right one `{role}`")
    flags = "--text-column" if role == "text" else "--label-column, or --answer-column if each row has its own answer"
    among = f" among {quoted(names)}" if names else ""
    return UnknownColumns(f"{place}: cannot tell which column is the {role}{among}; say which with {flags}")


def _usual(role: str, names: list[str], templated: set[str], has_options: bool) -> list[str]:
    """The columns that have a usual name for the role."""
    found = candidates(role, [name for name in names if role != "label" or name not in templated])
    if has_options and role == "label":
        return [name for name in found if name in ("answer", "target")] or found
    if has_options and role == "text":
        return [name for name in found if name != "subject"] or found  # of an exam, not of an email
    return found


def columns_by_role(names: Collection[str], reading: Reading, place: str) -> dict[str, str]:
    """A text or a label with an unusual name is the only column left. A template may do without a text."""
    given = {"text": reading.given("text", names, place), "label": reading.given("label", names, place)}
    columns = {role: name for role, name in given.items() if name}
    options, templated = option_columns(names), reading.variables.intersection(names)
    left = [name for name in names if name not in (*columns.values(), *options)]
    for role in ROLES:
        found = [] if role in columns else _usual(role, left, templated, bool(options))
        if len(found) == 1:
            columns[role] = found[0]
            left.remove(found[0])
        elif found and not (role == "text" and templated):
            raise _unclear(role, found, place)

    left = [name for name in left if name not in NOTES and name not in templated]
    is_a_guess = not given["label"] and not options and columns.get("label") in _GROUPS["label"][-1]
    rivals = [name for name in left if {"answer", "label"} & set(name.split("_"))]
    if is_a_guess and rivals:
        raise _unclear("label", [columns["label"], *rivals], place)
    for role in ("label",) if templated else ("text", "label"):
        if role not in columns:
            if len(left) != 1:
                raise _unclear(role, left, place)
            columns[role] = left.pop()
    return columns
