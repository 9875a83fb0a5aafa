"""From a suite in a matrix file to its cases."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases import (
    bbox,
    calibration,
    decision_index,
    intents,
    jevbench,
    massive,
    order,
    probes,
    ragtruth,
    ticket,
    tool_calls,
    typed,
    vision,
    xnli,
)
from dgem_matrix.cases.builtin.registry import BUILDERS as GENERATED
from dgem_matrix.cases.files import read_cases
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.sources import Sources
from dgem_matrix.definition.loader import load_matrix, matrix_path
from dgem_matrix.definition.model import Suite, Tier
from dgem_matrix.errors import InputError

BUILDERS: dict[str, Callable[[Sources], list[Case]]] = {
    "bbox": bbox.bbox,
    "calib_systemone": calibration.calib_systemone,
    "calibration": calibration.calibration,
    "decision_index": decision_index.decision_index,
    "di_catchall": intents.di_catchall,
    "di_wide": massive.di_wide,
    "gate_mixed_noul": tool_calls.gate_mixed_noul,
    "gate_mixed_noul_single": tool_calls.gate_mixed_noul_single,
    "intents_banking77": partial(intents.native, "banking77"),
    "intents_clinc150": partial(intents.native, "clinc150"),
    "intents_systemone": intents.intents_systemone,
    "jev_longest": jevbench.jev_longest,
    "jev_native": jevbench.jev_native,
    "jev_systemone": jevbench.jev_systemone,
    "massive": massive.massive,
    "massive_spot": massive.massive_spot,
    "order": order.order,
    "rag_dev": ragtruth.rag_dev,
    "typed": typed.typed,
    "vision": vision.vision,
    "vision_spot": vision.vision_spot,
    "xnli": xnli.xnli,
}


def _from_file(suite: Suite, file: Path) -> list[Case]:
    if suite.kind != "golden":
        return read_cases(file, suite.question)
    return [wrap(case, suite.prompt, suite.system) for case in read_golden(file)]


def build_cases(name: str, suite: Suite, matrix_file: Path, sources: Sources) -> list[Case]:
    builder = suite.cases or name
    if not suite.has_cases and not suite.cases:
        return []
    if suite.file:
        cases = _from_file(suite, matrix_file.parent / Path(suite.file).expanduser())
    elif builder in GENERATED:
        cases = GENERATED[builder]()
    elif builder in BUILDERS:
        unpinned_reads = sources.unpinned_reads
        cases = BUILDERS[builder](sources)
        if sources.unpinned_reads > unpinned_reads:
            sources.unpinned_suites.add(name)
    else:
        hint = inputs.suggest(builder, [*BUILDERS, *GENERATED])
        raise InputError(f"{matrix_file}: suite {name} needs a `file`; there are no built-in cases {builder!r}{hint}")
    if not cases:
        raise InputError(f"{suite.file or builder}: suite {name} has no cases")
    return cases


def known_cases(matrix_name: str, tier: Tier | None = None) -> Iterator[tuple[str, Sequence[Case], float | None]]:
    """For the stand-in: each suite whose data is at hand, its cases, and the accuracy published for it."""
    matrix = load_matrix(matrix_name)
    yield "contract", ticket.multilingual(), 1.0
    yield "probes", probes.known_answers(), 1.0
    for name, suite in matrix.suites.items():
        reference = matrix.reference.suites.get(name)
        accuracy = min(reference.accuracy[1], 0.99) if reference else None
        # A public dataset may not be here; a fault in the user's own file is worth hearing of.
        with suppress(*([] if suite.file else [InputError])):
            if suite.has_cases and (tier is None or name in matrix.tiers[tier]):
                yield name, build_cases(name, suite, matrix_path(matrix_name), Sources()), accuracy
