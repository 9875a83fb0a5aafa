"""The gate on the user's own chat cases that needs no label: damage is FAIL, and a difference is REVIEW."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from dgem_matrix.checks import damage
from dgem_matrix.findings import Finding, Group, Verdict
from dgem_matrix.gates.differences import Both, differences
from dgem_matrix.gates.groups import finding_from
from dgem_matrix.jsonio import as_text
from dgem_matrix.scoring.replies import ByCase, Sightings, StoredReply, replies_of, sightings
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.text import counted

_FAIL_SHARE, _REVIEW_SHARE = 0.1, 0.2  # of the false-alarm budget
_MOST_CASES = 5_000  # that are compared word by word
_ADVICE = "Read the pairs under Faults and changes, and decide whether they matter to you."


def _stray_characters(reply: StoredReply) -> bool:
    strays = damage.other_script(reply.answer)
    return 0 < strays < len(reply.answer) / 4 and not damage.other_script(as_text(reply.case.state))


_DAMAGE: dict[str, Callable[[StoredReply], bool | None]] = {
    "a special token of the template leaks into the text": lambda reply: damage.leaked_token(reply.answer),
    "reasoning leaks into the content": lambda reply: bool(damage.THINK_TAG.search(reply.response.text or "")),
    "replies hold broken characters": lambda reply: (
        damage.broken_characters(reply.answer) or damage.undecoded(reply.answer)
    ),
    "replies hold stray characters of another script": _stray_characters,
    "replies loop": lambda reply: damage.loops(reply.answer),
    "tool calls arrive as text": lambda reply: damage.call_as_text(reply.body, reply.response),
    "tool calls break their tool's schema": lambda reply: damage.breaks_arguments(reply.body, reply.response),
    "replies break the request's `response_format`": lambda reply: damage.breaks_format(reply.body, reply.response),
    "replies are empty": lambda reply: (
        not (reply.answer or reply.response.tool_calls) if "unchecked" in reply.row else None
    ),
}


def _verdict(found: Sightings, budget: float, by_chance: bool = False) -> Verdict:
    if not found.theirs:
        return Verdict.INFO
    new_replies = sum(map(sum, found.ours)) if found.baseline_is_clean else 0
    if found.p < budget * _FAIL_SHARE or (new_replies >= 3 and found.cases >= len(found.ours) / 2):
        return Verdict.FAIL
    is_plain = found.is_new_in_many or (new_replies >= 5 and not by_chance)
    return Verdict.REVIEW if is_plain or found.p < budget * _REVIEW_SHARE else Verdict.INFO


def _damage(theirs: ByCase | None, ours: ByCase, budget: float) -> Iterator[Group]:
    """Rule v3 weighs the errors of cases that have checks."""
    failures = sightings(theirs, ours, lambda reply: not reply.has_come if "unchecked" in reply.row else None)
    if failures.cases:
        yield Group(_verdict(failures, budget, by_chance=True), f"requests fail: {failures}", failures.examples, -2)
    for words, sign in _DAMAGE.items():
        found = sightings(theirs, ours, partial(lambda shows, reply: shows(reply) if reply.has_come else None, sign))
        if found.cases:
            yield Group(_verdict(found, budget), f"{words}: {found}", found.examples, -1)


def _comparable(theirs: ByCase, ours: ByCase, quick: bool) -> Iterator[Both]:
    """Rule v3 speaks for cases that fail their checks. A quick run's first replies chose which cases to repeat."""
    for key, replies in ours.items():
        sides = [[reply for reply in side if reply.has_come] for side in (theirs.get(key, []), replies)]
        if quick and min(map(len, sides)) > 1:
            sides = [side[1:] for side in sides]
        if all(sides) and all("unchecked" in reply.row or reply.row.get("accurate") for reply in chain(*sides)):
            yield Both(*sides)


def _doubts(theirs: ByCase, ours: ByCase, cases: Sequence[Both], most_uncompared: float) -> Iterator[Group]:
    """PASS must mean that the replies were compared."""
    unchecked = [case for case in cases if "unchecked" in case.ours[0].row]
    asked = sum("unchecked" in replies[0].row for key, replies in ours.items() if key in theirs)
    if len(unchecked) < asked * (1 - most_uncompared):
        yield Group(
            Verdict.REVIEW,
            f"{asked - len(unchecked):,} of {asked:,} requests lack a reply on one side, so they were not compared",
            [],
        )
    lone = [
        case
        for case in unchecked
        if len(case.theirs) == len(case.ours) == 1 and case.theirs[0].shown != case.ours[0].shown
    ]
    if len(lone) > len(unchecked) / 10:
        words = (
            f"{len(lone):,} of {len(unchecked):,} replies differ, and one run a side cannot tell that from noise; "
            f"use --trials 2 or more"
        )
        yield Group(Verdict.REVIEW, words, [case.example for case in lone[:50]], 9)


def check_replies(scores: RunScores, target: str) -> Finding | None:
    header, thresholds = scores.header, scores.matrix.thresholds
    suites = [name for name, suite in scores.matrix.scored.items() if (name, target) in scores.replies]
    source = header.target(header.baseline or "").source
    if not suites or scores.matrix.rule != "v3" or (source and source.stored_grades):
        return None
    ours, theirs = replies_of(scores, target, suites), replies_of(scores, header.baseline, suites) or None
    firsts = (
        {key: replies[:1] for key, replies in (side or {}).items()} if header.quick else side for side in (theirs, ours)
    )
    before, now = firsts
    groups = list(_damage(before or None, now or {}, thresholds.false_alarm_budget))
    if theirs is None:
        return (
            replace(finding_from(groups, "no baseline to compare them with", ""), verdict=Verdict.INFO, judged=False)
            if groups
            else None
        )
    cases = list(_comparable(theirs, ours, header.quick))
    groups += differences(cases[:: len(cases) // _MOST_CASES + 1], thresholds.false_alarm_budget)
    groups += _doubts(theirs, ours, cases, thresholds.uncompared_pp / 100)
    frozen = {name for name in suites if scores.matrix.suites[name].frozen}
    groups = [group._replace(examples=[one for one in group.examples if one.suite not in frozen]) for group in groups]
    finding = finding_from(
        groups, f"no damage, and no difference beyond noise in {counted(len(cases), 'case')}", _ADVICE
    )
    return replace(finding, judged=any("unchecked" in case.ours[0].row for case in cases))
