"""Bounding boxes: each edge is a choice whose options stand for numbers, in percent from the top or the left."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

from dgem_matrix.cases.model import Case, Question, yes_or_no
from dgem_matrix.cases.wording import spaced, wording
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.screens.layout import EDGES
from dgem_matrix.jsonio import Json

PRESENT = "object_present"
_STEPS = {f"{value:02d}": float(value) for value in range(0, 101, 5)}
_BANDS = {f"{start:02d}": start + 5.0 for start in range(0, 100, 10)}  # each is worth its centre


def _edges(box: Sequence[float] | None, subject: str, prefix: str, style: str) -> list[Question]:
    words, scale = wording("bbox"), _BANDS if style == "band" else _STEPS
    if box is not None and (
        len(box) != len(EDGES) or not 0 <= box[0] < box[2] <= 100 or not 0 <= box[1] < box[3] <= 100
    ):
        raise ValueError(f"{box} is not [ymin, xmin, ymax, xmax] in percent")
    questions = []
    for edge, gold in zip_longest(EDGES, box or ()):
        side, origin = words["edges"][edge]
        options = {name: words[style].format(low=int(name), high=int(name) + 10, origin=origin) for name in scale}
        # A value on the border of two bands gets the band that starts there.
        nearest = None if gold is None else min((abs(value - gold), -value, name) for name, value in scale.items())[2]
        asks = words["edge"].format(side=side, subject=subject, origin=origin)
        questions.append(
            Question(prefix + edge, "choice", asks, options, nearest, values=tuple(scale.values()), gold_value=gold)
        )
    return questions


def one_object(id: str, tier: str, target: str, box: Sequence[float] | None, image: Path) -> Case:
    """`box` is None if the target is not in the image."""
    words = wording("bbox")["one"]
    present = Question(PRESENT, "noul", words["present"], expected="no" if box is None else "yes")
    state = {"target": spaced(target), "scene_context": words["context"]}
    questions = (present, *_edges(box, words["subject"], "", "step"))
    return Case(id, state, questions, tier, tier, instructions=words["instructions"], samples=1, images=(image,))


def _two_objects(row: Json, image: Path) -> Case:
    words, questions = wording("bbox")["two"], list[Question]()
    for number, box in enumerate((row["gt_box_continuous"], row["secondary_box_continuous"]), 1):
        prefix, subject = f"obj{number}_", words["subject"].format(number=number)
        kind = row["expected_discrete_slots"][f"{prefix}class"]
        if kind not in words["classes"]:
            raise ValueError(f"{kind!r} is not a class of object")
        asks = words["class"].format(subject=subject)
        questions += [Question(f"{prefix}class", "choice", asks, words["classes"], kind)]
        questions += _edges(box, subject, prefix, "band")
    state, tier = {"scene_description": words["context"]}, row["tier"]
    return Case(
        row["id"], state, tuple(questions), tier, tier, instructions=words["instructions"], samples=1, images=(image,)
    )


def _case(sources: Sources, row: Json) -> Case:
    image = sources.file("dgem", row["image_path"])
    if row.get("secondary_box_continuous"):
        return _two_objects(row, image)
    box = list(row["gt_box_continuous"]) if yes_or_no(row[PRESENT]) == "yes" else None
    return one_object(row["id"], row["tier"], row["target"], box, image)


def bbox(sources: Sources) -> list[Case]:
    return list(sources.rows("dgem", "benchmarks/bbox_suite.jsonl", partial(_case, sources)))
