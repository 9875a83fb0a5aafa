"""dgem-matrix target"""

import argparse
import os

from dgem_matrix.deployments.connection import connected
from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def execute(args: argparse.Namespace) -> int:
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
