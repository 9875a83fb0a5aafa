"""The answer row: one question of one case, as a receipt stores it."""

import math

from dgem_matrix import jsonio, refusals
from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.reading import Answer, Reading, top_label
from dgem_matrix.client.systemone import present
from dgem_matrix.jsonio import Json
from dgem_matrix.store.manifest import Step


def _short(value: float) -> float:
    """Six significant digits: small probabilities survive, which a later change of temperature needs."""
    return float(f"{value:.6g}")


def _level_values(question: Question) -> tuple[dict[str, float], float]:
    values = dict(zip(question.labels, question.values or range(len(question.labels)), strict=True))
    return values, values[str(question.expected)] if question.gold_value is None else question.gold_value


def _is_right(question: Question, actual: str) -> bool:
    if not question.tolerance:
        return actual == question.expected
    values, gold = _level_values(question)
    return abs(values[actual] - gold) <= question.tolerance + 1e-9


def _measures(question: Question, probabilities: dict[str, float]) -> dict[str, float]:
    p_gold = probabilities.get(str(question.expected), 0.0)
    entropy = abs(sum(p * math.log(p) for p in probabilities.values() if p > 1e-12))
    measures = {
        "confidence": max(probabilities.values()),
        "p_gold": p_gold,
        "nll": abs(math.log(max(p_gold, 1e-6))),
        "brier": sum(p * p for label, p in probabilities.items() if label != question.expected) + (1 - p_gold) ** 2,
        "entropy": entropy,
        "normalized_entropy": entropy / math.log(len(question.labels)),
    }
    if question.type == "score":
        values, gold = _level_values(question)
        measures["abs_err_ev"] = abs(sum(p * values[label] for label, p in probabilities.items()) - gold)
    if soft := question.soft:
        pairs = [(probabilities.get(label, 0.0), soft.get(label, 0.0)) for label in question.labels]
        measures["soft_acc"] = sum(p * gold for p, gold in pairs)
        measures["soft_brier"] = sum((p - gold) ** 2 for p, gold in pairs)
        measures["gold_soft_max"] = max(soft.values())
    return measures


def _graded(question: Question, answer: Answer) -> Json:
    actual = top_label(answer, question.labels)
    verdict = {"actual": actual, "accurate": _is_right(question, actual)}
    if isinstance(answer, str):
        return {"probabilities": None, **verdict, **dict.fromkeys(("confidence", "p_gold", "nll", "brier"))}
    return {
        "probabilities": {label: _short(p) for label, p in answer.items()},
        **verdict,
        **{name: _short(value) for name, value in _measures(question, answer).items()},
    }


def _outcome(question: Question, reading: Reading) -> Json:
    times = {"wall_ms": reading.wall_ms, "server_ms": reading.server_ms}
    times = {name: value if value is None else round(value, 2) for name, value in times.items()}
    times |= present(served_model=reading.served_model, sent_at=reading.sent_at)
    if question.id in reading.answers:
        return {"status": 200, **times, **_graded(question, reading.answers[question.id])}
    status = refusals.BAD_ANSWER if reading.status == 200 else reading.status
    error = reading.error or "the response has no usable answer to this question"
    return {"status": status, **times, "error": error, "refusal": refusals.classify(status, error)}


def receipt(step: Step, rows: list[Json]) -> Json:
    header = {"suite": step.suite, "target": step.target, "permute": step.perm or "none", "run": step.run}
    return {"kind": "systemone", **header, "cases": rows}


def answer_rows(step: Step, case: Case, shown: Case, reading: Reading) -> list[Json]:
    """`shown` is the case as it was sent, with its options in another order perhaps."""
    state_chars, request = len(jsonio.as_text(case.state)), request_digest(case)
    return [
        {
            "id": case.id if len(case.questions) == 1 else f"{case.id}/{question.id}",
            "case": case.id,
            "qid": question.id,
            "request": request,
            "suite": case.block or step.suite,
            "subset": case.subset,
            "tier": case.tier,
            "perm": step.perm or "none",
            "type": question.type,
            "K": len(question.labels),
            "expected": question.expected,
            "shown_first": sent.labels[0] if question.type == "choice" else None,
            "input_chars": state_chars + len(str(question.instructions or "")),
            **_outcome(question, reading),
        }
        for question, sent in zip(case.questions, shown.questions, strict=True)
        if question.expected is not None
    ]
