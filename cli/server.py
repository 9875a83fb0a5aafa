"""The commands on a Prefect server that is set up: serve and target."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from dgem_matrix.cli.command import Command
from dgem_matrix.errors import InputError


def _serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, default=4, metavar="N", help="runs at the same time (default 4)")
    parser.add_argument(
        "--reports", metavar="[HOST:]PORT", help="where to show a folder's reports, or `off` (default 127.0.0.1:4201)"
    )


def _show_reports(output: str | None, address: str | None, stack: ExitStack) -> None:
    """A bucket shows its own."""
    from prefect.settings import get_current_settings

    from dgem_matrix.deployments.report_server import showing
    from dgem_matrix.flows.links import announce_served

    if output and not output.startswith("gs://") and address != "off":
        password = get_current_settings().api.auth_string
        url = stack.enter_context(showing(Path(output), address, password.get_secret_value() if password else None))
        announce_served(Path(output), url)
        print(f"trends and reports are at {url}", file=sys.stderr)


def _serve(args: argparse.Namespace) -> int:
    import asyncio

    from dgem_matrix.deployments.connection import connected

    if args.limit < 1:
        raise InputError("--limit must be at least 1")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")  # on stderr; stdout is the JSON lines
    with connected() as client:
        from dgem_matrix.deployments.schedules import registered
        from dgem_matrix.deployments.serving import serve

        deployments = registered(client)
    if not deployments:
        raise InputError("nothing is deployed on this Prefect server: run `dgem-matrix deploy` first")
    if pool := next((found.work_pool_name for found in deployments if found.work_pool_name), None):
        raise InputError(f"the deployments belong to a work pool: run `prefect worker start --pool {pool}`")
    print(f"serving {', '.join(sorted(found.name for found in deployments))}", file=sys.stderr)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    output = next((found.parameters["output"] for found in deployments if "output" in found.parameters), None)
    with ExitStack() as stack:
        _show_reports(output, args.reports, stack)
        asyncio.run(serve(deployments, args.limit))
    return 0


def _target_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="save a target in a Secret block, or replace the one of that name")
    add.add_argument("target", metavar="NAME=URL")
    add.add_argument("--token-env", metavar="VARIABLE", help="save this variable's value as the target's token")
    actions.add_parser("list", help="print the names of the saved targets")
    actions.add_parser("remove", help="delete a saved target").add_argument("name", metavar="NAME")


def _token(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable, "").strip():  # not repeated: it may be the token itself
        raise InputError("--token-env takes the name of an environment variable that is set")
    return os.environ[variable].strip() if variable else None


def _target(args: argparse.Namespace) -> int:
    from dgem_matrix.deployments.connection import connected

    with connected() as client:
        from dgem_matrix.deployments.schedules import registered
        from dgem_matrix.flows.targets import remove_target, save_target, saved_names

        if args.action == "add":
            print(f"saved {save_target(args.target, _token(args.token_env))}")
        elif args.action == "list":
            for name in saved_names():
                print(name)
        elif any(args.name in found.parameters.get("targets", ()) for found in registered(client)):
            raise InputError(f"the deployments run on {args.name}: deploy with other targets first")
        else:
            remove_target(args.name)
            print(f"removed {args.name}")
    return 0


SERVE = Command("run what `deploy` registered", "--limit 2", _serve_arguments, _serve)
TARGET = Command(
    "add, list or remove the targets that deployments choose from",
    "add canary=http://canary:8080",
    _target_arguments,
    _target,
)
