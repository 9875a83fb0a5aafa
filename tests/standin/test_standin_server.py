import base64
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.standin import timing
from dgem_matrix.standin.engine import Engine
from dgem_matrix.standin.server import CHAT, SYSTEMONE, running
from dgem_matrix.standin.settings import Settings
from tests.standin.asking import body_of, chat_body, choices, decide, key_of

QUICK = Settings(speed=0)
TRIAGE = Case(
    "triage",
    "The heater stopped.",
    (
        Question("act", "noul", "Act today?", expected="yes"),
        Question("crew", "choice", "Who goes?", {"pests": None, "heating": "boilers"}, "heating"),
        Question("harm", "score", "How bad?", ["none", "some", "severe"], "1"),
    ),
)
NOTES = choices(40)
KEY = key_of([TRIAGE], 1.0)
KEY.add(NOTES)
BOOLEAN = {"id": "a", "type": "boolean"}


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def server(client):
    with running(KEY, QUICK) as server:
        client.base_url = server.url
        yield server


def content(response):
    return json.loads(response.json()["choices"][0]["message"]["content"])


def test_systemone_envelope(server, client):
    response = client.post(SYSTEMONE, json=body_of(TRIAGE))
    act, crew, harm = response.json()["answers"].values()
    assert act["noul"] == act["probabilities"]["true"] == act["confidence"] > 0.9
    assert (crew["choice"], list(crew["probabilities"])) == ("heating", ["pests", "heating"])
    assert harm["legend"] == {"0": "none", "1": "some", "2": "severe"}
    assert harm["score"] == pytest.approx(1, abs=0.05)
    assert response.headers["Server-Timing"] == f"decide;dur={response.headers['X-Inference-Time-Ms']}"
    assert server.requests == 1


def test_chat_knows_the_same_questions_under_other_ids_and_shapes(server, client):
    questions = [
        {"id": "a", "type": "boolean", "instructions": "Act today?"},
        {"id": "b", "type": "choice", "instructions": "Act today?", "options": ["no", {"name": "yes"}]},
        {"id": "c", "type": "score", "instructions": "How bad?", "levels": ["none", "some", "severe"]},
    ]
    reply = content(client.post(CHAT, json=chat_body(questions, json.dumps({"state": TRIAGE.state}), samples="4")))
    a, b, c = reply["answers"].values()
    assert (a["label"], b["label"], b["choice"], c["label"], c["level"]) == ("yes", "B", "yes", "2", "some")
    assert (a["agreement"], reply["diagnostics"]["timing"]["reads"]) == (1, 4)


def test_key_order_of_a_state_does_not_matter(server, client):
    server.settings = replace(QUICK, noise=0)
    case = NOTES[0]
    question = {"id": "z", "type": "choice", "instructions": "Which?", "options": case.questions[0].labels}
    chat = content(client.post(CHAT, json=chat_body([question], json.dumps(case.state, sort_keys=True))))
    direct = client.post(SYSTEMONE, json=body_of(case)).json()
    assert chat["answers"]["z"]["probabilities"] == direct["answers"]["q"]["probabilities"]


def test_images_tell_cases_apart_however_they_are_sent(tmp_path, client):
    colours, cases = ["red", "green", "blue"], []
    for colour in colours:
        Image.new("RGB", (2, 2), colour).save(path := tmp_path / f"{colour}.png")
        cases.append(
            Case(colour, {}, (Question("q", "choice", "Hue?", dict.fromkeys(colours), colour),), images=(path,))
        )
    with running(key_of(cases, 1.0), QUICK) as server:
        for case in cases:
            png = case.images[0].read_bytes()
            url = "data:image/png;base64," + base64.b64encode(png).decode()
            parts = [{"type": "text", "text": "{}"}, {"type": "image_url", "image_url": {"url": url}}]
            question = {"id": "q", "type": "choice", "instructions": "Hue?", "options": colours}
            files = {"request": (None, json.dumps(body_of(case))), "image": ("a.png", png, "image/png")}
            replies = [
                client.post(server.url + SYSTEMONE, json=body_of(case, images=[url])).json(),
                client.post(server.url + SYSTEMONE, files=files).json(),
                content(client.post(server.url + CHAT, json=chat_body([question], parts))),
            ]
            assert [reply["answers"]["q"]["choice"] for reply in replies] == [case.id] * 3


@pytest.mark.parametrize(("wanted", "reads"), [("yes", 2), ("no", 1)])
def test_ask_if(server, client, wanted, reads):
    body = body_of(TRIAGE)
    body["questions"]["crew"]["ask_if"] = {"act": [wanted]}
    reply = client.post(SYSTEMONE, json=body).json()
    assert reply["diagnostics"]["timing"]["reads"] == reads
    assert (reply["answers"]["crew"] is None) == ("crew" in reply["diagnostics"]["skipped"]) == (wanted == "no")


@pytest.mark.parametrize(("nouls", "isolate", "reads"), [(2, "auto", 2), (2, "none", 1), (4, "auto", 1), (4, "all", 4)])
def test_isolation(server, client, nouls, isolate, reads):
    body = {"state": "s", "isolate": isolate, "questions": {f"q{n}": {"type": "noul"} for n in range(nouls)}}
    assert client.post(SYSTEMONE, json=body).json()["diagnostics"]["timing"]["reads"] == reads


