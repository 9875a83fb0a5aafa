"""A ledger as text for a terminal, and as Markdown. Disagreements come before totals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from dgem_matrix.events import printable
from dgem_matrix.findings import joined, listed
from dgem_matrix.reports.markdown import escape, page, table
from dgem_matrix.reports.pass_matrix.compare import CellChange, LedgerComparison
from dgem_matrix.store.ledger import CLASSES, CaseClass, CaseEntry, Cell, Ledger
from dgem_matrix.text import counted, shortened, some

FIRST_ACTIONS: dict[CaseClass, str] = {
    "fragile": "inspect the outputs; the cause is usually the grader or an ambiguous prompt",
    "blocked": "fix the case, then the grader, then the prompt",
    "incomplete": "--resume asks again what failed in transport; a cut-off answer needs a higher limit and a new sweep",
    "stable": "keep as smoke cases (--smoke FILE)",
}
_ROWS_SHOWN = 200
_CHECKS_SHOWN = 3


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(set_cell_size, row, widths, strict=False)).rstrip() for row in rows)


def _more(count: int, shown: int) -> list[str]:
    return [f"  ... and {count - shown:,} more"] if count > shown else []


def _disagreement(case: CaseEntry) -> str:
    return joined("split" if case.split else "", listed("flaky", case.flaky))


def _finding(cell: Cell) -> Iterator[tuple[str, ...]]:
    """The first trial that failed, and the first that was not graded."""
    outcomes = cell.outcomes
    if False in outcomes:
        trial = cell.trials[outcomes.index(False)]
        failed = [check for check in trial.checks if not check.passed]
        yield (
            f"failed {outcomes.count(False)} of {len(outcomes)}",
            *(
                f"  check:  {shortened(one.check)} ({shortened(one.detail or 'failed')})"
                for one in failed[:_CHECKS_SHOWN]
            ),
            *_more(len(failed), _CHECKS_SHOWN),
            f"  output: {shortened(trial.reply)}",
        )
    if None in outcomes:
        trial = cell.trials[outcomes.index(None)]
        yield (
            f"not graded in {outcomes.count(None)} of {len(outcomes)}: {shortened(str(trial.fault))}",
            *[f"  output: {shortened(trial.reply)}"] * bool(trial.reply),
        )


def _evidence(case: CaseEntry) -> Iterator[str]:
    """Models that went wrong in the same way are named together."""
    models: dict[tuple[str, ...], list[str]] = {}
    for model, cell in case.cells.items():
        for finding in _finding(cell):
            models.setdefault(finding, []).append(model)
    for (first, *rest), names in models.items():
        yield from (f"    {line}" for line in (f"{', '.join(names)} {first}", *rest))


def _matrix(ledger: Ledger, cases: Iterable[CaseEntry]) -> list[list[str]]:
    models = ledger.model_names
    rows = (
        [shortened(case.case_id), *(case.cells[m].result for m in models), case.case_class, _disagreement(case)]
        for case in cases
    )
    return [["case_id", *models, "class", ""], *rows]


def _by_class(ledger: Ledger) -> dict[CaseClass, list[CaseEntry]]:
    groups: dict[CaseClass, list[CaseEntry]] = {name: [] for name in CLASSES}
    for case in ledger.cases:
        groups[case.case_class].append(case)
    return {name: cases for name, cases in groups.items() if cases}


def totals(ledger: Ledger) -> str:
    counts = ledger.counts()
    return f"{counted(len(ledger.cases), 'case')}: " + ", ".join(f"{counts[name]:,} {name}" for name in CLASSES)


def _model_totals(ledger: Ledger) -> Iterator[str]:
    rows = [["model", "pass", "fail", "of them flaky", "not graded"]]
    for model in ledger.model_names:
        results = Counter(case.cells[model].result for case in ledger.cases)
        flaky = sum(case.cells[model].flaky and case.cells[model].result == "0" for case in ledger.cases)
        rows.append([model, *(f"{count:,}" for count in (results["1"], results["0"], flaky, results["E"]))])
    yield from _columns(rows)
    for model in ledger.model_names:
        if len(served := ledger.served_models(model)) > 1:
            yield f"  {model} answered as more than one model: {some(served)}"


def _lines(ledger: Ledger, limit: int) -> Iterator[str]:
    for name, cases in _by_class(ledger).items():
        yield f"{name} ({len(cases):,}): {FIRST_ACTIONS[name]}"
        shown = [] if name == "stable" else cases[:limit]
        header, *rows = _columns(_matrix(ledger, shown))
        yield header if shown else f"  {some([shortened(case.case_id) for case in cases])}"
        for case, row in zip(shown, rows, strict=True):
            yield row
            yield from _evidence(case)
        yield from (f"{line}; `dgem-matrix diff DIR --limit 0` shows all" for line in _more(len(cases), limit) if shown)
        yield ""
    yield from _model_totals(ledger)
    yield totals(ledger)
    if not ledger.finished:
        yield "This sweep has not finished; the answers so far count once --resume has finished it."


def terminal(ledger: Ledger, limit: int = 20) -> str:
    """Up to `limit` cases of each class; 0 is all."""
    return "\n".join(map(printable, _lines(ledger, limit if limit > 0 else len(ledger.cases))))


def _reason(change: CellChange) -> str:
    if change.moved:
        names = (cause.replace("trials", "number of trials") for cause in change.moved)
        return f"the {' and the '.join(names)} moved"
    return "nothing moved: " + (
        "one side was not graded" if "E" in (change.before, change.after) else "the model's own answers changed"
    )


def comparison_text(comparison: LedgerComparison, earlier: str) -> str:
    changes = comparison.changes
    rows = [[shortened(c.case_id), c.model, f"{c.before} -> {c.after}", _reason(c)] for c in changes[:_ROWS_SHOWN]]
    lines = [f"Since {earlier}, {len(changes):,} of {comparison.cells:,} cells changed", *_columns(rows)]
    lines += _more(len(changes), _ROWS_SHOWN)
    for side, names in (("earlier", comparison.only_before), ("new", comparison.only_after)):
        lines += [f"  only in the {side} sweep: {some(names)}"] * bool(names)
    return "\n".join(map(printable, lines))


def markdown(ledger: Ledger) -> str:
    groups = _by_class(ledger)
    header, *rows = _matrix(ledger, [case for cases in groups.values() for case in cases][:_ROWS_SHOWN])
    actions = ((name, len(cases), FIRST_ACTIONS[name]) for name, cases in groups.items())
    more = (escape(line) for line in _more(len(ledger.cases), _ROWS_SHOWN))
    return page(table(header, rows), *more, table(("Class", "Cases", "First action"), actions))
