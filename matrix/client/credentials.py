"""Which secret goes to which target."""

import os
import re
from contextlib import suppress
from urllib.parse import unquote_plus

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


_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_OUR_HEADERS = ("host", "content-length", "content-type", "transfer-encoding", "accept-encoding", "connection")
_SHORTEST_SECRET = 6  # a shorter value, such as `1` or `prod`, is common in answers


def _header_name(name: str, target: Target) -> str:
    if not _HEADER_NAME.fullmatch(name) or name.lower() in _OUR_HEADERS:
        raise InputError(
            f"target {target.name}: a header's name takes letters, digits and dashes, and is not HTTP's own"
        )
    return name.lower()


def _template(written: str) -> str:
    """A header's value is written as a variable's name, or as text with `${NAME}` in it."""
    return written if "$" in written else f"${{{written}}}"


def _secrets_in(written: str) -> list[str]:
    return [_secret(braced or bare) for braced, bare in _VARIABLE.findall(_template(written))]


def _own_headers(target: Target) -> dict[str, str]:
    """No message repeats a value: it may be the secret itself."""
    headers = {}
    for name, written in target.headers.items():
        header, values = _header_name(name, target), _secrets_in(written)
        if not (values and all(values) and written.isascii() and written.isprintable()):
            raise InputError(
                f"target {target.name}: header {name} takes the name of an environment variable that is set"
            )
        headers[header] = _VARIABLE.sub(lambda match: _secret(match[1] or match[2]), _template(written)).strip()
    return headers


def credential_headers(target: Target) -> dict[str, str]:
    if target.options.key_env:
        token = _secret(target.options.key_env)
        if not token:  # the option is not repeated: people paste the key itself there
            raise InputError(f"target {target.name}: the variable that `key_env` names is not set")
    else:
        shared = None if target.is_competitor else target.protocol.token_variable
        token = _secret(shared) if shared else ""
    keys = {header: _secret(name).split(",")[0].strip() for header, name in target.protocol.key_headers.items()}
    if target.options.key_header and not token:
        raise InputError(f"target {target.name}: `key_header` needs a key; add key_env=VARIABLE")
    if target.options.key_header:
        keys[_header_name(target.options.key_header, target)] = token
    elif token:
        keys["authorization"] = f"Bearer {token}"
    return {header: value for header, value in keys.items() if value} | _own_headers(target)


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


def _hide_query(query: str, redactor: Redactor) -> None:
    """Names, such as `subscription-key`, and Azure's version, which is a date, may well be in an answer."""
    for pair in (*query.split("&"), *map(unquote_plus, query.split("&"))):
        name, equals, value = pair.partition("=")
        secret = value if equals else name
        if len(secret) >= _SHORTEST_SECRET and name != "api-version":
            redactor.add_token(secret)
        elif equals:
            redactor.add_phrase(pair)


def hide(target: Target, redactor: Redactor) -> None:
    proxy_for(target.base)  # refuses one that cannot be used
    redactor.add_address(target.base, target.placeholder)
    if target.kind == "cloudrun":
        redactor.add_address(target.audience, target.placeholder)
    own = _own_headers(target)
    for header, value in credential_headers(target).items():
        if header not in own:
            redactor.add_token(value.removeprefix("Bearer "))
    for value in (value for written in target.headers.values() for value in _secrets_in(written)):
        secret = re.sub(r"^(Bearer|Basic) ", "", value)
        if len(secret) >= _SHORTEST_SECRET:
            redactor.add_token(secret)
    _hide_query(target.query, redactor)
