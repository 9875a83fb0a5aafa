"""From a candidate's gates, the reason for its verdict and the one next step."""

from collections.abc import Sequence
from dataclasses import replace

from dgem_matrix.findings import Gate, Group, Verdict, joined, worst
from dgem_matrix.gates.divergence import MODEL_MOVED
from dgem_matrix.gates.probe_faults import TEMPLATE_CHANGED
from dgem_matrix.gates.wording import Change, sentence
from dgem_matrix.text import counted, some

_FLAGGED = (Verdict.FAIL, Verdict.REVIEW)
_MEND_THE_TEMPLATE = "Compare the chat templates and tokenizers of the two servers first."


def _unfinished(gates: Sequence[Gate]) -> list[Gate]:
    """The suites that lack answers, unless answers that did come are enough to fail."""
    failed = [gate for gate in gates if gate.verdict == Verdict.FAIL]
    has_lost = any(gate.finding.judged for gate in failed)
    return [] if has_lost else [gate for gate in failed if gate.finding.is_missing]


def _leading(gates: Sequence[Gate]) -> list[Gate]:
    """The worst gates, starting with the one that says most."""
    if unfinished := _unfinished(gates):
        return unfinished
    verdict = worst(gate.verdict for gate in gates)
    if verdict != Verdict.FAIL and (uncompared := [gate for gate in gates if gate.finding.not_compared]):
        return sorted(uncompared, key=lambda gate: gate.name not in ("baseline", "run:baseline"))

    def place(gate: Gate) -> tuple[bool, int]:
        return not _is_of_the_tier(gate), gate.finding.groups[0].rank if gate.finding.groups else 0

    return sorted((gate for gate in gates if gate.verdict == verdict), key=place)


def _is_of_the_tier(gate: Gate) -> bool:
    return isinstance(gate.finding.figures, Change) and gate.finding.figures.accuracy is None


def _likeliest_cause(gates: Sequence[Gate]) -> tuple[Gate, Group] | None:
    """A changed chat template can cause every other finding, and a model that moved can lose any ability."""
    flagged = [(gate, group) for gate in gates for group in gate.finding.groups if group.verdict in _FLAGGED]
    if template := next((one for one in flagged if one[1].title.startswith(TEMPLATE_CHANGED)), None):
        return template
    others = [one for one in flagged if not one[1].needs_ability]
    return others[0] if len(others) == 1 and others[0][1].title.startswith(MODEL_MOVED) else None


def _not_finished(gates: Sequence[Gate], unfinished: Sequence[Gate]) -> str:
    first, names = unfinished[0], some([gate.name for gate in unfinished], 3)
    extent = " in full" if any(gate.finding.judged for gate in gates) else ""
    return f"Not compared{extent}: {first.target} lacks answers in {names} ({first.finding.detail})."


def _from_the_worst(gates: Sequence[Gate]) -> str:
    if unfinished := _unfinished(gates):
        return _not_finished(gates, unfinished)
    leading = _leading(gates)
    if leading and leading[0].finding.not_compared:
        return f"Not compared: {leading[0].finding.detail}."
    changes = [gate.finding.figures for gate in leading if isinstance(gate.finding.figures, Change)]
    if tier := next((change for change in changes if change.accuracy is None), None):
        subsets = {name: loss for change in changes for name, loss in change.assessment.subsets.items()}
        return sentence(replace(tier, assessment=replace(tier.assessment, subsets=subsets)))
    if leading and (first := leading[0]).verdict in _FLAGGED:
        more = f" ({first.verdict} also in {some([gate.name for gate in leading[1:]], 3)})" if leading[1:] else ""
        return f"{first.name}: {first.finding.detail.removesuffix('.')}{more}."
    if told := next((gate.finding.detail for gate in leading if gate.name == "replies" and not changes), None):
        return f"{told[0].upper()}{told[1:]}."
    return f"All {len(leading)} gates passed." if len(leading) > 1 else f"{counted(len(leading), 'gate')} passed."


def reason(gates: Sequence[Gate]) -> str:
    """The likeliest cause leads, whatever its own verdict."""
    if (found := _likeliest_cause(gates)) is None:
        return _from_the_worst(gates)
    gate, cause = found
    beside = joined(*(one.title for one in gate.finding.groups if one.verdict in _FLAGGED and one is not cause))
    rest = [one for one in gates if one is not gate and one.verdict in _FLAGGED]
    rest += [replace(gate, finding=replace(gate.finding, detail=beside))] if beside else []
    if not rest:
        return _from_the_worst(gates)
    return f"{gate.name}: {cause.title}. That is the likeliest cause of the rest. {_from_the_worst(rest)}"


def next_step(gates: Sequence[Gate]) -> str:
    if (found := _likeliest_cause(gates)) and found[1].title.startswith(TEMPLATE_CHANGED):
        return _MEND_THE_TEMPLATE
    leading = _leading(gates)
    if leading and leading[0].verdict in _FLAGGED:
        return leading[0].finding.advice or f"Start with {leading[0].name} under Gates."
    if any(gate.name in ("partial", "run:partial") and gate.verdict == Verdict.INFO for gate in gates):
        return "Run the suites that were left out before you rely on this."
    return "Nothing in this tier holds the change back."


def gaps(gates: Sequence[Gate]) -> list[tuple[str, str, str]]:
    """What kept answers from being compared: the target, its gates, and their error. Each error is told once."""
    names: dict[tuple[str, str], list[str]] = {}
    lacking = [gate for gate in gates if gate.finding.is_missing or gate.finding.not_compared]
    causes = [gate for gate in lacking if gate.name not in ("evidence", "run:evidence")]  # that one only sums up
    for gate in causes or lacking:
        names.setdefault((gate.target, gate.finding.detail), []).append(gate.name)
    return [(target, some(own), detail) for (target, detail), own in names.items()]
