"""The cases that changed, as text for a terminal."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dgem_matrix.cases.model import Case, label_text
from dgem_matrix.events import printable
from dgem_matrix.findings import Gate
from dgem_matrix.gates.overall import gaps
from dgem_matrix.reports.pairs import Marked, Shown, asked_in, shown_groups
from dgem_matrix.scoring.changed import MEANINGS, Asked, ChangedCase, Repeat, answers_to, commonest, listed_suites
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.text import shortened

_WIDTH, _PAIRS = 300, 3


def _replies(target: str, runs: list[Repeat]) -> Iterator[str]:
    """Those that are the same are shown once."""
    for (right, output, failed), count in Counter(
        (run.right, run.output, run.failed_checks or run.error) for run in runs
    ).items():
        mark, said = (
            {True: "✓", False: "✗", None: "?"}[right] * count,
            "" if output is None else repr(shortened(output, _WIDTH)),
        )
        yield f"    {target}  {mark:3} {said}" + (f" ({shortened(failed, _WIDTH)})" if failed else "")


def _repeat(case: Case | None, asked: Asked, repeat: Repeat) -> str:
    if repeat.refusal:
        return f"no answer ({repeat.refusal})"
    sure = "" if repeat.confidence is None else f" {repeat.confidence:.2f}"
    return f"{'✓' if repeat.right else '✗'} {label_text(case, asked.qid, repeat.actual)}{sure}"


def _case(one: ChangedCase, case: Case | None, questions: list[Asked], shown: Sequence[str | None]) -> Iterator[str]:
    yield ""
    yield f"{one.kind.upper()}  {one.case}  ({', '.join(filter(None, (one.target, one.suite, one.subset)))})"
    if case:
        yield f"  input: {asked_in(case, _WIDTH)}"
    for asked in questions:
        repeats = {target: runs for target, runs in asked.repeats.items() if target in shown}
        if asked.qid == "checks" and (asked.expected == "pass" or (case and case.is_chat)):
            for target, runs in repeats.items():
                yield from _replies(target.ljust(max(map(len, repeats))), runs)
        elif not all(repeat.right for runs in repeats.values() for repeat in runs):
            words = next((q.instructions for q in case.questions if q.id == asked.qid), None) if case else None
            gold = label_text(case, asked.qid, asked.expected)
            yield f"  {shortened(words or asked.qid or 'question', _WIDTH)}  right answer: {gold}"
            for target, runs in repeats.items():
                yield f"    {target:{max(map(len, repeats))}}  {'   '.join(_repeat(case, asked, run) for run in runs)}"


def _bracketed(runs: Marked, opening: str, closing: str) -> str:
    return "".join(f"{opening}{text}{closing}" if differs else text for text, differs in runs).replace("\n", "⏎")


def _groups(scores: RunScores, groups: Iterable[Shown]) -> Iterator[str]:
    """Words that differ are marked as `git diff --word-diff` marks them."""
    for target, gate, group, pairs in groups:
        yield f"{group.verdict}  {gate}: {group.title}"
        width = max(len(target), len(scores.header.baseline or ""))
        for pair in pairs:
            yield f"  {pair.example.case} ({pair.example.suite}): {pair.asked}"
            if pair.before is not None:
                yield f"    {scores.header.baseline:{width}}  {_bracketed(pair.before, '[-', '-]')}"
            yield f"    {target:{width}}  {_bracketed(pair.after, '{+', '+}')}"
        yield ""


def render_diff(
    directory: RunDirectory, scores: RunScores, cases: Sequence[ChangedCase], gates: Sequence[Gate], limit: int
) -> str:
    """`limit` is of the cases; the groups of replies show a few pairs each, or all that they keep if it is 0."""
    groups, limit = shown_groups(scores, gates, min(limit, _PAIRS) or sys.maxsize, _WIDTH), limit or len(cases)
    missing = [f"Not compared: {target}, {names}: {error}" for target, names, error in gaps(gates)]
    if not (cases or groups):
        if missing or (scores.repeats and not listed_suites(scores)):
            return "\n".join(map(printable, missing)) or "Not compared: one side has no answers."
        changed = "No case changed beyond noise." if scores.replies else "No case changed."
        return changed if scores.header.baseline else "No case was answered wrongly."
    lines = [*missing, *_groups(scores, groups)]
    for target in dict.fromkeys(one.target for one in cases):
        own = [one for one in cases if one.target == target]
        lines.append(f"{target} against {scores.header.baseline}:" if scores.header.baseline else f"{target}:")
        lines += [f"  {count:5} {kind}: {MEANINGS[kind]}" for kind, count in Counter(one.kind for one in own).items()]
        if places := ", ".join(f"{place} ({count})" for place, count in commonest(own)):
            lines.append(f"  most often in {places}")
    answers, stored = answers_to(scores, cases[:limit]), scores.cases
    for one in cases[:limit]:
        if scores.matrix.suites[one.suite].frozen:
            lines += [
                "",
                f"{one.kind.upper()}  {one.case}  ({one.target}, {one.suite}; a frozen set, shown by id only)",
            ]
        else:
            case = stored(one.suite).get(one.case)
            lines += _case(one, case, answers.get((one.suite, one.case), []), (scores.header.baseline, one.target))
    more = [f"{len(cases) - limit} more; --limit 0 shows all."] if len(cases) > limit else []
    again = f"To send one again: dgem-matrix request {shlex.quote(str(directory.location))} CASE_ID"
    return "\n".join(map(printable, [*lines, "", *more, again]))
