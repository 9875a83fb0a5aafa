"""Cases and request bodies for the stand-in's tests."""

import json

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.standin.engine import Engine
from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.parsing import from_systemone
from dgem_matrix.standin.settings import Settings


def choices(count, options=4, text="text", subsets=("a", "b")):
    criteria = {f"o{place}": f"option {place}" for place in range(options)}
    return [
        Case(
            f"c{index}",
            {"note": f"{text} {index}", "from": "desk"},
            (Question("q", "choice", "Which?", criteria, f"o{index % options}"),),
            subsets[index % len(subsets)],
        )
        for index in range(count)
    ]


def key_of(cases, accuracy=0.85, **options):
    key = AnswerKey()
    key.add(cases, accuracy, **options)
    return key


def body_of(case, **options):
    questions = {q.id: {"type": q.type, "instructions": q.instructions, "criteria": q.criteria} for q in case.questions}
    return {"state": case.state, "instructions": case.instructions, "questions": questions, **options}


def chat_body(questions, state='{"note": "x"}', **schema):
    system = json.dumps({"questions": questions, **schema})
    return {"messages": [{"role": "system", "content": system}, {"role": "user", "content": state}]}


def decide(engine, case, settings, **options):
    return engine.decide(from_systemone(body_of(case, **options), later=True), settings)


def answers(key, cases, engine=None, **settings):
    """The answer to each case's first question."""
    engine, chosen = engine or Engine(key), Settings(**settings)
    return [decide(engine, case, chosen).answers[case.questions[0].id] for case in cases]


def accuracy(given, cases):
    return sum(a.name == case.questions[0].expected for a, case in zip(given, cases, strict=True)) / len(cases)


def agreement(first, second):
    return sum(a.name == b.name for a, b in zip(first, second, strict=True)) / len(first)
