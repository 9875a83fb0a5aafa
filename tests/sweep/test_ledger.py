"""Properties of any ledger."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.reports.pass_matrix import render
from dgem_matrix.reports.pass_matrix.compare import compare_ledgers
from dgem_matrix.reports.pass_matrix.publish import matrix_csv
from dgem_matrix.store.ledger import CaseEntry, Cell, CheckOutcome, Ledger, ModelEntry, Prompt, Trial

outcomes = st.lists(st.sampled_from([True, True, True, False, False, None]), min_size=2, max_size=2)


@given(st.text(min_size=1), st.text(), st.fixed_dictionaries({"a": outcomes, "b": outcomes}))
def test_classes_follow_from_trials_and_text_stays_text(id, output, grid):
    def trial(passed):
        checks = [] if passed is None else [CheckOutcome(check="c", passed=passed)]
        return Trial(output=output, checks=checks, error=None if checks else "failed")

    cells = {model: Cell(trials=list(map(trial, row))) for model, row in grid.items()}
    case = CaseEntry(case_id=id, input=[], checks=[], case_fingerprint="", grader_fingerprint="", cells=cells)
    models = [ModelEntry(name=name, model=None, parameters={}, fingerprint="") for name in grid]
    prompt = Prompt(template=None, system=None, fingerprint="")
    ledger = Ledger(key="0", started="", trials=2, prompt=prompt, models=models, cases=[case])

    every = grid["a"] + grid["b"]
    assert (case.case_class == "incomplete") == (None in every)  # two models, so an error leaves no split
    assert (case.case_class == "stable") == all(every)
    if case.case_class == "fragile":
        assert case.flaky or case.split
    assert (
        Ledger.model_validate_json(ledger.model_dump_json()) == ledger and not compare_ledgers(ledger, ledger).changes
    )
    _, (shown, *_, case_class) = csv.reader(io.StringIO(matrix_csv(ledger), newline=""))
    assert shown in (id, f"'{id}") and shown[0] not in "=+-@\t\r" and case_class == case.case_class
    assert render.terminal(ledger).replace("\n", "").isprintable()
