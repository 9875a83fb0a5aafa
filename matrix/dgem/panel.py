"""The two numbers of the Decision Index panel."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from dgem_matrix.cases.model import Case
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response, top_label

NOT_COUNTED = frozenset({"API-Bank", "BANKING77", "CLINC150+OOS"})  # asked, but no part of the index
BINS = 10


def _share_right(case: Case, response: Response) -> float:
    return fmean(
        question.id in response.answers
        and top_label(response.answers[question.id], question.labels) == question.expected
        for question in case.questions
        if question.expected is not None
    )


def _confidence(case: Case, response: Response) -> float | None:
    answers = [response.answers.get(question.id) for question in case.questions if question.expected is not None]
    tops = [max(answer.values()) for answer in answers if isinstance(answer, dict)]
    return fmean(tops) if tops else None


def summarise(cases: Sequence[Case], responses: Sequence[Response]) -> Json:
    """As dgem's `bench-decision-index` defines them; `responses[i]` answers `cases[i]`.

    The index, from 0 to 100, is the mean over areas (`block`) of the mean over benchmarks (`subset`) of the share of
    right fields. An unanswered field is wrong. The ECE (Naeini et al., 2015) has ten equal bins of requests, and sets
    their mean confidence against their share of right fields; it is None if no answer has probabilities.
    """
    areas: dict[str | None, dict[str | None, list[float]]] = defaultdict(lambda: defaultdict(list))
    gaps: dict[int, list[float]] = defaultdict(list)
    for case, response in zip(cases, responses, strict=True):
        share = _share_right(case, response)
        if case.subset not in NOT_COUNTED:
            areas[case.block][case.subset].append(share)
        if (confidence := _confidence(case, response)) is not None:
            gaps[min(int(confidence * BINS), BINS - 1)].append(confidence - share)
    scores = [fmean(map(fmean, benchmarks.values())) for benchmarks in areas.values()]
    answered = sum(map(len, gaps.values()))
    return {
        "headline_decision_index": 100 * fmean(scores) if scores else None,
        "ece_10bin": sum(abs(sum(gap)) for gap in gaps.values()) / answered if answered else None,
    }
