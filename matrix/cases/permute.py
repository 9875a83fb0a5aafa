"""The same cases with their options in another order."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from dgem_matrix.cases.model import Case, Question


def permuted(cases: Sequence[Case], permutation: str | None) -> Sequence[Case]:
    if permutation not in ("random", "reverse"):
        return cases
    random = Random(99)  # one for the pass, as in dgem, so that every target sees the same orders

    def reorder(question: Question) -> Question:
        if question.type != "choice":
            return question
        options = list(question.criteria.items())
        if permutation == "random":
            random.shuffle(options)
        else:
            options.reverse()
        return replace(question, criteria=dict(options))

    return [replace(case, questions=tuple(map(reorder, case.questions))) for case in cases]
