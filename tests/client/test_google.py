"""Google tokens, minted by google-auth from loopback mocks. Nothing is sent to the Vertex and Cloud Run names here."""

import asyncio
import base64
import itertools
import json
import socket
import threading
import time
from contextlib import aclosing
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from dgem_matrix.client import tokens
from dgem_matrix.client.credentials import credentials_for, hide
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import Slots
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_competitor, parse_target
from dgem_matrix.errors import InputError, TargetStopped
from dgem_matrix.redact import Redactor
from tests.support.command import executable
from tests.support.scripted import own_matrix, scripted

VERTEX = "https://1.eu-2.prediction.vertexai.goog/v1/projects/p/locations/eu/endpoints/1/invoke"
SERVICE, TAGGED = "https://svc-abc-uc.a.run.app", "https://canary---svc-abc-uc.a.run.app"
ACCOUNT = "matrix@project.iam.test"
USER = {"type": "authorized_user", "client_id": "client", "client_secret": "secret", "refresh_token": "refresh"}
SERIAL = itertools.count()


def id_token(audience):
    claims = {"aud": audience, "exp": int(time.time()) + 3600, "serial": next(SERIAL)}
    parts = (json.dumps({"alg": "RS256"}), json.dumps(claims), "signature")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def google(request):
    """The metadata server, the OAuth token endpoint and the IAM credentials service."""
    url, access = urlsplit(request.path), {"access_token": f"access-{next(SERIAL):04}", "expires_in": 3600}
    as_json = {"content-type": "application/json", "metadata-flavor": "Google"}
    if url.path == "/token":
        assertion = parse_qs(request.content.decode()).get("assertion")
        audience = jwt.decode(assertion[0], verify=False).get("target_audience") if assertion else USER["client_id"]
        return 200, access | {"id_token": id_token(audience)}
    if url.path == "/generateAccessToken":
        return 200, {"accessToken": access["access_token"], "expireTime": "2100-01-01T00:00:00Z"}
    if url.path == "/generateIdToken":
        return 200, {"token": id_token(request.json["audience"])}
    if url.path.endswith("/token"):
        return 200, access, as_json
    if url.path.endswith(("/default/", f"/{ACCOUNT}/")):
        return 200, {"email": ACCOUNT, "scopes": []}, as_json
    text = id_token(parse_qs(url.query)["audience"][0]) if url.path.endswith("/identity") else "googleapis.com"
    return 200, text.encode(), as_json | {"content-type": "text/plain"}


@pytest.fixture(autouse=True)
def mock(monkeypatch, tmp_path):
    """A machine with no credentials, on which every address that google-auth knows is the mock's."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **options):
        assert host == "127.0.0.1"
        return resolve(host, *args, **options)

    with scripted(google) as server:
        host = urlsplit(server.url).netloc
        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
        monkeypatch.setattr("google.auth.compute_engine._metadata._GCE_METADATA_HOST", host)
        monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{server.url}/token")
        monkeypatch.setattr("google.auth.iam._build_iam_endpoint", lambda *args: f"{server.url}/{args[-1]}")
        for name, value in {"GCE_METADATA_IP": host, "CLOUDSDK_CONFIG": tmp_path, "PATH": tmp_path / "bin"}.items():
            monkeypatch.setenv(name, str(value))
        tokens.keeper.cache_clear()
        yield server
    tokens.keeper.cache_clear()


@pytest.fixture
def metadata_server(monkeypatch):
    monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", False)


def service_account(url):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {"type": "service_account", "private_key": key.decode(), "client_email": ACCOUNT, "token_uri": url}


def fake_gcloud(folder, takes_audience):
    script = f"""
import sys
if sys.argv[2] == "print-access-token":
    print("access-gcloud")
elif "--audiences={SERVICE}" not in sys.argv:
    print({id_token(USER["client_id"])!r})
elif {takes_audience}:
    print({id_token(SERVICE)!r})
else:
    sys.exit("Invalid account type for --audiences")
