"""Targets by name: from the environment, or from Secret blocks on the Prefect server."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client

from dgem_matrix.client.target import Target
from dgem_matrix.engine.targets import listed_in_environment, parse_competitor, parse_target, read_config
from dgem_matrix.errors import InputError

_PREFIX = "dgem-matrix-target-"


def _block_name(name: str) -> str:
    """Block names take only lower-case letters, digits and dashes, so any other name gains a digest."""
    plain = re.sub(r"[^a-z0-9]", "-", name.lower())
    return _PREFIX + (plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}")


def _name_of(text: str) -> str:
    return text.partition("=")[0].strip()


def save_target(text: str, token: str | None = None) -> str:
    name = parse_target(text).name
    value = json.dumps({"target": text, "token": token})  # the API and the UI mask text, but not the fields of a dict
    Secret(value=value).save(_block_name(name), overwrite=True, _sync=True)  # type: ignore[call-arg]
    return name


def remove_target(name: str) -> None:
    if name not in saved_names():
        raise InputError(f"no saved target has that name; there are: {', '.join(saved_names()) or 'none'}")
    Secret.delete(_block_name(name), _sync=True)  # type: ignore[call-arg]


def saved_targets() -> dict[str, dict[str, str]]:
    query = {"block_documents": {"name": {"like_": _PREFIX}}, "include_secrets": True}
    with get_client(sync_client=True) as client:
        blocks = client.request("POST", "/block_documents/filter", json=query).json()
    saved = {}
    for block in blocks:
        with suppress(KeyError, TypeError, ValueError):  # someone else's block with a name like ours
            value = json.loads(block["data"]["value"])
            saved[_name_of(value["target"])] = value
    return saved


def saved_names() -> list[str]:
    return sorted(saved_targets())


def _with_token(target: Target, token: str | None) -> Target:
    if not token:
        return target
    variable = f"DGEM_MATRIX_TOKEN_{target.name}"
    os.environ[variable] = token
    return replace(target, options=target.options.model_copy(update={"key_env": variable}))


def resolve(names: list[str], competitors: list[str], config: Path | None = None) -> list[Target]:
    configured = read_config(config)
    chosen, names = (
        [configured[name] for name in names if name in configured],
        [name for name in names if name not in configured],
    )
    known = saved_targets() | {_name_of(text): {"target": text} for text in listed_in_environment()}
    if not {*names, *competitors} <= known.keys():  # not repeated: someone may have typed an address
        choices = ", ".join([*configured, *known]) or "none"
        raise InputError(f"targets are chosen by name ({choices}); add one with `dgem-matrix target add`")
    parsed = [parse_target(known[name]["target"]) for name in names]
    parsed += [parse_competitor(known[name]["target"], Path()) for name in competitors]
    return chosen + [_with_token(target, known[target.name].get("token")) for target in parsed]
