"""The files of a finished sweep."""

import csv
import io
from collections.abc import Callable, Iterator

from dgem_matrix.findings import joined
from dgem_matrix.reports.ci import JUNIT, JunitTest, junit
from dgem_matrix.reports.pass_matrix.html import render_html
from dgem_matrix.store.ledger import LEDGER, Ledger


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def matrix_csv(ledger: Ledger) -> str:
    text, models = io.StringIO(), ledger.model_names
    plain, quoting = (csv.writer(text, lineterminator="\n", quoting=how) for how in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    plain.writerow(("case_id", *models, "class"))
    for case in ledger.cases:
        writer = quoting if "\r" in case.case_id else plain  # bare, it would start a row
        writer.writerow((_as_text(case.case_id), *(case.cells[model].result for model in models), case.case_class))
    return text.getvalue()


def _tests(ledger: Ledger, model: str) -> Iterator[JunitTest]:
    for case in ledger.cases:
        cell = case.cells[model]
        faults = (
            trial.fault or joined(*(one.check for one in trial.checks if not one.passed)) for trial in cell.trials
        )
        yield JunitTest(case.case_id, {"0": "failure", "E": "error"}.get(cell.result), joined(*dict.fromkeys(faults)))


def sweep_reports(ledger: Ledger) -> dict[str, bytes]:
    """By file name."""
    return {
        "matrix.csv": matrix_csv(ledger).encode(),
        "report.html": render_html(ledger).encode(),
        JUNIT: junit("sweep", {model: list(_tests(ledger, model)) for model in ledger.model_names}),
    }


def publish_sweep(write: Callable[[str, bytes], object], ledger: Ledger) -> None:
    write(LEDGER, ledger.model_dump_json().encode())
    for name, content in sweep_reports(ledger).items():
        write(name, content)
