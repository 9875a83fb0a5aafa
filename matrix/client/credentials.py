"""Which secret goes to which target."""

import os
from contextlib import suppress

from dgem_matrix import limits
from dgem_matrix.client.google import NoToken
from dgem_matrix.client.target import Target
from dgem_matrix.client.tokens import keeper
from dgem_matrix.errors import InputError, TargetStopped
from dgem_matrix.proxies import proxy_for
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
        shared = None if target.is_competitor else target.protocol.token_variable
        token = _secret(shared) if shared else ""
    keys = {header: _secret(name).split(",")[0].strip() for header, name in target.protocol.key_headers.items()}
    return {header: value for header, value in {"authorization": token and f"Bearer {token}", **keys}.items() if value}


class Credentials:
    def __init__(self, fixed: dict[str, str], rejection_hint: str = "check #key_env") -> None:
        self._fixed = fixed
        self.rejection_hint = rejection_hint

    def check(self) -> None:
        """Blocks, and raises InputError if there is nothing to send."""

    async def headers(self) -> dict[str, str]:
        return self._fixed

    async def renewed(self, rejected: dict[str, str]) -> dict[str, str] | None:
        """Other headers to try after a 401, if there are any."""
        return None


class GoogleCredentials(Credentials):
    def __init__(self, target: Target, fixed: dict[str, str], redactor: Redactor) -> None:
        super().__init__(fixed, "its Google token was rejected; check the account, and #auth")
        self._name = target.name
        self._keeper = keeper(target.audience if target.google_auth == "id-token" else None)
        self._redactor = redactor

    def _cause(self, error: NoToken) -> str:
        return f"no Google token: {' '.join(self._redactor.text(str(error)).split())[: limits.ERROR_CHARS]}"

    def check(self) -> None:
        try:
            self._keeper.check()
        except NoToken as error:
            raise InputError(
                f"target {self._name}: {self._cause(error)}\nRun `gcloud auth application-default login`, "
                "set DGEM_MATRIX_TOKEN, or add #auth=none to a target that is open to all"
            ) from None

    async def headers(self) -> dict[str, str]:
        try:
            token = await self._keeper.token()
        except NoToken as error:
            raise TargetStopped(self._cause(error)) from None
        self._redactor.add_token(token)
        return self._fixed | {"authorization": f"Bearer {token}"}

    async def renewed(self, rejected: dict[str, str]) -> dict[str, str] | None:
        with suppress(NoToken):
            await self._keeper.replace(rejected["authorization"].removeprefix("Bearer "))
        headers = await self.headers()
        return None if headers == rejected else headers


def credentials_for(target: Target, redactor: Redactor) -> Credentials:
    """A token that the user gave wins over one from Google."""
    fixed = credential_headers(target)
    if "authorization" in fixed or target.google_auth == "none":
        return Credentials(fixed, " or ".join(filter(None, ("check #key_env", target.protocol.token_variable))))
    return GoogleCredentials(target, fixed, redactor)


def hide(target: Target, redactor: Redactor) -> None:
    proxy_for(target.base)  # refuses one that cannot be used
    redactor.add_address(target.base, target.placeholder)
    if target.kind == "cloudrun":
        redactor.add_address(target.audience, target.placeholder)
    for value in credential_headers(target).values():
        redactor.add_token(value.removeprefix("Bearer "))
