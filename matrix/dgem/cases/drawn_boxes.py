"""Bounding boxes on drawn screens, from a sweep with a seed of its own."""

from dgem_matrix.cases.model import Case
from dgem_matrix.dgem.cases.bbox import one_object
from dgem_matrix.dgem.screens import files
from dgem_matrix.dgem.screens.layout import sweep

_EVERY = 7  # shares no factor with the four coverages or the five degradations, so that each of them comes up


def drawn_boxes(sources: object, seed: int = 401) -> list[Case]:
    scenes = sweep(seed)[::_EVERY]
    return [
        one_object(f"box-{scene.id}", scene.group, scene.kind, scene.target and scene.percent(scene.target.box), image)
        for scene, image in zip(scenes, files.cached(scenes, seed), strict=True)
    ]
