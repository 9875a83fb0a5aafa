"""The examples, run as a user runs them, on the real model."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from dgem_matrix.cases.files import read_cases
from dgem_matrix.engine.loader import load_matrix

EXAMPLES = Path(__file__).parents[1] / "examples"
TEAM = {"type": "choice", "criteria": {"billing": "charges and invoices", "shipping": None}}
BODY = {"state": {"ticket": "Where is my parcel?"}, "questions": {"team": TEAM}}


@pytest.fixture(scope="module")
def servers():
    flags = {"whole": [], "damaged": ["--truncate", "2", "--noise", "0.01"]}
    with ExitStack() as stack:
        started = {}
        for name, extra in flags.items():
            command = [sys.executable, EXAMPLES / "encoder_server.py", *extra]
            started[name] = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(started[name].terminate)
        ready = {name: process.stdout.readline() for name, process in started.items()}
        assert all(ready.values()), "the server did not start; it needs its model from the Hugging Face hub"
        yield {
            name: stack.enter_context(httpx.Client(base_url=line.split()[-1], trust_env=False, timeout=60))
            for name, line in ready.items()
        }


def ask(client, body):
    return client.post("/v1/systemone", json=body).raise_for_status().json()["answers"]


def test_answers_each_question_type_in_the_wire_format(servers):
    questions = {
        "team": TEAM,
        "lost": {"type": "noul", "criteria": {"true": "a parcel is missing", "false": "a password is wrong"}},
        "tax": {"type": "noul", "instructions": "Is this about income tax?"},
        "topic": {"type": "score", "criteria": ["cooking", "music", "parcels"]},
    }
    answers = ask(servers["whole"], BODY | {"questions": questions})
    assert answers["team"]["choice"] == "shipping"
    assert answers["lost"]["noul"] > 0.5 > answers["tax"]["noul"]
    assert answers["topic"]["score"] == pytest.approx(2, abs=0.1)
    assert answers["topic"]["legend"] == {"0": "cooking", "1": "music", "2": "parcels"}
    for name, answer in answers.items():
        assert answer["type"] == questions[name]["type"]
        assert sum(answer["probabilities"].values()) == pytest.approx(1)
        assert answer["confidence"] == max(answer["probabilities"].values())


def test_repeats_differ_only_with_noise(servers):
    assert ask(servers["whole"], BODY) == ask(servers["whole"], BODY)
    assert ask(servers["damaged"], BODY) != ask(servers["damaged"], BODY)


def wide(count):
    criteria = dict.fromkeys([*map(str, range(count - 1)), "parcel"])
    return BODY | {"questions": {"q": {"type": "choice", "criteria": criteria}}}


def test_takes_255_options(servers):
    assert ask(servers["whole"], wide(255))["q"]["choice"] == "parcel"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "Invalid JSON"),
        ("[]", "object"),
        (json.dumps(BODY | {"state": None}), "state"),
        (json.dumps(BODY | {"questions": {}}), "questions"),
        (json.dumps(BODY | {"questions": {"q": {"type": "box"}}}), "box"),
        (json.dumps(wide(1)), "at least 2"),
        (json.dumps(wide(256)), "at most 255"),
    ],
    ids=["not JSON", "a list", "no state", "no questions", "unknown type", "one option", "too wide"],
)
def test_refuses_a_bad_body(servers, body, cause):
    response = servers["whole"].post("/v1/systemone", content=body)
    assert response.status_code == 422
    assert cause in response.json()["error"]["message"]


def test_the_tickets_tell_the_damaged_copy_from_the_whole_one(servers):
    folder = EXAMPLES / "tickets"
    cases = read_cases(folder / load_matrix(str(folder / "matrix.yaml")).suites["tickets"].file)
    routed = [case for case in cases if case.subset == "team"]

    def is_right(client, case):
        (question,) = case.questions
        body = {"state": case.state, "questions": {"q": {"type": "choice", "criteria": question.criteria}}}
        return ask(client, body)["q"]["choice"] == question.expected

    accuracy = {name: sum(is_right(client, case) for case in routed) / len(routed) for name, client in servers.items()}
    assert accuracy["whole"] > 0.7
    assert accuracy["damaged"] < 0.4


def convert(*args):
    return subprocess.run([sys.executable, EXAMPLES / "clinc150.py", *args], capture_output=True, text=True)


def test_clinc150_becomes_an_own_matrix(tmp_path):
    items = [[f"invented request {number}", f"intent_{number % 3}"] for number in range(9)]
    data = tmp_path / "data_full.json"
    data.write_text(json.dumps({"test": items}))
    matrix_file = convert(data, tmp_path / "out", "--items", "5").stdout.strip()
    cases = read_cases(tmp_path / "out" / load_matrix(matrix_file).suites["intents"].file)
    assert len(cases) == 5
    assert all([case.state, case.questions[0].expected] in items for case in cases)
    assert "--items takes 1 to 9" in convert(data, tmp_path / "out").stderr
    assert convert(tmp_path / "missing.json", tmp_path / "out").returncode == 2
