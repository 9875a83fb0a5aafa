"""The few cases that best show why a run did not pass, for pages and messages that have no room for more."""

from collections import Counter
from collections.abc import Iterable, Iterator

from dgem_matrix.cases.model import Case, label_text
from dgem_matrix.findings import Judgement, Verdict
from dgem_matrix.reports.case_table import WorstCase
from dgem_matrix.reports.pairs import Marked, Shown, asked_in, shown_groups
from dgem_matrix.scoring.changed import Asked, ChangedCase, Repeat, answers_to, changed_cases
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.text import shortened

MOST = 10
_WIDTH = 200
_OF_A_GROUP = 2
_LOSSES = ("broken", "unanswered", "worse", "wrong")


def _answer(case: Case | None, asked: Asked, repeat: Repeat) -> str:
    if repeat.refusal:
        return f"no answer ({repeat.refusal})"
    if asked.qid == "checks" and repeat.output is not None:
        failed = f" (failed: {shortened(repeat.failed_checks, _WIDTH // 2)})" if repeat.failed_checks else ""
        return shortened(repeat.output, _WIDTH) + failed
    return shortened(label_text(case, asked.qid, repeat.actual) or "", _WIDTH)


def _share_right(asked: Asked, side: str) -> float:
    repeats = asked.repeats.get(side, [])
    return sum(bool(repeat.right) for repeat in repeats) / max(len(repeats), 1)


def _changed(scores: RunScores, one: ChangedCase, questions: list[Asked]) -> WorstCase:
    """By the question that lost most."""
    if scores.matrix.suites[one.suite].frozen or not questions:
        return WorstCase(one.target, one.suite, one.case, one.kind)
    case, baseline = scores.cases(one.suite).get(one.case), scores.header.baseline or ""
    asked = min(questions, key=lambda asked: _share_right(asked, one.target) - _share_right(asked, baseline))

    def usual(side: str, right: bool) -> str | None:
        repeats = asked.repeats.get(side, [])
        telling = [repeat for repeat in repeats if bool(repeat.right) == right] or repeats
        answers = Counter(_answer(case, asked, repeat) for repeat in telling)
        return answers.most_common(1)[0][0] if answers else None

    expected = None if asked.qid == "checks" else label_text(case, asked.qid, asked.expected)
    return WorstCase(
        one.target,
        one.suite,
        one.case,
        one.kind,
        input=asked_in(case, _WIDTH) if case else None,
        expected=expected and shortened(expected, _WIDTH),
        before=usual(baseline, right=True),
        after=usual(one.target, right=False),
    )


def _plain(runs: Marked | None) -> str | None:
    return None if runs is None else "".join(text for text, _ in runs)


def _replies(scores: RunScores, groups: Iterable[Shown], verdict: Verdict) -> Iterator[WorstCase]:
    for target, _, group, pairs in groups:
        for example, asked, before, after in pairs if group.verdict == verdict else ():
            names = target, example.suite, example.case, shortened(group.title, _WIDTH)
            if scores.matrix.suites[example.suite].frozen:
                yield WorstCase(*names)
            else:
                yield WorstCase(*names, input=asked, before=_plain(before), after=_plain(after))


def worst_cases(scores: RunScores, judgement: Judgement) -> list[WorstCase]:
    """None of a candidate that passed, since its changes are noise."""
    flagged = {target for target, verdict in judgement.overall.items() if verdict != Verdict.PASS}
    if not flagged:
        return []
    gates = [gate for gate in judgement.gates if gate.target in flagged]
    failed = {(gate.name, gate.target) for gate in gates if gate.verdict == Verdict.FAIL}
    losses = [one for one in changed_cases(scores) if one.target in flagged and one.kind in _LOSSES]
    losses = sorted(losses, key=lambda one: (one.suite, one.target) not in failed)[:MOST]
    answers, groups = answers_to(scores, losses), shown_groups(scores, gates, _OF_A_GROUP, _WIDTH)
    found: dict[tuple[str, str, str], WorstCase] = {}
    for one in (
        *_replies(scores, groups, Verdict.FAIL),
        *(_changed(scores, loss, answers.get((loss.suite, loss.case), [])) for loss in losses),
        *_replies(scores, groups, Verdict.REVIEW),
    ):
        found.setdefault((one.target, one.suite, one.case), one)
    return list(found.values())[:MOST]
