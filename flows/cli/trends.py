"""dgem-matrix trends"""

import argparse
import sys
from datetime import date

from dgem_matrix.definition.model import TIERS
from dgem_matrix.events import printable


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("should be a date such as 2027-01-31") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", required=True, help="a folder or gs://bucket[/prefix], with runs at any depth")
    add("--out", required=True, help="the folder or gs://bucket[/prefix] for trends.json, .md and .html")
    add("--tier", type=str.upper, choices=TIERS, help="by default all")
    add("--since", type=_day, metavar="YYYY-MM-DD", help="the first day, in UTC")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.store.location import Location
    from dgem_matrix.trends.build import PAGE, refresh

    out = Location(args.out)
    trends = refresh(Location(args.source), out, args.tier, args.since)
    for skipped in trends.skipped:
        print(printable(f"skipped {skipped.path}: {skipped.reason}"), file=sys.stderr)
    print(f"{len(trends.runs)} run(s), {len(trends.skipped)} skipped: {out / PAGE}")
    return 0
