"""A recorded case as the request that asks it again."""

from dataclasses import replace

from dgem_matrix import inputs
from dgem_matrix.cases.catalog import build_cases
from dgem_matrix.cases.digest import case_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.sources import Sources
from dgem_matrix.client import chat, lettered, openai, systemone
from dgem_matrix.client.target import Options, Target
from dgem_matrix.definition.loader import load_matrix, matrix_path
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.redact import PLACEHOLDER
from dgem_matrix.store.directory import MATRIX, RunDirectory


def _from_matrix(directory: RunDirectory, suite: str, id: str, matrix: str | None) -> Case:
    hidden = f"an address or a key was taken out of the run's copy of {id!r}, so that is not what was sent"
    defined = (load_matrix(matrix) if matrix else directory.matrix()).suites.get(suite)
    if defined is None or (defined.file and not matrix):
        raise InputError(f"{hidden}; add --matrix with the run's matrix file, to read the case from there")
    cases = build_cases(suite, defined, matrix_path(matrix) if matrix else directory.path / MATRIX, Sources())
    if case_digest(cases) != directory.manifest.matrix.case_digests[suite]:
        raise InputError(f"the cases of {suite} have changed since the run, and its own copy of {id!r} is not whole")
    return next(case for case in cases if case.id == id)


def _find(directory: RunDirectory, id: str, suite: str | None, matrix: str | None) -> tuple[str, Case]:
    stored = {name: directory.cases(name) for name in directory.manifest.matrix.suites if suite in (None, name)}
    holders = [name for name, cases in stored.items() if id in cases]
    if len(holders) > 1:
        raise InputError(f"several suites have a case {id!r}; say which with --suite: {', '.join(holders)}")
    if not holders:
        hint = inputs.suggest(id, (known for cases in stored.values() for known in cases))
        raise InputError(f"the run keeps no case {id!r}{hint}; it keeps none of a frozen set")
    name, case = holders[0], stored[holders[0]][id]
    texts = [case.state, case.instructions, *((one.instructions, one.criteria) for one in case.questions)]
    if case.images or PLACEHOLDER.search(as_text(texts)):  # the run keeps only an image's name
        case = _from_matrix(directory, name, id, matrix)
    return name, case


def requests_for(
    directory: RunDirectory, id: str, suite: str | None, target: str | None, matrix: str | None
) -> list[tuple[str, Json]]:
    """Paths below the base URL, with their bodies. By default they are the first candidate's."""
    header = directory.manifest.matrix
    entries = sorted(header.targets, key=lambda entry: entry.name == header.baseline)
    entry = next((entry for entry in entries if target in (None, entry.name)), None)
    if entry is None:
        raise InputError(f"--target takes one of {', '.join(entry.name for entry in entries)}")
    name, case = _find(directory, id, suite, matrix)
    defined, asked = directory.matrix().suites[name], Target(entry.name, "", Options.model_validate(entry.options))
    if defined.kind == "golden":
        return [(openai.PATH, openai.body(asked, case.state, {}))]
    if asked.is_openai:
        if systemone.too_wide(case, asked):
            raise InputError(
                f"{id} has more options than there are letters, so it is asked in rounds, not in one request"
            )
        without = frozenset(entry.asked_without)
        return [(openai.PATH, lettered.body(replace(case, questions=(one,)), asked, without)) for one in case.questions]
    if defined.kind == "dgem" and not defined.via:
        return [(chat.PATH, chat.body(case, asked))]
    return [(systemone.PATH, systemone.body(case, asked))]
