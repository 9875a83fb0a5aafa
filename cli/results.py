"""The commands that read what was recorded: diff, request, report, reference and trends."""

import argparse
import json
import shlex
import sys
from datetime import date

from dgem_matrix.cli.command import Command, add_fail_on, exit_code, settings_of
from dgem_matrix.cli.sweep import end_sweep
from dgem_matrix.errors import InputError
from dgem_matrix.events import printable


def _diff_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", help="a run or a sweep: a folder or gs://...")
    add("--target", metavar="NAME", help="only this candidate")
    add("--suite", help="only this suite")
    add("--subset", help="only this subset")
    add("--kind", help="only this kind: broken, unanswered, worse, wrong, different, better or fixed")
    add("--limit", type=int, default=20, metavar="N", help="cases to show; 0 is all (default 20)")


def _diff(args: argparse.Namespace) -> int:
    from dgem_matrix.store.ledger import is_sweep, load_ledger
    from dgem_matrix.store.location import Location

    if is_sweep(Location(args.run_dir)):
        from dgem_matrix.reports.pass_matrix.render import terminal

        if args.target or args.suite or args.subset or args.kind:
            raise InputError("on a sweep, diff takes only --limit")
        print(terminal(load_ledger(Location(args.run_dir)), args.limit))
        return 0
    from dgem_matrix.engine.judge import evaluate
    from dgem_matrix.reports.diff import render_diff
    from dgem_matrix.scoring.changed import KINDS, changed_cases
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(args.run_dir)
    header = directory.manifest.header
    known = {"target": [target.name for target in header.targets], "suite": header.suites, "kind": [*map(str, KINDS)]}
    for flag, names in known.items():
        if getattr(args, flag) not in (None, *names):
            raise InputError(f"--{flag} takes one of {', '.join(names)}")
    scores, judgement = evaluate(directory, args.matrix)
    filters = {name: value for name in (*known, "subset") if (value := getattr(args, name))}
    cases = [
        one for one in changed_cases(scores) if all(getattr(one, name) == value for name, value in filters.items())
    ]
    gates = [
        gate
        for gate in judgement.gates
        if args.target in (None, gate.target) and args.suite in (None, gate.name) and not (args.kind or args.subset)
    ]
    print(render_diff(directory, scores, cases, gates, max(args.limit, 0)))
    return 0


def _request_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", help="a run directory: a folder or gs://...")
    add("case_id", help="as `diff` and the report show it")
    add("--suite", help="needed if several suites have that id")
    add("--target", metavar="NAME", help="whose protocol and options to use; by default the first candidate's")
    add("--curl", action="store_true", help="print a curl command that reads $URL and, if it is set, $TOKEN")
    add("--cases", metavar="FILE", help="the run's cases, if a key or an address was taken out of its copy")


def _request(args: argparse.Namespace) -> int:
    from dgem_matrix.engine.requests import requests_for
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(args.run_dir)
    for path, body in requests_for(directory, args.case_id, args.suite, args.target, settings_of(args)):
        # Escapes keep the JSON the same, and keep control characters from the terminal.
        text = json.dumps(body, ensure_ascii=False)
        text = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
        headers = """-H 'Content-Type: application/json' ${TOKEN:+-H "Authorization: Bearer $TOKEN"}"""
        print(
            f'printf %s {shlex.quote(text)} | curl -sS "$URL{path}" {headers} --data-binary @-' if args.curl else text
        )
    return 0


def _report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", help="a folder or gs://...: a sweep, a run, or a run of dgem's harness")
    add_fail_on(parser)


def _report(args: argparse.Namespace) -> int:
    from dgem_matrix.store.ledger import is_sweep, load_ledger
    from dgem_matrix.store.location import Location

    if is_sweep(location := Location(args.run_dir)):
        from dgem_matrix.reports.pass_matrix.publish import sweep_reports

        ledger = load_ledger(location)
        for name, content in sweep_reports(ledger).items():
            (location / name).write(content)
        return end_sweep(location, ledger, args.fail_on)
    from dgem_matrix.engine.judge import evaluate
    from dgem_matrix.reports.publish import publish
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(location)
    published = publish(directory, *evaluate(directory, args.matrix))
    print(published.markdown)
    directory.deliver()
    return exit_code(published.summary, args.fail_on)


def _reference_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dirs", nargs="+", metavar="RUN_DIR", help="good runs, oldest first; more repeats make a sharper gate")
    add("--out", required=True, metavar="FILE", help="a file, or gs://bucket/path")
    add("--target", metavar="NAME", help="whose answers to pin, if the runs have several targets")
    add("--ignore-published", action="store_true", help="accept runs that fail only the matrix's own ranges or floor")
    add("--accept", metavar="REASON", help="pin them whatever their verdict; reports then show the reason and the date")


def _reference(args: argparse.Namespace) -> int:
    from dgem_matrix.engine.pinning import pin
    from dgem_matrix.engine.sides import Recorded
    from dgem_matrix.store.directory import RunDirectory
    from dgem_matrix.store.location import Location
    from dgem_matrix.store.recording import only_target
    from dgem_matrix.store.reference import check_replaceable

    if args.accept is not None and not args.accept.strip():
        raise InputError("--accept takes the reason why these answers are the ones to keep")
    check_replaceable(out := Location(args.out))
    runs = [
        Recorded("", one, only_target(one.manifest.header, args.target, "--target"))
        for one in map(RunDirectory.open, args.run_dirs)
    ]
    reference = pin(runs, args.ignore_published, args.accept)
    out.write(reference.encode())
    repeats = ", ".join(f"{name} x{len(suite.runs)}" for name, suite in reference.suites.items())
    print(f"{out}: {repeats}\nPair a run with it: dgem-matrix run ... --reference {out}")
    return 0


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("should be a date such as 2027-01-31") from None


def _trends_arguments(parser: argparse.ArgumentParser) -> None:
    from dgem_matrix.definition.base import TIERS

    add = parser.add_argument
    add("--source", required=True, help="a folder or gs://bucket[/prefix], with runs at any depth")
    add("--out", required=True, help="the folder or gs://bucket[/prefix] for trends.json, .md and .html")
    add("--tier", type=str.upper, choices=TIERS, help="by default all")
    add("--since", type=_day, metavar="YYYY-MM-DD", help="the first day, in UTC")


def _trends(args: argparse.Namespace) -> int:
    from dgem_matrix.store.location import Location
    from dgem_matrix.text import counted
    from dgem_matrix.trends.build import PAGE, refresh

    out = Location(args.out)
    trends = refresh(Location(args.source), out, args.tier, args.since)
    for skipped in trends.skipped:
        print(printable(f"skipped {skipped.path}: {skipped.reason}"), file=sys.stderr)
    print(f"{counted(len(trends.runs), 'run')}, {len(trends.skipped)} skipped: {out / PAGE}")
    return 0


DIFF = Command("show the cases that changed, worst first", "RUN_DIR --kind broken", _diff_arguments, _diff)
REQUEST = Command("print one case as a request to send again", "RUN_DIR t-17 --curl", _request_arguments, _request)
REPORT = Command("rebuild the reports of a run or a sweep", "RUN_DIR", _report_arguments, _report)
REFERENCE = Command(
    "pin good runs' answers, for later runs to be paired with",
    "RUN_DIR OTHER_RUN_DIR --out reference.json",
    _reference_arguments,
    _reference,
)
TRENDS = Command(
    "follow verdicts and metrics over many runs", "--source benchmarks/runs --out trends", _trends_arguments, _trends
)
