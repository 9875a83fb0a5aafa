"""How well answered bounding boxes overlap the true ones."""

from collections.abc import Sequence
from itertools import permutations
from math import fsum
from statistics import fmean
from typing import NamedTuple

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.dgem.cases.bbox import PRESENT
from dgem_matrix.dgem.screens.layout import EDGES
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Answer, Response, top_label

Box = Sequence[float]  # in the order of `EDGES`


class Overlap(NamedTuple):
    expectation: float
    argmax: float


def iou(answered: Box, true: Box) -> float:
    """Intersection over union, the Jaccard index of two boxes. An inverted or empty box scores 0."""
    height = min(answered[2], true[2]) - max(answered[0], true[0])
    width = min(answered[3], true[3]) - max(answered[1], true[1])
    if height <= 0 or width <= 0:
        return 0.0
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (answered, true))
    return height * width / (areas - height * width)


def _edge(question: Question, answer: Answer) -> tuple[float, float]:
    """The expected value and the likeliest one."""
    values = dict(zip(question.labels, question.values or (), strict=True))
    shares = {answer: 1.0} if isinstance(answer, str) else answer
    return fsum(share * values[label] for label, share in shares.items()), values[top_label(answer, question.labels)]


def _objects(case: Case) -> list[list[Question]]:
    """The four edge questions of each object that is in the image."""
    known = {question.id: question for question in case.questions if question.gold_value is not None}
    prefixes = [id.removesuffix(EDGES[0]) for id in known if id.endswith(EDGES[0])]
    return [[known[prefix + edge] for edge in EDGES] for prefix in prefixes]


def _overlap(asked: list[Question], true: list[Question], response: Response) -> Overlap:
    denied = top_label(response.answers.get(PRESENT, "yes"), ("yes", "no")) == "no"
    if denied or any(question.id not in response.answers for question in asked):
        return Overlap(0.0, 0.0)
    boxes = zip(*(_edge(question, response.answers[question.id]) for question in asked), strict=True)
    return Overlap(*(iou(box, [question.gold_value or 0.0 for question in true]) for box in boxes))


def _mean(overlaps: list[Overlap]) -> Overlap:
    return Overlap(*map(fmean, zip(*overlaps, strict=True)))


def _best_pairing(objects: list[list[Question]], response: Response) -> Overlap:
    pairings = (zip(objects, order, strict=True) for order in permutations(objects))
    means = (_mean([_overlap(asked, true, response) for asked, true in pairs]) for pairs in pairings)
    return max(means, key=lambda overlap: overlap.expectation)


def summarise(cases: Sequence[Case], responses: Sequence[Response]) -> Json:
    """The figures of `dgem bench-bbox`, over the cases that have a target; null if none has.

    A case scores 0 if its request failed, an edge has no answer, or the target is said to be absent.
    """
    overlaps = [
        _best_pairing(objects, response)
        for case, response in zip(cases, responses, strict=True)
        if (objects := _objects(case))
    ]
    summary: Json = {"total_cases": len(cases)}
    for name in Overlap._fields:
        scores = [getattr(overlap, name) for overlap in overlaps]
        summary[f"mean_{name}_iou"] = fmean(scores) if scores else None
        for mark in (50, 75):
            passed = [score >= mark / 100 - 1e-9 for score in scores]  # a sum of shares may fall a rounding short
            summary[f"acc_at_{mark}_{name}_pct"] = 100 * fmean(passed) if scores else None
    return summary