"""
    executable(folder / "bin" / "gcloud", script)


async def bearer(url, redactor=None):
    headers = await credentials_for(parse_target(f"a={url}"), redactor or Redactor()).headers()
    return headers.get("authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize("source", ["metadata", "account", "impersonated", "user", "gcloud account", "gcloud user"])
async def test_each_source_gives_both_tokens(source, mock, request, monkeypatch, tmp_path):
    if source == "metadata":
        request.getfixturevalue("metadata_server")
    elif source.startswith("gcloud"):
        fake_gcloud(tmp_path, takes_audience=source == "gcloud account")
    else:
        info = service_account(f"{mock.url}/token") if source == "account" else USER
        if source == "impersonated":
            url = f"https://iam.test/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken"
            info = {"type": "impersonated_service_account", "source_credentials": USER}
            info["service_account_impersonation_url"] = url
        (tmp_path / "application_default_credentials.json").write_text(json.dumps(info))
    redactor = Redactor()
    access, identity = await bearer(VERTEX, redactor), await bearer(TAGGED, redactor)
    assert access.startswith("access-")
    assert jwt.decode(identity, verify=False)["aud"] == (USER["client_id"] if "user" in source else SERVICE)
    assert redactor.text(f"{access} {identity}") == "<TOKEN> <TOKEN>"


async def test_who_gets_a_google_token(metadata_server, mock, monkeypatch, tmp_path):
    for url in ("https://model.test", "http://svc.a.run.app", "https://a.run.app.model.test", f"{SERVICE}#auth=none"):
        assert await bearer(url) == ""
    assert await credentials_for(parse_competitor(f"b={SERVICE}", tmp_path), Redactor()).headers() == {}
    with pytest.raises(InputError, match="only over https"):
        parse_target("a=http://model.test#auth=id-token")
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "given")
    assert (await bearer(VERTEX), mock.seen) == ("given", [])
    asked = parse_competitor("b=https://model.test:8443/path#auth=id-token", tmp_path)
    token = (await credentials_for(asked, Redactor()).headers())["authorization"].removeprefix("Bearer ")
    assert jwt.decode(token, verify=False)["aud"] == "https://model.test:8443"


async def test_a_refresh_stalls_no_request(metadata_server, mock, monkeypatch):
    (old,) = set(await asyncio.gather(*(bearer(VERTEX) for _ in range(20))))
    allowed = threading.Event()
    mock.script = lambda request: allowed.wait(60) and google(request)
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: time.time() + 1900))
    assert {await bearer(VERTEX) for _ in range(20)} == {old}
    allowed.set()
    async with asyncio.timeout(60):
        while await bearer(VERTEX) == old:
            await asyncio.sleep(0.01)
    assert sum("/token" in request.path for request in mock.seen) == 2


def endpoint_of(server):
    target, redactor = parse_target(f"a={server.url}#auth=id-token"), Redactor()
    return aclosing(Endpoint(target, credentials_for(target, redactor), Server(Slots(8)), redactor, RetryPolicy(0), 60))


async def test_a_rejected_token_is_replaced_once(metadata_server, mock):
    def first_token_is_revoked(request):
        return (401 if request.headers["authorization"] == server.seen[0].headers["authorization"] else 200), {}

    with scripted(first_token_is_revoked) as server:
        async with endpoint_of(server) as endpoint:
            replies = await asyncio.gather(*(endpoint.request("/x", {}) for _ in range(8)))
            assert {reply.status for reply in replies} == {200}
            assert sum("/identity" in request.path for request in mock.seen) == 2
            server.script, server.seen = lambda request: (401, {"error": request.headers["authorization"]}), []
            with pytest.raises(TargetStopped, match="HTTP 401: Bearer <TOKEN>; its Google token was rejected"):
                await endpoint.request("/x", {})
    assert len(server.seen) == 2


async def test_a_failing_source_stops_the_target_only_when_the_token_expires(metadata_server, mock, monkeypatch):
    with scripted(lambda request: (200, {})) as server:
        async with endpoint_of(server) as endpoint:
            await endpoint.request("/x", {})
            mock.script = lambda request: (403, {})
            monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: time.time() + 1900))
            assert (await endpoint.request("/x", {})).status == 200
            monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: time.time() + 3600))
            with pytest.raises(TargetStopped, match="no Google token"):
                await endpoint.request("/x", {})
    assert len(server.seen) == 2


def test_no_credentials_are_refused_before_the_run_starts(tmp_path, monkeypatch):
    settings = RunSettings(tier="T1", matrix=str(own_matrix(tmp_path)), out_dir=tmp_path / "run")
    plan = make_plan(settings, [parse_target(f"prod={TAGGED}")])
    fake_gcloud(tmp_path, takes_audience=True)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    with pytest.raises(InputError, match="GOOGLE_APPLICATION_CREDENTIALS does not name"), open_run(plan):
        pass
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    (tmp_path / "bin" / "gcloud").unlink()
    with pytest.raises(InputError, match="target prod: no Google token: no credentials were found"), open_run(plan):
        pass
    assert not (tmp_path / "run").exists()


def test_a_refusal_by_the_source_holds_no_address(metadata_server, mock):
    mock.script = lambda request: (404, {}) if "/identity" in request.path else google(request)
    target, redactor = parse_target(f"prod={TAGGED}"), Redactor()
    hide(target, redactor)
    with pytest.raises(InputError, match="<cloudrun:prod>") as refusal:
        credentials_for(target, redactor).check()
    assert "svc-abc" not in str(refusal.value)
