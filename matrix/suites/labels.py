"""Grading a decision by its label."""

import math
from typing import cast

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.jsonio import as_text
from dgem_matrix.response import Answer, Failure, Response, top_label
from dgem_matrix.store.manifest import Step
from dgem_matrix.store.rows import Row, facts_of, failed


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


def graded(question: Question, answer: Answer, actual: str | None = None) -> Row:
    """`actual` is a stored answer's, whose rounded probabilities could tie."""
    actual = actual or top_label(answer, question.labels)
    verdict: Row = {"status": 200, "actual": actual, "accurate": _is_right(question, actual)}
    if isinstance(answer, str):
        return verdict | {"probabilities": None, "confidence": None, "p_gold": None, "nll": None, "brier": None}
    measures = cast(Row, {name: _short(value) for name, value in _measures(question, answer).items()})
    return verdict | {"probabilities": {label: _short(p) for label, p in answer.items()}} | measures


def answer_rows(step: Step, case: Case, shown: Case, response: Response) -> list[Row]:
    """`shown` is the case as it was sent, with its options in another order perhaps."""
    state_chars, request, rows = len(as_text(case.state)), request_digest(case), []
    unusable = Failure("bad_answer", "the response has no usable answer to this question")
    for question, sent in zip(case.questions, shown.questions, strict=True):
        if question.expected is None:
            continue
        asked: Row = {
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
        }
        answer = response.answers.get(question.id)
        outcome = failed(response.failure or unusable) if answer is None else graded(question, answer)
        rows.append(asked | facts_of(response) | outcome | ({"output": response.text} if response.text else {}))
    return rows
