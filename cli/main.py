"""The entry point."""

import argparse
import sys
from collections.abc import Sequence

from dgem_matrix.cli import deploy, fetch, files, init, results, run, server, standin, sweep
from dgem_matrix.errors import InputError, MatrixError
from dgem_matrix.events import printable
from dgem_matrix.streams import ignore_closed_pipes

_MATRIX_HELP = (
    "a published matrix (serving, builtin, v1, v2, v3) or your own JSON or YAML file; `run` takes v3, `compare` serving"
)

COMMANDS = {
    "demo": run.DEMO,
    "compare": run.COMPARE,
    "record": run.RECORD,
    "run": run.RUN,
    "sweep": sweep.SWEEP,
    "diff": results.DIFF,
    "request": results.REQUEST,
    "report": results.REPORT,
    "reference": results.REFERENCE,
    "trends": results.TRENDS,
    "init": init.INIT,
    "list": files.LIST,
    "schema": files.SCHEMA,
    "fetch": fetch.FETCH,
    "fetch-receipts": files.FETCH_RECEIPTS,
    "lock-receipts": files.LOCK_RECEIPTS,
    "deploy": deploy.DEPLOY,
    "serve": server.SERVE,
    "target": server.TARGET,
    "stand-in": standin.STAND_IN,
}


def make_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dgem-matrix", description="Says whether a change to a model endpoint made its answers worse."
    )
    parser.add_argument("--matrix", help=_MATRIX_HELP)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (summary, example, add_arguments, execute) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.\n\nexample:\n  dgem-matrix {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in argv:  # some commands' flags come from modules that are slow to import
            command.add_argument("--matrix", default=argparse.SUPPRESS, help=_MATRIX_HELP)
            add_arguments(command)
            command.set_defaults(execute=execute)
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
