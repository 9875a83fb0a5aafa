"""A run's changed cases, as the data of the page's list."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import batched, islice, tee
from typing import NamedTuple

from dgem_matrix.cases.model import Case, label_text
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.html.listing import LONG_TEXT, Listing, clip, input_fields, listing
from dgem_matrix.reports.html.sent import SentRequests
from dgem_matrix.scoring.changed import MEANINGS, Asked, ChangedCase, Repeat, answers_to
from dgem_matrix.scoring.pairing import CASE
from dgem_matrix.scoring.run import RunScores

MOST_DETAILED = 3_000
_MOST_QUESTIONS = 12
_MOST_PLACES = 1_000
_AT_ONCE = 5_000  # cases whose answers are looked up


def _label(case: Case | None, asked: Asked, label: str | None) -> str:
    text = label_text(case, asked.qid, label)
    return "(none)" if text is None else clip(text)


def _given(case: Case | None, asked: Asked, repeat: Repeat) -> str:
    return f"no answer ({clip(repeat.refusal)})" if repeat.refusal else _label(case, asked, repeat.actual)


def _repeat(case: Case | None, asked: Asked, repeat: Repeat) -> list[object]:
    mark = "E" if repeat.refusal else "1" if repeat.right else "0"
    shares = (share and round(share, 2) for share in (repeat.confidence, repeat.p_gold))
    fault = clip(repeat.error or "", LONG_TEXT) or (repeat.failed_checks and f"Failed: {clip(repeat.failed_checks)}")
    return [mark, _given(case, asked, repeat), *shares, repeat.output and clip(repeat.output, LONG_TEXT), fault]


def _is_only_to_pass(asked: Asked) -> bool:
    return asked.qid == "checks" and asked.expected == "pass"


def _question(case: Case | None, asked: Asked, sides: Sequence[str]) -> Json:
    words = next((one.instructions for one in case.questions if one.id == asked.qid), None) if case else None
    return {
        "words": None if asked.qid == "checks" else clip(words or asked.qid or "", LONG_TEXT),
        "gold": None if _is_only_to_pass(asked) else _label(case, asked, asked.expected),
        "answers": [(side, [_repeat(case, asked, one) for one in asked.repeats.get(side, [])]) for side in sides],
    }


def _right(asked: Asked, side: str) -> float:
    repeats = asked.repeats.get(side, [])
    return sum(bool(repeat.right) for repeat in repeats) / max(len(repeats), 1)


class _Entry(NamedTuple):
    """A case of a frozen set has no copy and no questions here."""

    changed: ChangedCase
    case: Case | None
    sides: list[str]  # the baseline first
    missed: list[Asked]  # the questions that were not always right, those that moved most first


def _entry(scores: RunScores, one: ChangedCase, questions: list[Asked]) -> _Entry:
    if scores.matrix.suites[one.suite].frozen:
        return _Entry(one, None, [], [])
    sides = [side for side in (scores.header.baseline, one.target) if side and (one.suite, side) in scores.repeats]
    missed = [asked for asked in questions if any(_right(asked, side) < 1 for side in sides)]
    direction = -1 if one.kind in ("better", "fixed") else 1
    missed.sort(key=lambda asked: direction * (_right(asked, one.target) - _right(asked, sides[0])))
    return _Entry(one, scores.cases(one.suite).get(one.case), sides, missed)


def _entries(scores: RunScores, cases: Sequence[ChangedCase]) -> Iterator[_Entry]:
    for batch in batched(cases, _AT_ONCE, strict=False):
        answers = answers_to(scores, batch)
        yield from (_entry(scores, one, answers.get((one.suite, one.case), [])) for one in batch)


def _mistake(case: Case | None, asked: Asked, repeat: Repeat) -> tuple[str, ...]:
    """The right answer and the one given; where the right answer is only to pass, what went wrong."""
    if _is_only_to_pass(asked):
        return (f"fails {clip(repeat.failed_checks)}" if repeat.failed_checks else _given(case, asked, repeat),)
    return _label(case, asked, asked.expected), _given(case, asked, repeat)


def _row(entry: _Entry) -> Json:
    """Mistakes are here, so that they are counted also in the cases whose texts do not fit the page."""
    one, case, sides, missed = entry
    lost = [asked for asked in missed if _right(asked, one.target) < _right(asked, sides[0])]
    mistakes = (
        _mistake(case, asked, repeat)
        for asked in lost or missed
        for repeat in asked.repeats.get(one.target, [])
        if not repeat.right
    )
    tags = one.kind, one.target, one.suite, clip(one.subset or "")
    return {"id": clip(one.case), "tags": tags, "mistakes": list(dict.fromkeys(mistakes))}


def _detail(entry: _Entry, requests: SentRequests) -> Json | None:
    one, case, sides, missed = entry
    if not sides:
        return None
    shown = missed[:_MOST_QUESTIONS]
    images = [("image", clip(image.name)) for image in case.images] if case else []
    command = ["dgem-matrix", "request", "RUN_DIR", one.case, "--suite", one.suite, "--target", one.target]
    return {
        "input": case and input_fields(case.state) + images,
        "chat": bool(case and case.is_chat),
        "questions": [_question(case, asked, sides) for asked in shown],
        "more": len(missed) - len(shown),
        "sent": case and requests.of(one.suite, case, shown[0].qid if shown else None, sides),
        "command": case and shlex.join(command),
    }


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
    requests, (listed, detailed) = SentRequests(scores), tee(_entries(scores, cases))
    details = (_detail(entry, requests) for entry in islice(detailed, MOST_DETAILED))
    return listing(len(cases), about, map(_row, listed), details)
