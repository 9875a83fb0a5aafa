"""A run's changed cases, as the data of the page's list."""

import shlex
from collections.abc import Iterator, Sequence

from dgem_matrix.cases.model import Case, label_text
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.html.listing import LONG_TEXT, Listing, clip, input_fields, listing
from dgem_matrix.scoring.changed import MEANINGS, Asked, ChangedCase, Repeat, answers_to
from dgem_matrix.scoring.pairing import CASE
from dgem_matrix.scoring.run import RunScores

MOST_DETAILED = 3_000
_MOST_QUESTIONS = 12
_MOST_PLACES = 1_000


def _label(case: Case | None, asked: Asked, label: str | None) -> str:
    text = label_text(case, asked.qid, label)
    return "(none)" if text is None else clip(text)


def _given(case: Case | None, asked: Asked, repeat: Repeat) -> str:
    return f"no answer ({clip(repeat.refusal)})" if repeat.refusal else _label(case, asked, repeat.actual)


def _repeat(case: Case | None, asked: Asked, repeat: Repeat) -> list[object]:
    mark = "E" if repeat.refusal else "1" if repeat.right else "0"
    shares = (share and round(share, 2) for share in (repeat.confidence, repeat.p_gold))
    said = clip(repeat.error or repeat.output or "", LONG_TEXT)
    said += f"\nFailed: {clip(repeat.failed_checks)}" if repeat.failed_checks else ""
    return [mark, _given(case, asked, repeat), *shares, said]


def _question(case: Case | None, asked: Asked, sides: Sequence[str]) -> Json:
    words = next((one.instructions for one in case.questions if one.id == asked.qid), None) if case else None
    return {
        "words": clip(words or asked.qid or "", LONG_TEXT),
        "gold": _label(case, asked, asked.expected),
        "answers": [(side, [_repeat(case, asked, one) for one in asked.repeats.get(side, [])]) for side in sides],
    }


def _right(asked: Asked, side: str) -> float:
    repeats = asked.repeats.get(side, [])
    return sum(bool(repeat.right) for repeat in repeats) / max(len(repeats), 1)


def _detail(one: ChangedCase, case: Case | None, questions: list[Asked], sides: Sequence[str]) -> Json:
    """The questions that were not always right, those that moved most first."""
    missed = [asked for asked in questions if any(_right(asked, side) < 1 for side in sides)]
    direction = -1 if one.kind in ("better", "fixed") else 1
    missed.sort(key=lambda asked: direction * (_right(asked, one.target) - _right(asked, sides[0])))
    shown = missed[:_MOST_QUESTIONS]
    lost = [asked for asked in shown if _right(asked, one.target) < _right(asked, sides[0])]
    mistakes = (
        f"{_label(case, asked, asked.expected)} → {_given(case, asked, repeat)}"
        for asked in lost or shown
        for repeat in asked.repeats.get(one.target, [])
        if not repeat.right
    )
    images = [("image", clip(image.name)) for image in case.images] if case else []
    request = ["dgem-matrix", "request", "RUN_DIR", one.case, "--suite", one.suite, "--target", one.target]
    return {
        "input": case and input_fields(case.state) + images,
        "questions": [_question(case, asked, sides) for asked in shown],
        "more": len(missed) - len(shown),
        "mistakes": list(dict.fromkeys(mistakes)),
        "request": case and shlex.join(request),
    }


def _details(scores: RunScores, cases: Sequence[ChangedCase]) -> Iterator[Json | None]:
    wanted = [one for one in cases if not scores.matrix.suites[one.suite].frozen][:MOST_DETAILED]
    answers, stored, left = answers_to(scores, wanted), scores.cases, len(wanted)
    for one in cases:
        if scores.matrix.suites[one.suite].frozen:
            yield None
        elif (left := left - 1) < 0:
            return
        else:
            sides = [
                side for side in (scores.header.baseline, one.target) if side and (one.suite, side) in scores.repeats
            ]
            yield _detail(one, stored(one.suite).get(one.case), answers.get((one.suite, one.case), []), sides)


def _sizes(scores: RunScores, cases: Sequence[ChangedCase]) -> list[tuple[str, str, int]]:
    """The number of cases in each suite and subset; none if there are too many to carry."""
    sizes = sorted(
        (suite, clip(subset or ""), size)
        for (suite, target), rows in scores.repeats.items()
        if cases and target == cases[0].target
        for subset, size in rows.group_by("subset").agg(CASE.n_unique()).iter_rows()
    )
    return sizes if len(sizes) <= _MOST_PLACES else []


def case_listing(scores: RunScores, cases: Sequence[ChangedCase]) -> Listing:
    about = {
        "page": "run",
        "tags": ["kind", "target", "suite", "subset"],
        "meanings": MEANINGS,
        "frozen": [name for name, suite in scores.matrix.suites.items() if suite.frozen],
        "sizes": _sizes(scores, cases),
    }
    rows = ({"id": clip(one.case), "tags": (one.kind, one.target, one.suite, clip(one.subset or ""))} for one in cases)
    return listing(len(cases), about, rows, _details(scores, cases))
