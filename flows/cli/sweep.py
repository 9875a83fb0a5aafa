"""dgem-matrix sweep"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", required=True, metavar="FILE", help="golden cases: JSONL, CSV or YAML")
    add("--target", action="append", metavar="NAME=URL", help="repeatable: NAME=URL#model=ID or NAME=module:function")
    add("--config", type=Path, metavar="FILE", help="models with their parameters, keys and limits: JSON or YAML")
    add("--parameter", action="append", metavar="KEY=VALUE", help="repeatable, for every model: temperature=0")
    add("--trials", metavar="N", help="a cell passes only if all of them do (default 3)")
    add("--workers", metavar="N", help="requests in flight on each model (default 8)")
    add("--timeout", metavar="SECONDS", help="for one request (default 300)")
    for name, what in (
        ("prompt", "a template around each input, which goes at {input}"),
        ("system", "a system message"),
    ):
        either = parser.add_mutually_exclusive_group()
        either.add_argument(f"--{name}", metavar="TEXT", help=what)
        either.add_argument(f"--{name}-file", type=Path, metavar="FILE", help="the same, from a file")
    add("--out-dir", metavar="DIR", help="a folder or gs://...; by default a new folder under benchmarks/sweeps")
    add("--resume", action="store_true", help="ask only what the sweep in --out-dir, or the latest, has no answer for")
    add("--regrade", metavar="DIR", help="grade that sweep's outputs by today's checks, with no call")
    add("--only-fragile", metavar="DIR", help="ask afresh just the cases that were fragile in that sweep")
    add("--compare", metavar="DIR", help="say which cells changed since that sweep, and what moved")
    add("--smoke", type=Path, metavar="FILE", help="write the stable cases to this new file")
    add("--plan", action="store_true", help="print models x cases x trials, and send nothing")
    add("--fail-on", choices=["fragile", "blocked"], type=str.lower, help="the mildest class that exits 1")


def _execute(args: argparse.Namespace) -> int:
    from dgem_matrix.flows.cli import sweep_request

    settings = sweep_request.settings(args)
    plan = None if args.regrade else sweep_request.plan(args, settings)
    if plan and args.plan:
        sweep_request.print_plan(plan)
        return 0

    from dgem_matrix.flows.cli import sweep_results

    return sweep_results.produce(args, settings, plan)


def execute(args: argparse.Namespace) -> int:
    if args.plan or args.regrade:
        return _execute(args)

    from dgem_matrix.flows.embedded import booting

    with booting():
        return _execute(args)
