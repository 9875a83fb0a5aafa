"""Ledgers built from marks, with no server."""

from dgem_matrix.store.ledger import CaseEntry, Cell, CheckOutcome, Ledger, ModelEntry, Prompt, Trial


def trial(mark, text):
    """`1` passes, `0` fails and `E` is an error."""
    if mark == "E":
        return Trial(error=f"status 500 {text}")
    check = CheckOutcome(check=f"must_include {text}", passed=mark == "1", detail=None if mark == "1" else "missing")
    return Trial(output=f"said {mark} {text}", checks=[check], served_model=text)


def ledger(cases, models=("small", "large"), text="14 days"):
    """`cases` gives, by id, a string of marks for each model."""
    entries = [
        CaseEntry(
            case_id=id,
            input=[{"role": "user", "content": f"Ask about {id} {text}"}],
            checks=[],
            case_fingerprint="0",
            grader_fingerprint="0",
            cells={
                model: Cell(trials=[trial(mark, text) for mark in marks])
                for model, marks in zip(models, cells, strict=True)
            },
        )
        for id, cells in cases.items()
    ]
    return Ledger(
        key="0",
        started="2027-01-01T00:00:00+00:00",
        trials=3,
        prompt=Prompt(template=None, system=None, fingerprint="0"),
        models=[ModelEntry(name=name, model=name, parameters={}, fingerprint="0") for name in models],
        cases=entries,
    )
