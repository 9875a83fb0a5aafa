"""How commands end: the verdict lines and the exit code."""

import argparse
import shlex
import sys

from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location


def add_fail_on(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on", choices=["fail", "review"], type=str.lower, default="fail", help="the mildest verdict that exits 1"
    )


def exit_code(summary: Json, fail_on: str) -> int:
    failed = any(verdict in ("FAIL", fail_on.upper()) for verdict in summary["overall"].values())
    return int(failed or bool(summary["not_compared"]))


def show(directory: Location, summary: Json) -> None:
    """The last lines are the report's path, then each candidate's verdict with its reason."""
    lines = [
        f"{gate['verdict']:6} {gate['target']} {gate['gate']}: {gate['detail']}"
        for gate in summary["gates"]
        if gate["verdict"] in ("FAIL", "REVIEW")
    ]
    lines.append(f"The cases: open {directory / 'report.html'}, or run dgem-matrix diff {shlex.quote(str(directory))}")
    lines.append(str(directory / "report.md"))
    lines += [f"  {name}: {verdict}. {summary['reasons'][name]}" for name, verdict in summary["overall"].items()]
    print("\n".join(map(printable, lines)), file=sys.stderr)
