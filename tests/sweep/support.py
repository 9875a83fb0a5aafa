"""Cases and chat servers for the sweep's tests. A case's input is its id, unless it says otherwise."""

import csv
import json
from pathlib import Path

from tests.support.command import read_json
from tests.support.scripted import chat_reply


def write_cases(*ids, **checks):
    """Each of `ids` must include "good"; `checks` are further cases with keys of their own."""
    cases = {id: {"must_include": "good"} for id in ids} | checks
    lines = (json.dumps({"case_id": id, "input": id} | keys) + "\n" for id, keys in cases.items())
    Path("cases.jsonl").write_text("".join(lines))


def asked(request):
    return request.json["messages"][-1]["content"]


def says(text):
    return 200, chat_reply(text)


def matrix(folder="out"):
    with (Path(folder) / "matrix.csv").open(newline="") as file:
        return {id: " ".join(rest) for id, *rest in list(csv.reader(file))[1:]}


def cases_in(folder="out"):
    return {case["case_id"]: case for case in read_json(Path(folder) / "ledger.json")["cases"]}


def trials(id, model="a", folder="out"):
    return cases_in(folder)[id]["cells"][model]["trials"]
