"""What commands share: their shape, flags made from the settings, and exit codes."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from dgem_matrix.engine.settings import RunSettings
    from dgem_matrix.store.summary import Summary


class Command(NamedTuple):
    """Its functions import what is heavy only when they run."""

    summary: str
    example: str
    add_arguments: Callable[[argparse.ArgumentParser], object]
    execute: Callable[[argparse.Namespace], int]


def add_settings(parser: argparse.ArgumentParser, names: str) -> None:
    from dgem_matrix.engine.settings import RunSettings

    for name in names.split():
        flag, setting = f"--{name.replace('_', '-')}", RunSettings.model_fields[name]
        if setting.title is None:
            parser.add_argument(flag, action="store_true", default=None, help=setting.description)
            continue
        repeats: dict[type, Any] = {list: {"nargs": "*", "action": "extend"}, dict: {"action": "append"}}
        meaning = f"{setting.description} (default {setting.default})" if setting.default else setting.description
        parser.add_argument(flag, metavar=setting.title, help=meaning, **repeats.get(type(setting.default), {}))


def settings_of(args: argparse.Namespace, **more: object) -> RunSettings:
    from dgem_matrix.engine.settings import RunSettings

    return RunSettings.from_flags(
        {name: value for name, value in vars(args).items() if name in RunSettings.model_fields} | more
    )


def add_fail_on(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on", choices=["fail", "review"], type=str.lower, default="fail", help="the mildest verdict that exits 1"
    )


def exit_code(summary: Summary, fail_on: str) -> int:
    failed = any(verdict in ("FAIL", fail_on.upper()) for verdict in summary.overall.values())
    return int(failed or bool(summary.not_compared))
