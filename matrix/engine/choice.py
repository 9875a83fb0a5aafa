"""Which matrix a run has: the one named, one made around `--cases`, or that of a recording."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading, TwoReadings
from dgem_matrix.cases.tables import UnknownColumns
from dgem_matrix.client.target import Target
from dgem_matrix.definition.model import Matrix
from dgem_matrix.definition.suite import AnswerSuite
from dgem_matrix.engine.loader import DEFAULT, as_matrix, load_matrix, matrix_of, matrix_path
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, present
from dgem_matrix.protocols.lettered import LETTERS
from dgem_matrix.registry import SUITE_KINDS
from dgem_matrix.store.cases import lost_a_secret
from dgem_matrix.store.directory import MATRIX, RunDirectory
from dgem_matrix.store.ledger import SWEEP_SUITE


class Choice(NamedTuple):
    matrix: Matrix
    file: Path  # case files are beside it
    tier: str | None  # the default
    cases: dict[str, list[Case]]  # of suites that need not be built


def _are_only_labelled(cases: list[Case]) -> bool:
    """With no prompt of the user's own, such cases are better asked as decisions, which have probabilities."""
    return all(
        [check.key for check in case.checks] == ["label"] and len(case.state) == 1 and not case.body for case in cases
    )


def read_either_kind(
    settings: RunSettings, file: Path, reading: Reading, can_chat: bool = True
) -> tuple[Json, list[Case]]:
    """The keys of a suite, and its cases: chat cases if they read so and can be asked, or else labelled examples."""
    chat: Json = {"kind": "golden", **settings.columns, **present(grader=settings.grader)}
    labelled: Json = {"kind": "labelled", "question": settings.question, "via": None, **settings.columns}
    shapes = {"golden cases": chat, "labelled cases": labelled}
    if settings.command == "sweep" or settings.answer_column or settings.grader:
        del shapes["labelled cases"]
    elif settings.question:
        del shapes["golden cases"]
    elif not can_chat:
        shapes = dict(reversed(shapes.items()))
    errors: dict[str, InputError] = {}
    for name, shape in shapes.items():
        suite = cast(AnswerSuite, SUITE_KINDS[shape["kind"]].model_validate(shape | {"file": str(file)}))
        attempt = replace(reading, said=[])
        try:
            cases = suite.read_file(file, attempt)
        except TwoReadings:
            raise
        except InputError as error:
            errors[name] = error
            continue
        is_first_of_two = len(shapes) > 1 and not errors
        if is_first_of_two and not reading.templates and _are_only_labelled(cases):
            continue
        if any(len(question.labels) > LETTERS for case in cases for question in case.questions):
            shape = shape | {"via": "adapter"}
        reading.said.extend(attempt.said)
        return shape, cases
    # A reader that knew the columns has the cause; the other only met a file of another kind.
    telling = {name: error for name, error in errors.items() if not isinstance(error, UnknownColumns)} or errors
    causes = {str(error): name for name, error in telling.items()}
    raise InputError("\n".join(cause if len(causes) == 1 else f"as {name}: {cause}" for cause, name in causes.items()))


def _around_cases(
    settings: RunSettings, file: Path, targets: Sequence[Target], recorded: RunDirectory | None, reading: Reading
) -> Choice:
    """Beside a recording of one file, they take that file's place."""
    own = {name: suite for name, suite in matrix_of(recorded).with_answers.items() if suite.file} if recorded else {}
    if recorded and len(own) == 1:
        ((name, suite),) = own.items()
        suite = suite.model_copy(update=settings.columns)
        shape, cases = suite.model_dump(), suite.read_file(file, reading)
        runs = settings.trials or suite.repeats(recorded.manifest.header.tier)[-1][0]
    else:
        can_chat = all("chat" in target.protocol.offers for target in targets)
        name, runs, (shape, cases) = (
            SWEEP_SUITE,
            settings.trials or 3,
            read_either_kind(settings, file, reading, can_chat),
        )
    suites = {
        "health": {"kind": "health"},
        name: shape | {"file": str(file), "runs": {"T0": settings.trials or 1, "T1": runs}},
    }
    if settings.command == "sweep":
        del suites["health"]
    matrix = as_matrix({"version": "cases", "tiers": {"T0": list(suites), "T1": list(suites)}, "suites": suites})
    return Choice(matrix, file, "T1", {name: cases})


def _as_recorded(recorded: RunDirectory) -> Choice:
    """Cases that lost an address or a key to redaction cannot be asked again, and are left out."""
    matrix, header, cases = matrix_of(recorded), recorded.manifest.header, {}
    for name, suite in matrix.with_answers.items():
        if suite.file and name in header.suites:
            cases[name] = [case for case in recorded.cases(name).values() if not lost_a_secret(case)]
            if not cases[name]:
                raise InputError(
                    f"{recorded.location} keeps no whole copy of the cases of {name}; give --cases or --matrix"
                )
    return Choice(
        matrix.model_copy(update={"tiers": {header.tier: header.suites}}), recorded.path / MATRIX, header.tier, cases
    )


def choose_matrix(
    settings: RunSettings, targets: Sequence[Target], recorded: RunDirectory | None, reading: Reading
) -> Choice:
    if settings.cases:
        return _around_cases(settings, settings.cases, targets, recorded, reading)
    for flag in ("trials", "question", *settings.columns):
        if getattr(settings, flag):
            raise InputError(f"--{flag.replace('_', '-')} is for --cases; a matrix says it for each suite")
    if recorded and not settings.matrix:
        return _as_recorded(recorded)
    name = settings.matrix or (DEFAULT if settings.command == "run" else "serving")
    tier = recorded.manifest.header.tier if recorded else None if settings.command == "run" else "T1"
    return Choice(load_matrix(name), matrix_path(name), tier, {})
