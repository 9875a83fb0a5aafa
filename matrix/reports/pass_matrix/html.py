"""A ledger as report.html: the grid, with each cell's outputs and checks."""

from collections import Counter

from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, present
from dgem_matrix.reports.html.listing import LONG_TEXT, clip, input_fields, listing
from dgem_matrix.reports.html.page import render
from dgem_matrix.reports.html.sent import shown_requests
from dgem_matrix.reports.pass_matrix.render import FIRST_ACTIONS
from dgem_matrix.store.ledger import CLASSES, CaseClass, CaseEntry, Cell, Ledger, Trial
from dgem_matrix.text import some

_MEANINGS: dict[CaseClass, str] = {
    "fragile": "Some models pass and others fail.",
    "blocked": "No model passes every trial.",
    "incomplete": "Some trial was not graded.",
    "stable": "Every model passes every trial.",
}
_MARKS = {True: "1", False: "0", None: "E"}
_MOST_CHECKS = 20


def _trial(trial: Trial) -> Json:
    checks = sorted(trial.checks, key=lambda check: check.passed)
    return {
        "mark": _MARKS[trial.passed],
        "output": clip(trial.reply, LONG_TEXT) or trial.output,
        "error": trial.fault and clip(trial.fault),
        "checks": [(check.passed, clip(check.check), clip(check.detail or "")) for check in checks[:_MOST_CHECKS]],
        "more": max(len(checks) - _MOST_CHECKS, 0),
    }


def _trials(cell: Cell) -> list[Json]:
    """Trials that came out the same are shown once."""
    distinct: dict[str, Json] = {}
    for number, trial in enumerate(map(_trial, cell.trials), 1):
        distinct.setdefault(repr(trial), trial | {"numbers": []})["numbers"].append(number)
    return list(distinct.values())


def _faults(trial: Trial) -> list[str]:
    return [trial.fault] if trial.fault else [check.check for check in trial.checks if not check.passed][:_MOST_CHECKS]


def _row(case: CaseEntry, name: CaseClass, models: list[str]) -> Json:
    marks = ["".join(_MARKS[outcome] for outcome in case.cells[model].outcomes) for model in models]
    faults = (clip(fault) for cell in case.cells.values() for trial in cell.trials for fault in _faults(trial))
    return {"id": clip(case.case_id), "tags": [name], "marks": marks, "faults": list(dict.fromkeys(faults))}


def _sent(case: CaseEntry, ledger: Ledger) -> Json | None:
    bodies = {}
    for model in ledger.models:
        prompt = model.prompt or ledger.prompt
        try:
            messages = wrap(case.input, prompt.template, prompt.system, case.variables)
        except InputError:  # redaction may have spoilt a template
            return None
        bodies[model.name] = present(model=model.model) | case.body | model.parameters | {"messages": messages}
    return shown_requests(bodies, "")


def _detail(case: CaseEntry, ledger: Ledger) -> Json:
    cells = [_trials(case.cells[model]) for model in ledger.model_names]
    return {"input": input_fields(case.input), "sent": _sent(case, ledger), "cells": cells}


def render_html(ledger: Ledger) -> str:
    models = ledger.model_names
    classed = sorted(((case, case.case_class) for case in ledger.cases), key=lambda pair: CLASSES.index(pair[1]))
    rows = [_row(case, name, models) for case, name in classed]
    about = {"page": "sweep", "tags": ["class"], "models": models}
    return render(
        "sweep",
        ledger=ledger,
        counts=Counter(name for _, name in classed),
        meanings=_MEANINGS,
        actions=FIRST_ACTIONS,
        totals={model: Counter(case.cells[model].result for case in ledger.cases) for model in models},
        served={model: clip(some(ledger.served_models(model))) for model in models},
        listing=listing(len(rows), about, rows, (_detail(case, ledger) for case, _ in classed)),
    )
