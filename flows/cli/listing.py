"""dgem-matrix list"""

import argparse

from dgem_matrix.definition.loader import DEFAULT, load_matrix
from dgem_matrix.events import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only --matrix, which every command has."""


def execute(args: argparse.Namespace) -> int:
    matrix = load_matrix(args.matrix or DEFAULT)
    for tier, names in matrix.tiers.items():
        print(f"{tier}{' (needs --confirm)' * (tier in matrix.confirm_required)}: {', '.join(names)}")
    print()
    width = max(map(len, matrix.suites))
    for name, suite in matrix.suites.items():
        print(f"{name:{width}}  {suite.kind:14}  {'frozen' * suite.frozen:6}  {printable(suite.description)}".rstrip())
    return 0
