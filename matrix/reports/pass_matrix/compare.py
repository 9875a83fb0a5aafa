"""What changed between two sweeps, and what moved with it."""

from dataclasses import dataclass
from typing import Literal

from dgem_matrix.store.ledger import CellResult, Ledger

Cause = Literal["case", "prompt", "grader", "model", "trials"]


@dataclass(frozen=True)
class CellChange:
    case_id: str
    model: str
    before: CellResult
    after: CellResult
    moved: tuple[Cause, ...]  # empty: the same model answered the same question differently


@dataclass(frozen=True)
class LedgerComparison:
    cells: int  # that both sweeps have
    changes: list[CellChange]
    only_before: list[str]  # such as "case t-1" or "model small"
    only_after: list[str]


def _names(ledger: Ledger) -> list[str]:
    return [*(f"model {name}" for name in ledger.model_names), *(f"case {case.case_id}" for case in ledger.cases)]


def _moved_models(old: Ledger, new: Ledger) -> dict[str, bool]:
    def serves_another(name: str) -> bool:
        before, after = old.served_models(name), new.served_models(name)
        return bool(before and after) and before != after

    known = {model.name: model.fingerprint for model in old.models}
    return {m.name: m.fingerprint != known[m.name] or serves_another(m.name) for m in new.models if m.name in known}


def compare_ledgers(old: Ledger, new: Ledger) -> LedgerComparison:
    models, earlier = _moved_models(old, new), {case.case_id: case for case in old.cases}
    pairs = [(earlier[case.case_id], case) for case in new.cases if case.case_id in earlier]
    changes = []
    for before, after in pairs:
        for model, model_moved in models.items():
            results = before.cells[model].result, after.cells[model].result
            moved: dict[Cause, bool] = {
                "case": before.case_fingerprint != after.case_fingerprint,
                "prompt": old.prompt_of(model) != new.prompt_of(model),
                "grader": before.grader_fingerprint != after.grader_fingerprint,
                "model": model_moved,
                "trials": old.trials != new.trials,
            }
            if results[0] != results[1]:
                changes.append(
                    CellChange(after.case_id, model, *results, tuple(cause for cause in moved if moved[cause]))
                )
    changes.sort(key=lambda change: "0E1".index(change.after))
    old_names, new_names = dict.fromkeys(_names(old)), dict.fromkeys(_names(new))
    return LedgerComparison(
        len(pairs) * len(models),
        changes,
        [name for name in old_names if name not in new_names],
        [name for name in new_names if name not in old_names],
    )
