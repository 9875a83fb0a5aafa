"""Targets as users write them: `name=URL[#k=v&k=v]`, `name=module:function`, or in a file. No message repeats a URL."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import Field, ValidationError, model_validator

from dgem_matrix import inputs, limits
from dgem_matrix.client.target import Target
from dgem_matrix.definition.base import NAME_PATTERN, Name, Parameters, Prompt, Strict
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import present
from dgem_matrix.protocols.base import Protocol
from dgem_matrix.registry import PROTOCOLS, competitor_defaults
from dgem_matrix.syntax.yaml_text import line_of
from dgem_matrix.user_code import FUNCTION_NAME

_URL_FORM = "the URL should look like http://HOST:PORT or https://HOST/PATH"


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


def _base(url: str, name: str, protocol: Protocol) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and _is_host(parts) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or re.search(r'[\s<>"\\^`{|}]', url):
        raise InputError(f"target {name}: {_URL_FORM}")
    if "@" in parts.netloc:
        raise InputError(f"target {name}: the URL takes no password; name a key with #key_env=VARIABLE")
    return f"{parts.scheme}://{parts.netloc.lower()}{protocol.base_path(parts.path.rstrip('/'))}"


def _fragment(text: str, name: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in filter(None, text.split("&")):
        key, equals, value = pair.partition("=")
        if not equals or key in values or not re.fullmatch(r"[A-Za-z_-]{1,20}", key):  # or it could be a token
            raise InputError(f"target {name}: options follow `#` as key=value, joined by `&`, each once")
        values[key] = unquote(value)
    return values


def is_function(place: str) -> bool:
    return re.fullmatch(FUNCTION_NAME, place.partition("#")[0]) is not None


def check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > 64:
        raise InputError("a target's name takes up to 64 letters and digits, joined by single `.`, `_` or `-`")
    return name


def parse_target(text: str, protocol: str = "dgem", **options: object) -> Target:
    """`protocol` is the default. `options` win over those in the text."""
    name, equals, rest = (part.strip() for part in text.partition("="))
    if not equals or "://" in name:
        raise InputError("a target is written name=URL, such as prod=http://localhost:8080")
    check_name(name)
    place, _, fragment = rest.partition("#")
    if "://" not in place and not is_function(place):  # then the name could be a token, pasted with its closing `=`
        raise InputError(f"a target is written name=URL or name=module:function, and {_URL_FORM}")
    given = {"protocol": "function" if is_function(place) else protocol} | _fragment(fragment, name) | options
    spoken = PROTOCOLS.get(str(given["protocol"]))
    if spoken is None or is_function(place) != (given["protocol"] == "function"):
        raise InputError(
            f"target {name}: option protocol: for a URL, one of {', '.join(sorted(PROTOCOLS.keys() - {'function'}))}"
        )
    try:
        parsed = spoken.options.model_validate(given)
    except ValidationError as error:
        raise InputError(f"target {name}: option {inputs.explain(error, spoken.options)[1]}") from None
    base = place if is_function(place) else _base(place, name, spoken)
    target = Target(name, base, spoken, parsed, query=place.partition("?")[2])
    on_this_machine = target.host in ("localhost", "127.0.0.1", "::1")
    if target.google_auth != "none" and not (target.base.startswith("https://") or on_this_machine):
        raise InputError(f"target {name}: a Google token is sent only over https")
    return target


def parse_competitor(text: str, checkout: Path) -> Target:
    """Another model, which gets no verdict. Its profile gives the defaults of `model` and `max_options`."""
    target = parse_target(text, "systemone")
    given = target.options.model_dump(exclude_unset=True)
    if given["protocol"] == "dgem" or given.keys() & {"layout", "isolate", "catch_all", "noul_mode"}:
        raise InputError(f"competitor {target.name}: dgem's protocol and request options are only for a --target")
    defaults, serial = competitor_defaults(target.options.profile, checkout) if target.options.profile else ({}, False)
    return replace(
        target, options=target.protocol.options(**defaults | given), is_competitor=True, one_at_a_time=serial
    )


def listed_in_environment() -> list[str]:
    return [text for text in os.environ.get("MATRIX_TARGETS", "").split(",") if text.strip()]


class _Texts(Strict):
    parameters: Parameters = {}
    system: str | None = None
    prompt: Prompt | None = None
    headers: dict[str, str] = Field({}, description="By name: an environment variable, or text with ${VARIABLE}")


class ConfiguredTarget(_Texts):
    url: str | None = None
    adapter: str | None = None
    model: str | None = Field(None, min_length=1)
    key_env: str | None = None
    key_header: str | None = None
    rpm: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _one_way_to_ask(self) -> Self:
        if (self.url is None) == (self.adapter is None):
            raise ValueError("takes either `url` or `adapter`")
        if self.adapter is not None and not is_function(self.adapter):
            raise ValueError("`adapter` is written module:function")
        return self


class Config(_Texts):
    """Its own `parameters`, `system`, `prompt` and `headers` are for every model that does not set them."""

    models: dict[Name, ConfiguredTarget] = Field(min_length=1)


def read_config(path: Path | None) -> dict[str, Target]:
    if path is None:
        return {}
    config = inputs.read_document(path, Config, limits.MATRIX_FILE_BYTES, typed=("parameters",))
    targets = {}
    for name, entry in config.models.items():
        options = entry.model_dump(include={"model", "key_env", "key_header", "rpm"}, exclude_none=True)
        try:
            target = parse_target(f"{name}={entry.url or entry.adapter}", "openai", **options)
        except InputError as error:
            line = line_of(inputs.read_text(path, limits.MATRIX_FILE_BYTES), ("models", name, "url"))
            raise InputError(f"{path}:{line}: {error}") from None
        targets[name] = replace(
            target,
            parameters=config.parameters | entry.parameters,
            system=entry.system or config.system,
            prompt=entry.prompt or config.prompt,
            headers=config.headers | entry.headers,
        )
    return targets


def named_targets(texts: Sequence[str], settings: RunSettings) -> list[Target]:
    """All in `--config`, unless some are chosen by their bare names, and those that are written out."""
    configured = read_config(settings.config)
    protocol = "dgem" if settings.command == "run" and settings.matrix != "serving" else "openai"
    chosen = [configured[text] for text in texts if text in configured] or list(configured.values())
    return chosen + [parse_target(text, protocol) for text in texts if text not in configured]


def with_flags(target: Target, settings: RunSettings) -> Target:
    """`--parameter`, `--system` and `--prompt` win over a target's own."""
    system, prompt = settings.system_text or target.system, settings.template or target.prompt
    if "chat" not in target.protocol.offers:
        if system or prompt:
            raise InputError(f"target {target.name}: its protocol takes no system message and no prompt")
        return replace(target, parameters=target.parameters | settings.parameter)
    parameters = target.parameters | present(max_tokens=target.options.max_tokens) | settings.parameter
    return replace(target, parameters=parameters, system=system, prompt=prompt)
