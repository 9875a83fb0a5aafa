"""Six questions on each screen of the seeded sweep."""

from collections.abc import Sequence
from pathlib import Path

from dgem_matrix import inputs
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import spaced, wording
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.screens import files
from dgem_matrix.dgem.screens.gold import gold
from dgem_matrix.dgem.screens.layout import SWEEP_SEED, Scene, sweep
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.syntax.json_text import parse_json

_SPOT = 40
_LISTING = "benchmarks/bbox_sweep.jsonl"
_LISTING_MAX_BYTES = 2**23
_BOX_TOLERANCE_PCT = 0.01


def _case(scene: Scene, image: Path) -> Case:
    words, answers = wording("vision"), gold(scene)
    reference = spaced(scene.distractors[0].kind) if scene.target and scene.distractors else words["any_reference"]
    questions = tuple(
        Question(id, asked["type"], asked["asks"].format(reference=reference), asked.get("options"), answers.get(id))
        for id, asked in words["questions"].items()
    )
    return Case(
        scene.id,
        {"target": spaced(scene.kind)},
        questions,
        subset=scene.group,
        tier=scene.group,
        instructions=words["instructions"],
        samples=1,
        images=(image,),
    )


def _cases(scenes: Sequence[Scene], sources: Sources) -> list[Case]:
    return list(map(_case, scenes, files.cached(scenes, SWEEP_SEED, sources.draw), strict=False))


def vision(sources: Sources) -> list[Case]:
    return _cases(sweep(), sources)


def vision_spot(sources: Sources) -> list[Case]:
    return _cases(sweep()[:_SPOT], sources)


def _image_of(row: Json, scene: Scene, repo: Path) -> Path:
    if (row["id"], row["target"], row["aspects"]) != (scene.id, scene.kind, gold(scene)):
        raise ValueError(f"its id, target or gold is not that of {scene.id}")
    edges = zip(row["gt_box_continuous"], scene.percent(scene.target.box), strict=True) if scene.target else ()
    if any(abs(listed - ours) > _BOX_TOLERANCE_PCT for listed, ours in edges):
        raise ValueError(f"its box is not that of {scene.id}")
    image = (repo / str(row["image_path"])).resolve()
    if not image.is_relative_to(repo.resolve()) or image.suffix != ".png":
        raise ValueError("its image_path is not a PNG file inside the checkout")
    return image


def ensure_in_checkout(repo: Path) -> None:
    """Draw the images that `dgem bench-vision` reads and git ignores. Images that are there stay as they are."""
    listing, scenes = repo / _LISTING, sweep()
    text = inputs.read_text(listing, _LISTING_MAX_BYTES)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) != len(scenes):
        raise InputError(f"{listing}: has {len(lines)} rows, and the sweep that dgem-matrix draws has {len(scenes)}")
    images: dict[Path, Scene] = {}
    for (number, line), scene in zip(lines, scenes, strict=True):
        try:
            if images.setdefault(_image_of(parse_json(line, listing, number), scene, repo), scene) != scene:
                raise ValueError("its image_path is that of an earlier row")
        except (ValueError, LookupError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{listing}:{number}: not a row of the sweep that dgem-matrix draws: {cause}") from None
    files.draw_missing(images)
