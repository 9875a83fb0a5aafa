import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix.client.credentials import credential_headers
from dgem_matrix.dgem.systemone import request_options
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import InputError

VERTEX = "https://1.us-central1-2.prediction.vertexai.goog/v1/projects/p/locations/l/endpoints/1/invoke"


@pytest.mark.parametrize(
    ("url", "base", "kind"),
    [
        ("http://gpu:8080/v1/", "http://gpu:8080", "self-hosted"),
        ("HTTPS://Svc-abc.a.run.app/", "https://svc-abc.a.run.app", "cloudrun"),
        (VERTEX, VERTEX, "vertex"),
        ("https://example.test/x.run.app", "https://example.test/x.run.app", "self-hosted"),
        ("https://a.run.app.example.test", "https://a.run.app.example.test", "self-hosted"),
        ("http://[::1]:80", "http://[::1]:80", "self-hosted"),
    ],
)
def test_base_and_kind(url, base, kind):
    target = parse_target(f"a={url}#layout=schema_first")
    assert (target.base, target.kind, request_options(target)) == (base, kind, {"layout": "schema_first"})
    assert target.host not in repr(target)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("http://secret-host", "name=URL"),
        ("http://secret-host#layout=schema_first", "name=URL"),
        ("a=secret-host:8080", "should look like"),
        ("a=http://secret-host:99999", "should look like"),
        ("a=http://me:pw@secret-host", "no password"),
        ("a=secret-host:8080?key=1", "should look like"),
        ("a__b=http://secret-host", "name takes"),
        ("../a=http://secret-host", "name takes"),
        ("a=http://secret-host#layuot=schema_first", "did you mean 'layout'"),
        ("a=http://secret-host#isolate=some", "isolate"),
        ("a=http://secret-host#layout", "key=value"),
    ],
)
def test_a_bad_target_is_refused_without_repeating_its_address(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse_target(text)
    assert "secret-host" not in str(refusal.value)


@given(st.sampled_from(["", "a=", "a=http://", "a=https://h#", "a=http://h:"]), st.text(max_size=30))
def test_any_text_is_a_target_or_a_clear_refusal(start, rest):
    try:
        assert parse_target(start + rest).base.startswith("http")
    except InputError as refusal:
        assert "target" in str(refusal)


def test_a_key_of_its_own_replaces_the_shared_token(monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "shared\n")
    monkeypatch.setenv("DGEM_SERVER_KEY", "first, second")
    monkeypatch.setenv("OWN", "own")
    assert credential_headers(parse_target("a=http://h")) == {"authorization": "Bearer shared", "x-dgem-key": "first"}
    assert credential_headers(parse_target("a=http://h#key_env=OWN&protocol=systemone")) == {
        "authorization": "Bearer own"
    }
    with pytest.raises(InputError, match="not set"):
        credential_headers(parse_target("a=http://h#key_env=UNSET"))
