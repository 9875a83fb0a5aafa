"""dgem-matrix run"""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from dgem_matrix import events
from dgem_matrix.flows.cli import verdicts

if TYPE_CHECKING:
    from dgem_matrix.suites.plan import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tier", required=True, help="T0, T1, T2 or TC")
    add("--target", action="append", metavar="NAME=URL", help="repeatable; by default MATRIX_TARGETS")
    add("--baseline", metavar="NAME", help="the target that the others are compared with")
    add("--reference", metavar="FILE", help="instead of a baseline: a file or gs:// URL that `reference` wrote")
    add("--quick", action="store_true", help="repeat only the cases whose first answers differ")
    add("--competitor", action="append", default=[], metavar="NAME=URL", help="another model; it gets no verdict")
    add("--competitor-workers", metavar="N", help="requests in flight on a competitor (default 4)")
    add("--label", help="the run id is <date>-<label>; by default the tier")
    add("--out-dir", metavar="DIR", help="the run directory, a folder or gs://...; by default benchmarks/runs/<run id>")
    add("--upload", metavar="gs://BUCKET/PREFIX", help="afterwards, copy the run directory under this prefix")
    add("--only", nargs="*", action="extend", metavar="SUITE", help="run just these suites; the run is marked partial")
    add("--skip", nargs="*", action="extend", metavar="SUITE", help="leave these out; the run is marked partial")
    add("--workers", metavar="N", help="twice this many requests are in flight on a server (default 4)")
    add("--latency-n", metavar="N", help="timed requests for each latency mode (default 100)")
    add("--timeout", metavar="SECONDS", help="for one request (default 300)")
    add("--health-wait", metavar="SECONDS", help="for a server that is still loading (default 600)")
    add("--data-dir", metavar="DIR", help="local copies of datasets; by default DGEM_MATRIX_DATA")
    add("--dgem", metavar="PATH", help="the dgem binary, or `none`; by default bin/dgem, then PATH, then none")
    add("--dgem-repo", metavar="DIR", help="a checkout of dgem; by default the working directory")
    add("--confirm", action="store_true", help="needed for T2")
    add("--resume", action="store_true", help="go on with an interrupted run")
    add("--fail-fast", action="store_true", help="stop at the first step that fails, with no report")
    add("--log-json", action="store_true", help="print events as JSON lines on stdout")
    add("--note", metavar="TEXT", help="stored in the manifest")
    add("--plan", action="store_true", help="print what would run, and send nothing")
    verdicts.add_fail_on(parser)


def _plan(args: argparse.Namespace) -> "Plan":
    from dgem_matrix import inputs
    from dgem_matrix.client.target import listed_in_environment, parse_competitor, parse_target
    from dgem_matrix.suites.plan import make_plan
    from dgem_matrix.suites.settings import RunSettings

    settings = RunSettings.from_flags(RunSettings.among(vars(args)) | {"confirm": args.confirm or args.plan})
    targets = [parse_target(text) for text in args.target or listed_in_environment()]
    competitors = [parse_competitor(text, settings.dgem_repo or Path()) for text in args.competitor]
    plan = make_plan(settings, [*targets, *competitors], draw=not args.plan)
    for name in (*settings.only, *settings.skip):
        if name not in plan.matrix.suites:
            print(f"ignored: no suite is named {name!r}{inputs.suggest(name, plan.matrix.suites)}", file=sys.stderr)
    return plan


def _run(args: argparse.Namespace, plan: "Plan") -> int:
    from dgem_matrix.flows.cli import interrupt, progress
    from dgem_matrix.flows.launch import Outcome
    from dgem_matrix.flows.runner import run_plan
    from dgem_matrix.suites.opening import run_location

    def finish(outcome: Outcome) -> int:
        verdicts.show(outcome.directory, outcome.summary)
        return verdicts.exit_code(outcome.summary, args.fail_on)

    # On a terminal, the bars say all that the lines would.
    listeners = [events.json_line] if plan.settings.log_json else [] if sys.stderr.isatty() else [events.plain_line]
    watch = interrupt.terminable(nullcontext if plan.settings.log_json else progress.show)
    with (
        interrupt.resumable(args.argv, plan.redactor, run_location(plan)),
        interrupt.not_waiting_for_prefect(finish) as stored,
    ):
        outcome = run_plan(plan, listeners, watch, stored)
    return finish(outcome)


def execute(args: argparse.Namespace) -> int:
    if args.plan:
        from dgem_matrix.flows.cli.plan import print_plan

        print_plan(_plan(args))
        return 0

    from dgem_matrix.flows.embedded import booting

    with booting():
        return _run(args, _plan(args))
