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
