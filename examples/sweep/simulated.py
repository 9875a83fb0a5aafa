"""An adapter for three simulated models: a few rules over the text, with no network and no real model.

A real adapter has the same signature, and makes one SDK call.
"""

import itertools
import json
import re
from collections import defaultdict

NUMBERS = {"2": "two", "3": "three", "14": "fourteen"}
calls = defaultdict(itertools.count)


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def answer(facts: list[str], question: str) -> str:
    if "JSON" in question:
        pairs = (re.fullmatch(r"The (\w+) is (\w+)\.", fact).groups() for fact in facts)
        return json.dumps({key: int(value) if value.isdigit() else value for key, value in pairs})
    best = max(facts, key=lambda fact: len(stems(fact) & stems(question)))
    return f"Yes. {best}" if "yes or no" in question else best


def complete(model: str, messages: list[dict], parameters: dict) -> str:
    """`plain` quotes a fact. `wordy` spells out numbers and fences JSON. `chatty` says too much every third time."""
    text = "\n".join(message["content"] for message in messages)
    facts = re.split(r"(?<=\.) ", re.search(r"Facts: (.*)", text)[1])
    said = answer(facts, text.rpartition("Question: ")[2])
    if model == "wordy":
        spelled = re.sub(r"(?<= )\d+(?= )", lambda number: NUMBERS.get(number[0], number[0]), said)
        return f"```json\n{said}\n```" if said.startswith("{") else spelled
    if model == "chatty" and next(calls[text]) % 3 == 1 and not said.startswith("{"):
        return " ".join(["Happy to help!", *facts])
    return said
