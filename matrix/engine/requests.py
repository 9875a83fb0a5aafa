"""A recorded case as the request that asks it again."""

from dgem_matrix import inputs
from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading, templates_of
from dgem_matrix.client.target import Target
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.engine.catalog import build_cases
from dgem_matrix.engine.loader import matrix_of, matrix_path
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import as_text, present
from dgem_matrix.protocols.base import Request
from dgem_matrix.redact import PLACEHOLDER
from dgem_matrix.registry import PROTOCOLS
from dgem_matrix.store.cases import lost_a_secret
from dgem_matrix.store.directory import MATRIX, RunDirectory


def _from_files(directory: RunDirectory, name: str, id: str, settings: RunSettings) -> Case:
    """For a case of which the run's copy is not whole."""
    suite = matrix_of(directory, settings.matrix).with_answers.get(name)
    if suite is None or (suite.file and not (settings.matrix or settings.cases)):
        raise InputError(
            f"an address or a key was taken out of the run's copy of {id!r}, so that is not what was sent; "
            "add the run's --matrix or --cases, to read the case from there"
        )
    file = matrix_path(settings.matrix) if settings.matrix else directory.path / MATRIX
    sources = Sources(reading=Reading(templates=templates_of(directory.manifest.header.targets)))
    cases = (
        suite.read_file(settings.cases, sources.reading) if settings.cases else build_cases(name, suite, file, sources)
    )
    rows = (row for step, found in directory.receipts() if step.suite == name for row in found.get("cases") or ())
    sent = next((row.get("request") for row in rows if row.get("case") == id), None)
    case = next((case for case in cases if case.id == id), None)
    if case is None or sent not in (None, request_digest(case)):
        raise InputError(f"{id!r} has changed since the run, and the run's own copy of it is not whole")
    return case


def _find(directory: RunDirectory, id: str, suite: str | None, settings: RunSettings) -> tuple[str, Case]:
    stored = {name: directory.cases(name) for name in directory.manifest.header.suites if suite in (None, name)}
    holders = [name for name, cases in stored.items() if id in cases]
    if len(holders) > 1:
        raise InputError(f"several suites have a case {id!r}; say which with --suite: {', '.join(holders)}")
    if not holders:
        hint = inputs.suggest(id, (known for cases in stored.values() for known in cases))
        raise InputError(f"the run keeps no case {id!r}{hint}; it keeps none of a frozen set")
    name, case = holders[0], stored[holders[0]][id]
    if case.images or lost_a_secret(case, with_checks=False):  # the run keeps only an image's name
        case = _from_files(directory, name, id, settings)
    return name, case


def requests_for(
    directory: RunDirectory, id: str, suite: str | None, target: str | None, settings: RunSettings
) -> list[Request]:
    """By default they are the first candidate's."""
    header = directory.manifest.header
    entries = sorted(header.targets, key=lambda entry: entry.name == header.baseline)
    entry = next((entry for entry in entries if target in (None, entry.name)), None)
    if entry is None:
        raise InputError(f"--target takes one of {', '.join(entry.name for entry in entries)}")
    if PLACEHOLDER.search(as_text([entry.parameters, entry.system, entry.prompt])):
        raise InputError(f"an address or a key was taken out of the prompt or the parameters of {entry.name}")
    name, case = _find(directory, id, suite, settings)
    protocol = PROTOCOLS[entry.protocol]
    options = protocol.options.model_validate(entry.options | present(model=entry.model))
    asked = Target(
        entry.name, "", protocol, options, entry.parameters, entry.system, entry.prompt, frozenset(entry.asked_without)
    )
    if not (requests := matrix_of(directory).with_answers[name].requests(asked, case)):
        raise InputError(f"{id} has more options than {entry.name} takes, so it was not sent")
    return requests
