"""The commands that ask targets: run, compare, record and demo."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dgem_matrix import events
from dgem_matrix.cli.command import Command, add_fail_on, add_settings, exit_code, settings_of
from dgem_matrix.errors import InputError

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.flows.launch import Outcome
    from dgem_matrix.store.summary import Summary

TARGET_FLAGS = "config parameter prompt prompt_file system system_file"
CASE_FLAGS = "text_column label_column answer_column grader sample"
ASKING_FLAGS = "out_dir resume workers timeout health_wait log_json"
_SUITE_FLAGS = (
    f"cases question {CASE_FLAGS} trials tier only skip confirm latency_n data_dir label upload note fail_fast"
)


def add_plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plan", action="store_true", help="print what would run, and send nothing")


def _announced(plan: Plan) -> Plan:
    for line in plan.sources.reading.said:
        print(events.printable(plan.redactor.text(line)), file=sys.stderr)
    return plan


def execute_plan(args: argparse.Namespace, make: Callable[[], Plan], finish: Callable[[Outcome], int]) -> int:
    """The plan is made while the embedded server boots."""
    if args.plan:
        from dgem_matrix.cli.plan import print_plan

        print_plan(_announced(make()))
        return 0
    from dgem_matrix.flows.runtime.embedded import booting

    with booting():
        from dgem_matrix.cli import interrupt, progress
        from dgem_matrix.flows.runtime.runner import run_plan, settle_location

        plan = _announced(make())
        # On a terminal, the bars say all that the lines would.
        listeners = [events.json_line] if plan.settings.log_json else [] if sys.stderr.isatty() else [events.plain_line]
        watch = interrupt.terminable(nullcontext if plan.settings.log_json else progress.show)
        with (
            interrupt.resumable(args.argv, plan.redactor, settle_location(plan)),
            interrupt.not_waiting_for_prefect(finish) as stored,
        ):
            outcome = run_plan(plan, listeners, watch, stored)
    return finish(outcome)


def _ways_to_accept(summary: Summary, run_dir: str) -> Iterator[str]:
    """For each candidate that is under review for other answers, if its run can be pinned."""
    from dgem_matrix.gates.wording import accept_command

    if summary.quick or summary.partial or not (summary.baseline or summary.pinned_reference):
        return
    for name, verdict in summary.overall.items():
        drifted = any("drift" in change.signs for change in summary.changes.get(name, {}).values())
        differs = drifted or any(gate.cases for gate in summary.gates if gate.target == name)
        if verdict == "REVIEW" and differs and name not in summary.not_compared:
            yield f"If you meant the change, accept it: {accept_command(run_dir, name)}"


def _show(outcome: Outcome, fail_on: str = "fail") -> int:
    """The last lines are the report's path, then each candidate's verdict with its reason."""
    summary, directory = cast("Summary", outcome.result), outcome.directory
    flagged = [gate for gate in summary.gates if gate.verdict in ("FAIL", "REVIEW")]
    lines = [f"{gate.verdict:6} {gate.target} {gate.gate}: {gate.detail}" for gate in flagged]
    place = shlex.quote(str(directory))
    if summary.overall:
        what = "errors" if summary.overall.keys() <= set(summary.not_compared) else "cases"
        lines += [
            *_ways_to_accept(summary, str(directory)),
            f"The {what}: open {directory / 'report.html'}, or run dgem-matrix diff {place}",
            str(directory / "report.md"),
        ]
        lines += [f"  {name}: {verdict}. {summary.reasons[name]}" for name, verdict in summary.overall.items()]
    elif flagged or outcome.gaps:
        lines.append(
            f"The recording in {directory} is not complete ({outcome.gaps} requests failed or got no grade); add "
            f"--resume to mend it."
        )
    else:
        scored = (
            f"{name} {block.accuracy:.1%} right"
            for name, targets in summary.suites.items()
            for block in targets.values()
        )
        lines += [f"{gate.gate}: {gate.detail}" for gate in summary.gates if gate.verdict == "INFO" and gate.cases]
        lines += [
            f"Recorded in {directory}{': ' * bool(summary.suites)}{', '.join(scored)}.",
            f"To compare: dgem-matrix compare {place} URL",
        ]
    print("\n".join(map(events.printable, lines)), file=sys.stderr)
    return exit_code(summary, fail_on) if summary.overall else int(bool(flagged or outcome.gaps))


def _plan(args: argparse.Namespace, command: str, places: Mapping[str, str] | None = None) -> Plan:
    from dgem_matrix import inputs
    from dgem_matrix.engine.plan import make_plan
    from dgem_matrix.engine.sides import parse_sides
    from dgem_matrix.engine.targets import listed_in_environment, named_targets, parse_competitor

    settings = settings_of(args, command=command, confirm=args.confirm or args.plan)
    if places:
        sides = parse_sides(places, settings)
    else:
        sides = [*named_targets(args.target or ([] if args.config else listed_in_environment()), settings)]
        sides += [parse_competitor(text, settings.dgem_repo or Path()) for text in args.competitor]
    plan = make_plan(settings, sides, draw=not args.plan)
    for name in (*settings.only, *settings.skip):
        if name not in plan.matrix.suites:
            print(f"ignored: no suite is named {name!r}{inputs.suggest(name, plan.matrix.suites)}", file=sys.stderr)
    if places and plan.recordings and not (settings.cases or settings.matrix):
        for file in (suite.file for suite in plan.matrix.with_answers.values() if suite.file):
            print(
                events.printable(f"Using the recording's copy of {file}; for today's, add --cases or --matrix."),
                file=sys.stderr,
            )
    return plan


def _run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", action="append", metavar="NAME=URL", help="repeatable; by default --config, or MATRIX_TARGETS")
    add("--competitor", action="append", default=[], metavar="NAME=URL", help="another model; it gets no verdict")
    add_settings(
        parser,
        f"baseline reference quick {_SUITE_FLAGS} {TARGET_FLAGS} {ASKING_FLAGS} competitor_workers dgem dgem_repo",
    )
    add_plan(parser)
    add_fail_on(parser)


def _compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", help="the baseline: [NAME=]URL[#options], a name in --config, or a run directory")
    parser.add_argument("new", help="the candidate, likewise")
    add_settings(parser, f"quick {_SUITE_FLAGS} {TARGET_FLAGS} {ASKING_FLAGS}")
    add_plan(parser)
    add_fail_on(parser)


def _record_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", help="[NAME=]URL[#options], or a name in --config")
    add_settings(parser, f"{_SUITE_FLAGS} {TARGET_FLAGS} {ASKING_FLAGS}")
    add_plan(parser)


def _run(args: argparse.Namespace) -> int:
    return execute_plan(args, partial(_plan, args, "run"), partial(_show, fail_on=args.fail_on))


def _compare(args: argparse.Namespace) -> int:
    places = {"old": args.old, "new": args.new}
    return execute_plan(args, partial(_plan, args, "compare", places), partial(_show, fail_on=args.fail_on))


def _record(args: argparse.Namespace) -> int:
    return execute_plan(args, partial(_plan, args, "record", {"model": args.target}), _show)


def _demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out-dir", type=Path, metavar="DIR", help="by default dgem-matrix-demo/<time>")


def _demo(args: argparse.Namespace) -> int:
    from dgem_matrix.cli import progress
    from dgem_matrix.engine.plan import make_plan
    from dgem_matrix.engine.settings import RunSettings
    from dgem_matrix.engine.targets import parse_target
    from dgem_matrix.flows.runtime.embedded import booting
    from dgem_matrix.flows.runtime.runner import run_plan
    from dgem_matrix.standin.settings import Settings
    from dgem_matrix.standin.subprocesses import running_in_subprocess

    if args.matrix not in (None, "builtin"):
        raise InputError("the demo always runs the builtin matrix")
    chat = Settings(protocol="openai", speed=0)
    servers = {
        "baseline": Settings(seed=1, speed=0),
        "unchanged": Settings(seed=2, speed=0),
        "regressed": Settings(seed=3, speed=0, broken=8),
        "old": chat,
        "new": replace(chat, seed=1, fault="call-as-text"),
    }
    folder = args.out_dir or Path("dgem-matrix-demo", f"{datetime.now(UTC):%Y%m%d-%H%M%S}")
    shared = {"label": "demo", "note": "A demo on simulated servers: no real model gave these answers."}
    # The stand-ins add no delay, so there is no latency to compare.
    tier = RunSettings.from_flags(
        shared | {"tier": "T1", "matrix": "builtin", "baseline": "baseline", "out_dir": folder, "skip": ["latency"]}
    )
    serving = RunSettings.from_flags(shared | {"command": "compare", "out_dir": folder / "compare"})
    with booting(), running_in_subprocess("builtin", servers, "T1") as urls:
        print("compare OLD NEW, on two simulated chat servers. The new one has a broken tool parser.", file=sys.stderr)
        sides = [parse_target(f"{name}={urls.pop(name)}", "openai") for name in ("old", "new")]
        _show(run_plan(make_plan(serving, sides), watch=progress.show))
        print("\nT1 of the builtin matrix, on three simulated servers. One has broken cases.", file=sys.stderr)
        targets = [parse_target(f"{name}={url}") for name, url in urls.items()]
        _show(run_plan(make_plan(tier, targets), watch=progress.show))
    return 0


DEMO = Command("judge simulated candidates, with no network", "--out-dir demo", _demo_arguments, _demo)
COMPARE = Command(
    "give a verdict on a new target against an old one",
    "http://old:8000 http://new:8000",
    _compare_arguments,
    _compare,
)
RECORD = Command(
    "keep one target's answers, to compare with later",
    "http://gpu:8000 --cases cases.jsonl --out-dir monday",
    _record_arguments,
    _record,
)
RUN = Command(
    "run a tier against targets and give a verdict",
    "--matrix builtin --tier T1 --baseline old --target old=http://old:8080 --target new=http://new:8080",
    _run_arguments,
    _run,
)
