"""Which secret goes to which target."""

import os

from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.redact import Redactor


def _secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds characters that an HTTP header cannot carry")
    return value


def credential_headers(target: Target) -> dict[str, str]:
    if target.options.key_env:
        token = _secret(target.options.key_env)
        if not token:  # the option is not repeated: people paste the key itself there
            raise InputError(f"target {target.name}: the variable that `key_env` names is not set")
    else:
        token = "" if target.is_competitor else _secret("DGEM_MATRIX_TOKEN")
    server_key = _secret("DGEM_SERVER_KEY").split(",")[0].strip() if target.is_dgem else ""
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return headers | ({"x-dgem-key": server_key} if server_key else {})


class Credentials:
    def __init__(self, fixed: dict[str, str]) -> None:
        self._fixed = fixed

    async def headers(self) -> dict[str, str]:
        return self._fixed


def hide(target: Target, redactor: Redactor) -> None:
    redactor.add_address(target.base, target.placeholder)
    for value in credential_headers(target).values():
        redactor.add_token(value.removeprefix("Bearer "))
