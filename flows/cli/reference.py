"""dgem-matrix reference"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dirs", nargs="+", metavar="RUN_DIR", help="good runs, oldest first; more repeats make a sharper gate")
    add("--out", required=True, metavar="FILE", help="a file, or gs://bucket/path")
    add("--target", metavar="NAME", help="whose answers to pin, if the runs have several targets")
    add("--ignore-published", action="store_true", help="accept runs that fail only the matrix's own ranges or floor")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.reports.pinning import pin
    from dgem_matrix.store.location import Location
    from dgem_matrix.store.reference import check_replaceable

    check_replaceable(out := Location(args.out))
    reference = pin(args.run_dirs, args.target, args.ignore_published)
    out.write(reference.encode())
    repeats = ", ".join(f"{name} x{len(suite.runs)}" for name, suite in reference.suites.items())
    print(f"{out}: {repeats}\nPair a run with it: dgem-matrix run ... --reference {out}")
    return 0
