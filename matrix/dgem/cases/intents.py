"""Intents from BANKING77 (Casanueva et al., 2020; CC BY 4.0) and CLINC150 (Larson et al., 2019; CC BY 3.0)."""

from functools import partial
from random import Random
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import spaced, wording
from dgem_matrix.datasets.sources import PARQUET, Sources, class_name

SLICES = {name: f"benchmarks/intents/{name}_eval.jsonl" for name in ("banking77", "clinc150")}  # in dgem's repository
VALIDATION = f"plus/validation{PARQUET}"
OUT_OF_SCOPE = "oos"


def _described(intent: str) -> str:
    return str(wording("intents")["catch_all"]) if intent == OUT_OF_SCOPE else spaced(intent)


def _native_case(name: str, row: Any) -> Case:
    words = wording("intents")[name]
    questions = [Question("intent", "choice", words["intent"], dict.fromkeys(row["options"]), row["expected_intent"])]
    if "domain" in words:
        questions.insert(0, Question("domain", "choice", words["domain"], dict.fromkeys(row["domains"])))
    state = {words["state_key"]: row["text"]}
    return Case(row["id"], state, tuple(questions), name, instructions=words["context"], samples=1)


def native(name: str, sources: Sources) -> list[Case]:
    return list(sources.rows("dgem", SLICES[name], partial(_native_case, name)))


def _systemone_case(name: str, row: Any) -> Case:
    gold = row["expected_intent"]
    criteria = {option: _described(option) for option in (*row["options"], gold)}
    question = Question("intent", "choice", wording("intents")["systemone"], criteria, gold)
    return Case(row["id"], {"customer_utterance": row["text"]}, (question,), name)


def intents_systemone(sources: Sources) -> list[Case]:
    return [case for name in SLICES for case in sources.rows("dgem", SLICES[name], partial(_systemone_case, name))]


def di_catchall(sources: Sources) -> list[Case]:
    """80 utterances in scope and 20 outside it, among all intents. The draws are dgem's."""
    names = sources.class_names("clinc150", VALIDATION, "intent")
    keys = {name: f"option_{index}" for index, name in enumerate(sorted(names))}
    criteria = {key: _described(name) for name, key in keys.items()}

    def read(_: int, row: Any) -> tuple[str, Question]:
        intent = class_name(names, row["intent"])
        instructions = wording("intents")["di_catchall"] + "\n" + row["text"]
        return "oos" if intent == OUT_OF_SCOPE else "in", Question("q", "choice", instructions, criteria, keys[intent])

    rows = sources.table("clinc150", VALIDATION, ("text", "intent"), read)
    random, drawn = Random(20261002), []
    for subset, count in (("in", 80), ("oos", 20)):
        group = [row for row in rows if row[0] == subset]
        random.shuffle(group)
        drawn += group[:count]
    return [Case(f"di_catchall-{index:03}", {}, (asked,), subset) for index, (subset, asked) in enumerate(drawn)]
