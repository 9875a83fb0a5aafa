"""Google's access and ID tokens, from Application Default Credentials, the metadata server or gcloud. It all blocks."""

import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from functools import partial
from typing import Any

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
TIMEOUT = 30.0
ASSUMED_LIFETIME = 600.0  # gcloud does not say how long an access token from its cache has left


class NoToken(Exception):
    """Its text may hold the audience, so it has to be redacted."""


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires: float  # on the wall clock, which also runs while a laptop sleeps


def _id_token(value: str) -> Token:
    from google.auth import jwt

    return Token(value, float(jwt.decode(value, verify=False)["exp"]))  # type: ignore[no-untyped-call]


def _gcloud(*args: str) -> str:
    program = shutil.which("gcloud")
    if program is None:
        raise NoToken("no credentials were found: no Application Default Credentials, no metadata server, no gcloud")
    command = [program, "auth", *args, "--quiet"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT)
    if done.returncode or not re.fullmatch(r"[!-~]+", done.stdout.strip()):
        raise NoToken(f"gcloud gave none: {done.stderr}")
    return done.stdout.strip()


def _from_gcloud(audience: str | None) -> Token:
    if audience is None:
        return Token(_gcloud("print-access-token"), time.time() + ASSUMED_LIFETIME)
    try:
        return _id_token(_gcloud("print-identity-token", f"--audiences={audience}"))
    except NoToken:  # a user account takes no audience
        return _id_token(_gcloud("print-identity-token"))


def _request() -> Any:
    from google.auth.transport.requests import Request

    send: Any = Request()

    def bounded(*args: Any, timeout: float | None = None, **options: Any) -> Any:
        return send(*args, timeout=min(timeout or TIMEOUT, TIMEOUT), **options)

    bounded.session = send.session  # type: ignore[attr-defined]  # google-auth mounts its mutual TLS there
    return bounded


def _for_audience(credentials: Any, audience: str) -> Any:
    """None for credentials that cannot choose an audience."""
    from google.auth import compute_engine, impersonated_credentials
    from google.oauth2 import service_account

    make: Any
    if isinstance(credentials, compute_engine.Credentials):
        make = compute_engine.IDTokenCredentials
        return make(_request(), audience, use_metadata_identity_endpoint=True)
    if isinstance(credentials, service_account.Credentials):
        make = service_account.IDTokenCredentials
        return make(credentials.signer, credentials.service_account_email, credentials._token_uri, audience)
    if isinstance(credentials, impersonated_credentials.Credentials):
        make = impersonated_credentials.IDTokenCredentials
        return make(credentials, audience, include_email=True)
    return None


def _refreshed(credentials: Any) -> Token:
    credentials.refresh(_request())
    expiry = credentials.expiry
    return Token(
        credentials.token, expiry.replace(tzinfo=UTC).timestamp() if expiry else time.time() + ASSUMED_LIFETIME
    )


def _of_user(credentials: Any) -> Token:
    credentials.refresh(_request())
    if not getattr(credentials, "id_token", None):
        raise NoToken("these Application Default Credentials give no ID token; impersonate a service account")
    return _id_token(credentials.id_token)


def find_source(audience: str | None) -> Callable[[], Token]:
    """What mints ID tokens for the audience, or access tokens if it is None."""
    import google.auth
    from google.auth.exceptions import DefaultCredentialsError

    logging.getLogger("google.auth").setLevel(logging.CRITICAL)  # its warnings repeat the audience
    try:
        credentials, _ = google.auth.default(scopes=SCOPES, request=_request())
    except DefaultCredentialsError:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):  # whoever named a file wants no other identity
            raise NoToken("GOOGLE_APPLICATION_CREDENTIALS does not name a readable credentials file") from None
        return partial(_from_gcloud, audience)
    if audience is None:
        return partial(_refreshed, credentials)
    bound = _for_audience(credentials, audience)
    return partial(_refreshed, bound) if bound else partial(_of_user, credentials)
