"""A recorded case as the request that asks it again."""

from dataclasses import replace

from dgem_matrix import inputs
from dgem_matrix.cases.catalog import build_cases
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.sources import Sources
from dgem_matrix.client import chat, lettered, openai, systemone
from dgem_matrix.client.target import Options, Target
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import MATRIX, RunDirectory


def _find(directory: RunDirectory, id: str, suite: str | None) -> tuple[str, Case]:
    stored = {name: directory.cases(name) for name in directory.manifest.matrix.suites if suite in (None, name)}
    holders = [name for name, cases in stored.items() if id in cases]
    if len(holders) > 1:
        raise InputError(f"several suites have a case {id!r}; say which with --suite: {', '.join(holders)}")
    if not holders:
        hint = inputs.suggest(id, (known for cases in stored.values() for known in cases))
        raise InputError(f"the run keeps no case {id!r}{hint}; it keeps none of a frozen set")
    name, case = holders[0], stored[holders[0]][id]
    if case.images:  # the run keeps only their names
        built = build_cases(name, directory.matrix().suites[name], directory.path / MATRIX, Sources())
        case = replace(case, images=next(one.images for one in built if one.id == id))
    return name, case


def requests_for(directory: RunDirectory, id: str, suite: str | None, target: str | None) -> list[tuple[str, Json]]:
    """Paths below the base URL, with their bodies. By default they are the first candidate's."""
    header = directory.manifest.matrix
    entries = sorted(header.targets, key=lambda entry: entry.name == header.baseline)
    entry = next((entry for entry in entries if target in (None, entry.name)), None)
    if entry is None:
        raise InputError(f"--target takes one of {', '.join(entry.name for entry in entries)}")
    name, case = _find(directory, id, suite)
    defined, asked = directory.matrix().suites[name], Target(entry.name, "", Options.model_validate(entry.options))
    if defined.kind == "golden":
        return [(openai.PATH, openai.body(asked, case.state, {}))]
    if asked.is_openai:
        if systemone.too_wide(case, asked):
            raise InputError(
                f"{id} has more options than there are letters, so it is asked in rounds, not in one request"
            )
        return [(openai.PATH, lettered.body(replace(case, questions=(one,)), asked)) for one in case.questions]
    if defined.kind == "dgem" and not defined.via:
        return [(chat.PATH, chat.body(case, asked))]
    return [(systemone.PATH, systemone.body(case, asked))]
