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

GROUPS = {
    "find what a change broke": {"compare": run.COMPARE, "record": run.RECORD, "sweep": sweep.SWEEP, "demo": run.DEMO},
    "read a result": {"diff": results.DIFF, "request": results.REQUEST, "report": results.REPORT},
    "work with a matrix": {"run": run.RUN, "init": init.INIT, "list": files.LIST, "schema": files.SCHEMA},
    "watch production": {
        "deploy": deploy.DEPLOY,
        "serve": server.SERVE,
        "target": server.TARGET,
        "reference": results.REFERENCE,
        "trends": results.TRENDS,
    },
    "others": {
        "stand-in": standin.STAND_IN,
        "fetch": fetch.FETCH,
        "fetch-receipts": files.FETCH_RECEIPTS,
        "lock-receipts": files.LOCK_RECEIPTS,
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def _listing() -> str:
    lines = []
    for title, group in GROUPS.items():
        lines += [f"{title}:", *(f"  {name:16}{command.summary}" for name, command in group.items()), ""]
    return "\n".join(lines)


def make_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dgem-matrix",
        description=f"Says whether a change to a model endpoint broke anything.\n\n{_listing()}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--matrix", help=_MATRIX_HELP)
    commands = parser.add_subparsers(
        metavar="COMMAND", required=True, help="one of those above; each has its own --help"
    )
    for name, (summary, example, add_arguments, execute) in COMMANDS.items():
        command = commands.add_parser(
            name,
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
