from urllib.parse import quote

import pytest

from dgem_matrix.redact import Redactor

URL = "https://7.eu-9.prediction.vertexai.goog/v1/projects/shop/locations/eu/endpoints/7/invoke"


@pytest.mark.parametrize(
    "form", [URL, URL.upper(), quote(URL, safe=""), URL.replace("/", r"\/"), "7.eu-9.prediction.vertexai.goog"]
)
def test_every_form_of_an_address(form):
    redactor = Redactor()
    redactor.add_address(URL, "<vertex:prod>")
    assert redactor.text(f"at {form}!") == "at <vertex:prod>!"


def test_a_short_host_is_hidden_only_as_a_word_and_only_once():
    redactor = Redactor()
    redactor.add_address("http://gpu:80", "<self-hosted:gpu>")
    once = redactor.text("gpu:80 has two gpus")
    assert once == redactor.text(once) == "<self-hosted:gpu> has two gpus"


def test_keys_values_and_broken_unicode():
    redactor = Redactor()
    redactor.add_token("s3cret-token")
    assert redactor.value({"xs3cret-tokenx": ["\ud800", 1]}) == {"x<TOKEN>x": ["?", 1]}


@pytest.mark.parametrize(
    ("path", "echo"),
    [
        ("/k7Qx2m/v1", "Cannot POST /k7Qx2m/v1/chat/completions"),
        ("/k7Qx2m/v1", "no tenant k7Qx2m"),
        ("/hunter/v1", "no route %2Fhunter%2Fv1"),
        ("/hunter", r"no route \/hunter\/health"),
    ],
)
def test_a_secret_in_a_short_path(path, echo):
    redactor = Redactor()
    redactor.add_address(f"http://gpu.example{path}", "<self-hosted:a>")
    assert path.split("/")[1] not in (once := redactor.text(echo)) and redactor.text(once) == once


def test_a_model_s_name_in_the_path_stays_in_answers():
    redactor = Redactor()
    redactor.add_address("https://x.example/openai/deployments/gpt-4o", "<self-hosted:a>")
    assert redactor.text("I am gpt-4o by openai, see /v1/models") == "I am gpt-4o by openai, see /v1/models"


@pytest.mark.parametrize("piece", [slice(30), slice(12), slice(-12, None), slice(9, 25)])
def test_a_piece_of_a_key(piece):
    key, redactor = "sk-proj-Zq81LmXw0TtR4vBn7KcY2hGd9sJf5uPe3aNo6iWx", Redactor()
    redactor.add_token(key)
    assert redactor.text(f"Incorrect key: {key[piece]}***") == "Incorrect key: <TOKEN>***"
