"""The entry point: one module for each command, which imports what is heavy only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from dgem_matrix.errors import InputError, MatrixError
from dgem_matrix.events import printable

COMMANDS = {
    "run": ("flows.cli.run", "run a tier against targets and give a verdict"),
    "sweep": ("flows.cli.sweep", "ask several models the same golden cases, and show where they disagree"),
    "report": ("flows.cli.report", "rebuild a run's reports from its receipts"),
    "reference": ("flows.cli.reference", "pin good runs' answers, for later runs to be paired with"),
    "list": ("flows.cli.listing", "show a matrix's tiers and suites"),
    "fetch": ("flows.cli.fetch", "download and verify the pinned datasets"),
    "fetch-receipts": ("flows.cli.fetch_receipts", "restore the receipts that a run keeps in a bucket"),
    "lock-receipts": (
        "flows.cli.lock_receipts",
        "put a run's large receipts in a bucket, and list them in a lock file",
    ),
    "trends": ("flows.cli.trends", "follow verdicts and metrics over many runs"),
    "deploy": ("deployments.cli.deploy", "register the schedules and alerts on a Prefect server"),
    "serve": ("deployments.cli.serve", "run what `deploy` registered"),
    "target": ("deployments.cli.target", "add, list or remove the targets that deployments choose from"),
    "demo": ("flows.cli.demo", "judge two simulated candidates, with no network"),
    "stand-in": ("flows.cli.standin", "serve a simulated dgem server"),
}
_MATRIX_HELP = "a published matrix (v1, v2, v3, builtin) or your own JSON or YAML file; by default v3"


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dgem-matrix", description="Says whether a change to a model endpoint made its answers worse."
    )
    parser.add_argument("--matrix", help=_MATRIX_HELP)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv:  # importing every command would slow each one's start
            implementation = import_module(f"dgem_matrix.{module}")
            command.add_argument("--matrix", default=argparse.SUPPRESS, help=_MATRIX_HELP)
            implementation.add_arguments(command)
            command.set_defaults(execute=implementation.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser(argv)
    args, unknown = parser.parse_known_args(argv, argparse.Namespace(argv=argv))
    if unknown:  # argparse would repeat them all, and one may be an address or a key
        flags = [word.partition("=")[0] for word in unknown if word.startswith("-")]
        parser.error(f"unknown flag {flags[0]}" if flags else "too many arguments; each target needs its own --target")
    try:
        return int(args.execute(args))
    except MatrixError as error:
        print("dgem-matrix:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
