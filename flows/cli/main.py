"""The entry point: one module for each command, which imports what is heavy only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from dgem_matrix.errors import InputError, MatrixError
from dgem_matrix.events import printable
from dgem_matrix.flows.cli.commands import COMMANDS
from dgem_matrix.streams import ignore_closed_pipes

_MATRIX_HELP = "a published matrix (v1, v2, v3, builtin) or your own JSON or YAML file; by default v3"


def make_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dgem-matrix", description="Says whether a change to a model endpoint made its answers worse."
    )
    parser.add_argument("--matrix", help=_MATRIX_HELP)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (module, summary, example) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.\n\nexample:\n  dgem-matrix {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in argv:  # importing every command would slow each one's start
            implementation = import_module(f"dgem_matrix.{module}")
            command.add_argument("--matrix", default=argparse.SUPPRESS, help=_MATRIX_HELP)
            implementation.add_arguments(command)
            command.set_defaults(execute=implementation.execute)
    return parser


def _execute(argv: Sequence[str]) -> int:
    parser = make_parser(argv)
    args, unknown = parser.parse_known_args(argv, argparse.Namespace(argv=argv))
    if unknown:  # argparse would repeat them all, and one may be an address or a key
        flags = [word.partition("=")[0] for word in unknown if word.startswith("-")]
        parser.error(f"unknown flag {flags[0]}" if flags else "too many arguments; each target needs its own --target")
    return int(args.execute(args))


def main(argv: Sequence[str] | None = None) -> int:
    ignore_closed_pipes()
    try:
        return _execute(sys.argv[1:] if argv is None else argv)
    except MatrixError as error:
        print("dgem-matrix:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
