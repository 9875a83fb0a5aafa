"""A decision as each route presents it."""

import math
import time
from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase

from dgem_matrix import jsonio
from dgem_matrix.jsonio import Json
from dgem_matrix.standin.engine import Answer, Decision, argmax, entropy

SERVED_MODEL = "dgemma"


def systemone(decision: Decision, total_ms: float, later: bool) -> Json:
    return {
        "model": SERVED_MODEL,
        "answers": _answers(decision, _systemone_answer),
        "usage": {"input_tokens": decision.prompt_tokens, "output_tokens": decision.output_tokens},
        "diagnostics": _diagnostics(decision, total_ms, later),
    }


def chat(decision: Decision, total_ms: float, later: bool, model: object) -> Json:
    content = {
        "answers": _answers(decision, lambda answer: _chat_answer(answer, decision.request.labels)),
        "diagnostics": _diagnostics(decision, total_ms, later),
    }
    message = {"role": "assistant", "content": jsonio.encode(content).decode()}
    now, tokens = time.time(), decision.output_tokens
    return {
        "id": f"chatcmpl-{int(now * 1000)}",
        "object": "chat.completion",
        "created": int(now),
        "model": model or SERVED_MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": tokens, "total_tokens": tokens},
    }


def _answers(decision: Decision, present: Callable[[Answer], Json]) -> Json:
    names = (asked.question.id for asked in decision.request.questions)
    return {name: present(decision.answers[name]) if name in decision.answers else None for name in names}


def _systemone_answer(answer: Answer) -> Json:
    question = answer.question
    if question.type == "noul":
        return _body(answer, ("true", "false"), noul=answer.probabilities[0])
    if question.type == "choice":
        return _body(answer, question.labels, choice=answer.name)
    legend = dict(zip(question.labels, map(str, question.criteria), strict=True))
    return _body(answer, question.labels, score=_expected_level(answer), legend=legend)


def _chat_answer(answer: Answer, alphabet: str) -> Json:
    question, winner = answer.question, answer.winner
    letter = ascii_uppercase[winner % 26]
    if winner >= 26:
        letter = "A" + letter if alphabet == "az_aa" else ascii_lowercase[winner - 26]
    if question.type == "noul":
        body = _body(answer, question.labels, label=answer.name, noul=answer.probabilities[0])
    elif question.type == "choice":
        body = _body(answer, question.labels, label=letter, choice=answer.name)
    else:
        levels = tuple(map(str, question.criteria))
        label = str(winner + 1) if len(levels) <= 9 else letter
        body = _body(answer, levels, label=label, score=_expected_level(answer) + 1, level=answer.name)
    if (count := len(answer.reads)) > 1:
        squares = sum((read[winner] - answer.probabilities[winner]) ** 2 for read in answer.reads)
        body["stderr"] = math.sqrt(squares / (count - 1) / count)
        body["agreement"] = sum(argmax(read) == winner for read in answer.reads) / count
    return body


def _body(answer: Answer, names: tuple[str, ...], **fields: object) -> Json:
    return {
        "type": answer.question.type,
        **fields,
        "probabilities": dict(zip(names, answer.probabilities, strict=True)),
        "confidence": answer.probabilities[answer.winner],
    }


def _expected_level(answer: Answer) -> float:
    return sum(level * p for level, p in enumerate(answer.probabilities))


def _diagnostics(decision: Decision, total_ms: float, later: bool) -> Json:
    request, groups = decision.request, decision.groups
    samples: Json = {
        "n": [len(group[0].reads) for group in groups],
        "tops": [{a.question.id: [max(read) for read in a.reads] for a in group} for group in groups],
        "policy": ["auto" if request.samples is None else "fixed"] * len(groups),
    }
    if len(groups) == 1 and not decision.skipped:
        samples = {name: values[0] for name, values in samples.items()}
    thought = {"tokens": request.think, "closed": True, "ms": total_ms / 2, "text": "A simulated thought."}
    return {
        "timing": {"total_ms": total_ms, "reads": decision.reads},
        "steps": 1,
        "engine": "vllm",
        "prompt_tokens": decision.prompt_tokens,
        "sequential": False,
        "chunk_prompt": "own",
        "stages": decision.stages,
        "chunks": [[answer.question.id for answer in group] for group in groups],
        "skipped": decision.skipped,
        "conditioning": "prefill" if len(decision.stages) > 1 else None,
        "thought": thought if request.think else None,
        "samples": samples,
        "questions": {
            answer.question.id: {
                "pos": place,
                "entropy": [entropy(read) for read in answer.reads],
                "label_mass": 1.0,
                "argmax_is_label": True,
            }
            for group in groups
            for place, answer in enumerate(group)
        },
        "layout": request.layout,
        "isolated": decision.isolated,
        **({"seed_token": request.seed_token, "labels": request.labels, "constrained": True} if later else {}),
    }
