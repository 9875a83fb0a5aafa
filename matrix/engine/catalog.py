"""From a suite in a matrix file to its cases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases import ticket
from dgem_matrix.cases.model import Case
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.definition.base import Tier
from dgem_matrix.definition.suite import AnswerSuite, Suite
from dgem_matrix.engine.loader import load_matrix, matrix_path
from dgem_matrix.errors import InputError
from dgem_matrix.registry import CASE_BUILDERS, known_answers


def build_cases(name: str, suite: Suite, matrix_file: Path, sources: Sources) -> list[Case]:
    builder = suite.cases or name
    if not isinstance(suite, AnswerSuite) and not suite.cases:
        return []
    if isinstance(suite, AnswerSuite) and suite.file:
        return suite.read_file(matrix_file.parent / Path(suite.file).expanduser(), sources.reading)
    if builder not in CASE_BUILDERS:
        hint = inputs.suggest(builder, CASE_BUILDERS)
        raise InputError(f"{matrix_file}: suite {name} needs a `file`; there are no built-in cases {builder!r}{hint}")
    unpinned_reads = sources.unpinned_reads
    if not (cases := CASE_BUILDERS[builder](sources)):
        raise InputError(f"{builder}: suite {name} has no cases")
    if sources.unpinned_reads > unpinned_reads:
        sources.unpinned_suites.add(name)
    return cases


def known_cases(matrix_name: str, tier: Tier | None = None) -> Iterator[tuple[str, Sequence[Case], float | None]]:
    """For the stand-in: each suite whose data is at hand, its cases, and the accuracy published for it."""
    matrix = load_matrix(matrix_name)
    yield "contract", ticket.multilingual(), 1.0
    yield "probes", known_answers(), 1.0
    for name, suite in matrix.with_answers.items():
        reference = matrix.reference.suites.get(name)
        accuracy = min(reference.accuracy[1], 0.99) if reference else None
        # A public dataset may not be here; a fault in the user's own file is worth hearing of.
        with suppress(*([] if suite.file else [InputError])):
            if tier is None or name in matrix.tiers[tier]:
                yield name, build_cases(name, suite, matrix_path(matrix_name), Sources()), accuracy
