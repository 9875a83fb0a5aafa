"""dgem-matrix report"""

import argparse

from dgem_matrix.flows.cli import verdicts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", help="a run directory (a folder or gs://...), ours or one written by dgem's harness")
    verdicts.add_fail_on(parser)


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.gates.judge import judge
    from dgem_matrix.reports.publish import publish
    from dgem_matrix.scoring.run import score_run
    from dgem_matrix.store.directory import RunDirectory

    directory = RunDirectory.open(args.run_dir)
    scores = score_run(directory, directory.matrix(args.matrix))
    published = publish(directory, scores, judge(scores))
    print(published.markdown)
    directory.deliver()
    return verdicts.exit_code(published.summary["overall"], args.fail_on)
