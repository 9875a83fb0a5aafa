"""A sweep's directory, in a folder or a bucket: ledger.json and matrix.csv."""

import csv
import io

from pydantic import ValidationError

from dgem_matrix import inputs
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store.location import Location, Missing
from dgem_matrix.sweep.ledger import Ledger

LEDGER = "ledger.json"
MATRIX = "matrix.csv"


def is_sweep(location: Location) -> bool:
    return (location / LEDGER).exists()


def load_ledger(location: Location) -> Ledger:
    """`location` is a sweep's directory, or its ledger.json."""
    file = location if location.name == LEDGER else location / LEDGER
    try:
        ledger = Ledger.model_validate_json(file.read())
    except Missing:
        raise InputError(f"{location} is not a sweep's directory: it has no {LEDGER}") from None
    except StoreError as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        raise InputError(f"{file}: not a ledger that this release reads: {inputs.explain(error, Ledger)[1]}") from None
    shape = dict.fromkeys(ledger.model_names, ledger.trials)
    for case in ledger.cases:
        if {model: len(cell.trials) for model, cell in case.cells.items()} != shape:
            raise InputError(f"{file}: the case {case.case_id!r} lacks a model or a trial")
    return ledger


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def matrix_csv(ledger: Ledger) -> str:
    text, models = io.StringIO(), ledger.model_names
    rows = ((_as_text(c.case_id), *(c.cells[model].result for model in models), c.case_class) for c in ledger.cases)
    csv.writer(text, lineterminator="\n").writerows([("case_id", *models, "class"), *rows])
    return text.getvalue()


def save(location: Location, ledger: Ledger) -> None:
    (location / LEDGER).write(ledger.model_dump_json().encode())
    (location / MATRIX).write(matrix_csv(ledger).encode())
