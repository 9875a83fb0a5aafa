"""Targets, written `name=URL[#k=v&k=v]`. No message here repeats a URL."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import Field, ValidationError

from dgem_matrix import inputs
from dgem_matrix.client.profile import Serving, read_profile
from dgem_matrix.definition.model import NAME_PATTERN, Strict
from dgem_matrix.errors import InputError

LETTERS = 26  # a dgem server, like our own lettered prompt, gives each option one
DEFAULT_MAX_OPTIONS = 255
_URL_FORM = "the URL should look like http://HOST:PORT or https://HOST/PATH"


class Options(Strict):
    protocol: Literal["dgem", "systemone", "openai"] = "dgem"
    layout: Literal["document_first", "schema_first"] | None = None
    isolate: Literal["auto", "noul", "none", "all"] | None = None
    catch_all: Literal["off", "final", "both", "verify"] | None = None
    noul_mode: Literal["noul", "choice"] | None = None
    profile: str | None = Field(None, min_length=1)
    model: str | None = Field(None, min_length=1)
    max_options: int | None = Field(None, ge=2)
    key_env: str | None = None
    auth: Literal["id-token", "access-token", "none"] | None = None  # which Google token; by default the host decides
    images: bool | None = None  # whether it can see; by default only a dgem server can
    rpm: float | None = Field(None, gt=0)  # requests a minute
    max_tokens: int | None = Field(None, ge=1)


@dataclass(frozen=True)
class Target:
    name: str
    base: str = field(repr=False)
    options: Options = field(default_factory=Options)
    is_competitor: bool = False
    one_at_a_time: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.base).hostname or ""

    @property
    def kind(self) -> Literal["vertex", "cloudrun", "self-hosted"]:
        if re.fullmatch(r".+\.prediction\.vertexai\.goog|([a-z0-9-]+-)?aiplatform\.googleapis\.com", self.host):
            return "vertex"
        return "cloudrun" if self.host.endswith(".run.app") else "self-hosted"

    @property
    def google_auth(self) -> Literal["id-token", "access-token", "none"]:
        if self.options.auth:
            return self.options.auth
        if self.is_competitor or self.kind == "self-hosted" or not self.base.startswith("https://"):
            return "none"
        return "access-token" if self.kind == "vertex" else "id-token"

    @property
    def audience(self) -> str:
        """Cloud Run wants the service's URL, also when a tagged revision is called."""
        if self.kind == "cloudrun":
            return f"https://{self.host.rpartition('---')[2]}"
        return "{}://{}".format(*urlsplit(self.base)[:2])

    def address_digest(self, salt: str) -> str:
        """Slow to compute, because an address is easy to guess."""
        return hashlib.scrypt(self.base.encode(), salt=salt.encode(), n=2**13, r=8, p=1, dklen=8).hex()

    @property
    def placeholder(self) -> str:
        return f"<{self.kind}:{self.name}>"

    @property
    def is_dgem(self) -> bool:
        return self.options.protocol == "dgem"

    @property
    def is_openai(self) -> bool:
        return self.options.protocol == "openai"

    @property
    def takes_images(self) -> bool:
        return self.is_dgem if self.options.images is None else self.options.images

    @property
    def max_options(self) -> int:
        if self.is_openai:
            return min(self.options.max_options or LETTERS, LETTERS)
        return self.options.max_options or (LETTERS if self.is_dgem else DEFAULT_MAX_OPTIONS)

    @property
    def request_options(self) -> dict[str, str]:
        return self.options.model_dump(include={"layout", "isolate"}, exclude_none=True)


def _is_host(parts: SplitResult) -> bool:
    """Raises ValueError for some that are not."""
    host = parts.hostname or ""
    if re.fullmatch(r"[0-9]+(\.[0-9]+){3}", host):
        return bool(IPv4Address(host))
    if host.isascii() and "xn--" not in host and not {"[", "]"} & set(parts.netloc):
        return bool(host.encode("idna"))
    import httpx  # slow to import, so it judges only the rare kinds of host

    try:
        return bool(httpx.URL(parts.geturl()).host)
    except httpx.InvalidURL:
        return False


def _base(url: str, name: str, options: Options) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and _is_host(parts) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or re.search(r'[\s<>"\\^`{|}]', url):
        raise InputError(f"target {name}: {_URL_FORM}")
    if "@" in parts.netloc or "?" in url:
        raise InputError(f"target {name}: the URL takes no password or query; name a key with #key_env=VARIABLE")
    path = parts.path.rstrip("/")
    path = (
        (path.removesuffix("/chat/completions") or "/v1") if options.protocol == "openai" else path.removesuffix("/v1")
    )
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def _options(fragment: str, name: str, protocol: str) -> Options:
    values: dict[str, str] = {}
    for pair in filter(None, fragment.split("&")):
        key, equals, value = pair.partition("=")
        if not equals or key in values or not re.fullmatch(r"[A-Za-z_-]{1,20}", key):  # or it could be a token
            raise InputError(f"target {name}: options follow `#` as key=value, joined by `&`, each once")
        values[key] = unquote(value)
    try:
        options = Options.model_validate({"protocol": protocol} | values)
    except ValidationError as error:
        raise InputError(f"target {name}: option {inputs.explain(error, Options)[1]}") from None
    if options.protocol == "openai" and (options.layout or options.isolate):
        raise InputError(f"target {name}: an openai server knows no `layout` or `isolate`")
    return options


def parse_target(text: str, protocol: str = "dgem") -> Target:
    name, equals, rest = (part.strip() for part in text.partition("="))
    if not equals or "://" in name:
        raise InputError("a target is written name=URL, such as prod=http://localhost:8080")
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > 64:
        raise InputError("a target's name takes up to 64 letters and digits, joined by single `.`, `_` or `-`")
    url, _, fragment = rest.partition("#")
    if "://" not in url:  # then the name could be a token, pasted with its closing `=`
        raise InputError(f"a target is written name=URL, and {_URL_FORM}")
    options = _options(fragment, name, protocol)
    target = Target(name, _base(url, name, options), options)
    on_this_machine = target.host in ("localhost", "127.0.0.1", "::1")
    if target.google_auth != "none" and not (target.base.startswith("https://") or on_this_machine):
        raise InputError(f"target {name}: a Google token is sent only over https")
    return target


def parse_competitor(text: str, checkout: Path) -> Target:
    """Another model on /v1/systemone. Its profile gives the defaults of `model` and `max_options`."""
    target = parse_target(text, "systemone")
    given = target.options.model_dump(exclude_unset=True)
    if given.get("protocol") == "dgem" or given.keys() & {"layout", "isolate", "catch_all", "noul_mode"}:
        raise InputError(f"competitor {target.name}: dgem's protocol and request options are only for a --target")
    serving = read_profile(target.options.profile, checkout).serving if target.options.profile else Serving()
    defaults = {"model": serving.model_field, "max_options": serving.max_choice_options}
    options = Options.model_validate(defaults | given)
    return Target(
        target.name, target.base, options, is_competitor=True, one_at_a_time=serving.concurrency_safe is False
    )


def listed_in_environment() -> list[str]:
    return [text for text in os.environ.get("MATRIX_TARGETS", "").split(",") if text.strip()]
