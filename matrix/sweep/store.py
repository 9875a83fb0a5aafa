"""A sweep's directory, in a folder or a bucket: its files' names, and its ledger."""

from pydantic import ValidationError

from dgem_matrix import inputs
from dgem_matrix.errors import InputError, StoreError, before_any_request
from dgem_matrix.store.location import Location, Missing
from dgem_matrix.sweep.ledger import Ledger

LEDGER = "ledger.json"
MATRIX = "matrix.csv"
PAGE = "report.html"


def is_sweep(location: Location) -> bool:
    with before_any_request():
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


def save_ledger(location: Location, ledger: Ledger) -> None:
    (location / LEDGER).write(ledger.model_dump_json().encode())
