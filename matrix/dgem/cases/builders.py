"""By the names that matrix files use."""

from collections.abc import Callable
from functools import partial

from dgem_matrix.cases.model import Case
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.cases import (
    bbox,
    calibration,
    decision_index,
    intents,
    jevbench,
    massive,
    order,
    ragtruth,
    tool_calls,
    typed,
    vision,
    xnli,
)
from dgem_matrix.dgem.cases.drawn_boxes import drawn_boxes

BUILDERS: dict[str, Callable[[Sources], list[Case]]] = {
    "bbox": bbox.bbox,
    "builtin_boxes": drawn_boxes,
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
