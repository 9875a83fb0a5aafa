"""The files of a finished sweep."""

import csv
import io

from dgem_matrix.store.location import Location
from dgem_matrix.sweep.html import render_html
from dgem_matrix.sweep.ledger import Ledger
from dgem_matrix.sweep.store import MATRIX, PAGE, save_ledger


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def matrix_csv(ledger: Ledger) -> str:
    text, models = io.StringIO(), ledger.model_names
    rows = ((_as_text(c.case_id), *(c.cells[model].result for model in models), c.case_class) for c in ledger.cases)
    csv.writer(text, lineterminator="\n").writerows([("case_id", *models, "class"), *rows])
    return text.getvalue()


def write_reports(location: Location, ledger: Ledger) -> None:
    (location / MATRIX).write(matrix_csv(ledger).encode())
    (location / PAGE).write(render_html(ledger).encode())


def publish(location: Location, ledger: Ledger) -> None:
    save_ledger(location, ledger)
    write_reports(location, ledger)
