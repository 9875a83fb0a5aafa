"""dgem-matrix report"""

import argparse

from dgem_matrix.flows.cli import verdicts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", help="a folder or gs://...: a sweep, a run, or a run of dgem's harness")
    verdicts.add_fail_on(parser)


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.store.location import Location
    from dgem_matrix.sweep.store import is_sweep

    if is_sweep(Location(args.run_dir)):
        from dgem_matrix.flows.cli import sweep_results

        return sweep_results.report(Location(args.run_dir), args.fail_on)

    from dgem_matrix.gates.judge import judge
    from dgem_matrix.reports.publish import publish
    from dgem_matrix.scoring.run import score_run
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(args.run_dir)
    scores = score_run(directory, directory.matrix(args.matrix))
    published = publish(directory, scores, judge(scores))
    print(published.markdown)
    directory.deliver()
    return verdicts.exit_code(published.summary, args.fail_on)
