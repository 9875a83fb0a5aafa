"""The cases that changed, as text for a terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from dgem_matrix.cases.model import Case
from dgem_matrix.events import printable
from dgem_matrix.jsonio import as_text
from dgem_matrix.reports.labels import label_text
from dgem_matrix.scoring.changed import MEANINGS, Asked, ChangedCase, Repeat, answers_to, commonest
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.directory import RunDirectory

_WIDTH = 300


def _short(value: object) -> str:
    text = " ".join(as_text(value).split())
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}…"


def _repeat(case: Case | None, asked: Asked, repeat: Repeat) -> str:
    if repeat.refusal:
        return f"no answer ({repeat.refusal})"
    sure = "" if repeat.confidence is None else f" {repeat.confidence:.2f}"
    said = f" {_short(repeat.output)!r}" if repeat.output and not repeat.right else ""
    said += f" ({_short(repeat.failed_checks)})" if repeat.failed_checks else ""
    return f"{'✓' if repeat.right else '✗'} {label_text(case, asked.qid, repeat.actual)}{sure}{said}"


def _case(one: ChangedCase, case: Case | None, questions: list[Asked], shown: Sequence[str | None]) -> Iterator[str]:
    yield ""
    yield f"{one.kind.upper()}  {one.case}  ({', '.join(filter(None, (one.target, one.suite, one.subset)))})"
    if case:
        yield f"  input: {_short(case.state)}"
    for asked in questions:
        repeats = {target: runs for target, runs in asked.repeats.items() if target in shown}
        if not all(repeat.right for runs in repeats.values() for repeat in runs):
            words = next((q.instructions for q in case.questions if q.id == asked.qid), None) if case else None
            gold = label_text(case, asked.qid, asked.expected)
            yield f"  {_short(words or asked.qid or 'question')}  right answer: {gold}"
            for target, runs in repeats.items():
                yield f"    {target:{max(map(len, repeats))}}  {'   '.join(_repeat(case, asked, run) for run in runs)}"


def render_diff(directory: RunDirectory, scores: RunScores, cases: Sequence[ChangedCase], limit: int) -> str:
    if not cases:
        return "No case changed." if scores.partner else "No case was answered wrongly."
    lines = []
    for target in dict.fromkeys(one.target for one in cases):
        own = [one for one in cases if one.target == target]
        lines.append(f"{target}{f' against {scores.partner}' * bool(scores.partner)}:")
        lines += [f"  {count:5} {kind}: {MEANINGS[kind]}" for kind, count in Counter(one.kind for one in own).items()]
        if places := ", ".join(f"{place} ({count})" for place, count in commonest(own)):
            lines.append(f"  most often in {places}")
    answers, stored = answers_to(scores, cases[:limit]), cache(directory.cases)
    for one in cases[:limit]:
        if scores.matrix.suites[one.suite].frozen:
            lines += [
                "",
                f"{one.kind.upper()}  {one.case}  ({one.target}, {one.suite}; a frozen set, shown by id only)",
            ]
        else:
            case = stored(one.suite).get(one.case)
            lines += _case(one, case, answers.get((one.suite, one.case), []), (scores.partner, one.target))
    more = [f"{len(cases) - limit} more; --limit 0 shows all."] if len(cases) > limit else []
    again = f"To send one again: dgem-matrix request {shlex.quote(str(directory.location))} CASE_ID"
    return "\n".join(map(printable, [*lines, "", *more, again]))
