"""dgem-matrix diff"""

import argparse

from dgem_matrix.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", help="a run or a sweep: a folder or gs://...")
    add("--target", metavar="NAME", help="only this candidate")
    add("--suite", help="only this suite")
    add("--subset", help="only this subset")
    add("--kind", help="only this kind: broken, unanswered, worse, wrong, different, better or fixed")
    add("--limit", type=int, default=20, metavar="N", help="cases to show; 0 is all (default 20)")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.store.location import Location
    from dgem_matrix.sweep.store import is_sweep

    if is_sweep(Location(args.run_dir)):
        from dgem_matrix.flows.cli import sweep_results

        if args.target or args.suite or args.subset or args.kind:
            raise InputError("on a sweep, diff takes only --limit")
        return sweep_results.diff(Location(args.run_dir), args.limit)

    from dgem_matrix.reports.diff import render_diff
    from dgem_matrix.scoring.changed import KINDS, changed_cases
    from dgem_matrix.scoring.run import score_run
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(args.run_dir)
    header = directory.manifest.matrix
    known = {"target": [target.name for target in header.targets], "suite": header.suites, "kind": [*map(str, KINDS)]}
    for flag, names in known.items():
        if getattr(args, flag) not in (None, *names):
            raise InputError(f"--{flag} takes one of {', '.join(names)}")
    scores = score_run(directory, directory.matrix(args.matrix))
    filters = {name: value for name in (*known, "subset") if (value := getattr(args, name))}
    cases = [
        one for one in changed_cases(scores) if all(getattr(one, name) == value for name, value in filters.items())
    ]
    print(render_diff(directory, scores, cases, max(args.limit, 0) or len(cases)))
    return 0