@pytest.mark.parametrize(
    ("change", "marker"),
    [
        ({"questions": {"q": {"type": "choice", "criteria": {str(n): None for n in range(27)}}}}, "at most 26 alt"),
        ({"questions": {"q": {"type": "score", "criteria": ["one"]}}}, "needs at least two alternatives"),
        ({"questions": {"q": {"type": "choice"}}}, "choice criteria must"),
        ({"questions": {"q": {"type": "banana"}}}, "unknown type"),
        ({"questions": {"q": {"type": "noul", "depends_on": ["q"]}}}, "cycle"),
        ({"questions": {f"q{n}": {"type": "noul"} for n in range(65)}}, "at most 64 questions"),
        ({"questions": {}}, "questions: needs a non-empty map"),
        ({"state": None}, "state: required"),
        ({"samples": 0}, "samples must be a positive count"),
        ({"layout": "sideways"}, "layout must be"),
        ({"images": ["picture.png"]}, "images[0]"),
    ],
)
def test_bad_schemas(server, client, change, marker):
    response = client.post(SYSTEMONE, json=body_of(TRIAGE) | change)
    assert (response.status_code, response.json()["error"]["type"]) == (422, "validation_error")
    assert marker in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("body", "marker"),
    [
        ("{not json", "invalid body: "),
        ('{"messages": []}', "exactly two messages"),
        (json.dumps(chat_body([BOOLEAN], "prose")), "system must be a JSON question schema"),
        (json.dumps(chat_body([])), "needs a non-empty questions array"),
        (json.dumps(chat_body([BOOLEAN, BOOLEAN])), "duplicate question id"),
    ],
)
def test_bad_chat_requests(server, client, body, marker):
    response = client.post(CHAT, content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")
    assert marker in response.text


def test_any_value_in_any_field_gets_an_answer_or_a_refusal(server, client):
    leaves = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
    fields = "type instructions criteria options levels id depends_on ask_if samples think images isolate labels"

    @given(st.sampled_from(fields.split()), leaves | st.lists(leaves) | st.dictionaries(st.text(max_size=2), leaves))
    def check(name, value):
        question = {"id": "q", "type": "score", "criteria": [1, 2], "levels": [1, 2], name: value}
        direct = {"state": "s", "questions": {"q": question}, name: value}
        assert client.post(SYSTEMONE, json=direct).status_code in (200, 422)
        assert client.post(CHAT, json=chat_body([question], **{name: value})).status_code in (200, 400)

    check()


def test_transport_quirks(server, client):
    assert client.get("/health?x=1").status_code == client.post(SYSTEMONE + "/", json={}).status_code == 404
    assert client.post(SYSTEMONE, content=iter([json.dumps(body_of(TRIAGE)).encode()])).status_code == 400
    with pytest.raises(httpx.TransportError):
        client.post(SYSTEMONE, json=[])


@pytest.mark.parametrize(("generation", "statuses"), [("0.3", [502, 502]), ("later", [422, 400])])
def test_a_long_prompt_is_refused_as_its_generation_does(server, client, generation, statuses):
    server.settings = replace(QUICK, generation=generation)
    state = json.dumps("word " * 7000)
    responses = [
        client.post(SYSTEMONE, json=body_of(replace(TRIAGE, state=state))),
        client.post(CHAT, json=chat_body([BOOLEAN], state)),
    ]
    assert [response.status_code for response in responses] == statuses
    assert all("upstream 400: " in r.text and "maximum context length" in r.text for r in responses)


def test_keys(server, client):
    server.settings = replace(QUICK, api_key="one", server_key="two,three")
    bearer, second = {"Authorization": "Bearer one"}, {"X-DGem-Key": "three"}
    statuses = [client.post(SYSTEMONE, json=body_of(TRIAGE), headers=h).status_code for h in (bearer, second)]
    assert statuses == [401, 401]
    assert client.post(SYSTEMONE, json=body_of(TRIAGE), headers=bearer | second).status_code == 200
    assert client.get("/health").json()["simulated"] is True


def test_injected_faults_leave_the_answers_as_they_were(client):
    def ask_all(settings):
        answers, failures = [], []
        with running(KEY, settings) as server:
            for case in NOTES:
                while (response := client.post(server.url + SYSTEMONE, json=body_of(case))).is_error:
                    failures.append((response.status_code, response.headers.get("Retry-After")))
                answers.append(response.json()["answers"])
        return answers, set(failures)

    answers, failures = ask_all(replace(QUICK, rate_limit=0.2, retry_after=2, errors=0.3))
    assert failures == {(429, "2"), (500, None), (502, None), (503, None)}
    assert ask_all(QUICK) == (answers, set())


def test_a_cold_start_holds_decisions_and_a_full_queue_gives_503(server, client):
    server.settings = replace(QUICK, cold_start=600, max_inflight=1, queue_wait=0.02)
    health = client.get("/health").json()
    assert (health["status"], health["vllm_ready"], "warmed" in health) == ("ok", False, False)
    assert client.get("/ready").status_code == 503

    def ask(_):
        response = client.post(SYSTEMONE, json=body_of(TRIAGE))
        server.settings = replace(server.settings, cold_start=0)
        return response.status_code

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(ask, range(2))) == [200, 503]
    assert server.peak_in_flight == 2
    assert client.get("/health").json()["vllm_ready"] is True


@pytest.mark.parametrize(("count", "samples", "published"), [(1, 1, 54), (5, 1, 58), (10, 1, 62), (5, 4, 96)])
def test_the_latency_model_gives_the_published_times(count, samples, published):
    question = Question("q", "noul", "Does the writer of this ticket ask for their money back, now or later on?")
    case = Case("c", "ticket " * 20, tuple(replace(question, id=f"q{n}") for n in range(count)))
    assert timing.idle_ms(decide(Engine(KEY), case, QUICK, samples=samples)) == pytest.approx(published, abs=1.5)
