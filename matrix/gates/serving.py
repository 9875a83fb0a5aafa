"""The gate on one area of the `serving` matrix."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from dgem_matrix.cases.model import Case
from dgem_matrix.findings import WORST_FIRST, Example, Finding, Group, Verdict
from dgem_matrix.gates.divergence import divergence_group
from dgem_matrix.gates.groups import finding_from
from dgem_matrix.gates.probe_faults import Fault, faults
from dgem_matrix.gates.probe_signs import Signs
from dgem_matrix.response import CUT_PROMPT
from dgem_matrix.scoring.replies import ByCase, Sightings, StoredReply, replies_of, sightings
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.rows import cause_of
from dgem_matrix.text import some

_FAIL_P, _REVIEW_P = 0.0005, 0.002
_MOST = 0.75
_UNANSWERED = 0.25  # the share of an area's probes past which too little was seen
_ADVICE = "Read the replies under Faults and changes, and send one of their requests again to see the fault yourself."


def _lost_ability(fault: Fault, found: Sightings) -> Verdict:
    pairs = list(zip(found.theirs, found.ours, strict=False))
    able = [ours for theirs, ours in pairs if not any(theirs)]
    lost, gained = sum(map(all, able)), sum(all(theirs) and not any(ours) for theirs, ours in pairs)
    if lost and lost >= _MOST * len(able) and len(able) >= len(pairs) / 2 and not gained:
        if lost >= fault.enough:
            return Verdict.FAIL
        if lost == len(pairs) > 1:
            return Verdict.REVIEW
    return Verdict.REVIEW if found.is_new_in_many or found.p < _REVIEW_P else Verdict.INFO


def _verdict(fault: Fault, found: Sightings) -> Verdict:
    if fault.needs_ability:
        return _lost_ability(fault, found)
    if not found.theirs:
        return fault.alone if found.cases >= fault.enough else Verdict.INFO
    if found.p < _FAIL_P or (found.baseline_is_clean and found.cases >= fault.enough):
        return Verdict.FAIL
    return _lost_ability(replace(fault, enough=max(fault.enough, 3)), found)


def _faults(area: str, theirs: ByCase | None, ours: ByCase) -> Iterator[Group]:
    families: dict[str, Group] = {}
    for rank, fault in enumerate(faults(Signs(theirs, ours)), 1):
        if fault.area != area or not (found := sightings(theirs, ours, fault.shows, fault.shown)).cases:
            continue
        verdict = max(_verdict(fault, found), fault.worst, key=WORST_FIRST.index)
        if verdict == Verdict.INFO and (fault.needs_ability or found.cases < fault.enough):
            continue  # the model may just be weak
        both = "on both sides, " if verdict == Verdict.INFO and found.theirs else ""
        group = Group(
            verdict,
            f"{both}{fault.words}: {found}",
            found.examples,
            rank,
            fault.needs_ability and fault.family != "tokens",
        )
        first = families.setdefault(fault.family or fault.words, group)
        families[fault.family or fault.words] = min(first, group, key=lambda one: WORST_FIRST.index(one.verdict))
    yield from families.values()


def _feature(probe: Case) -> str | None:
    return f"prompts of about {probe.notes['tokens']:,} tokens" if "tokens" in probe.notes else probe.notes.get("needs")


def _features(theirs: ByCase | None, ours: ByCase) -> Iterator[Group]:
    """Those that the candidate refuses."""
    by_feature: dict[str, list[StoredReply]] = defaultdict(list)
    for reply in chain.from_iterable(ours.values()):
        by_feature[_feature(reply.case) or ""].append(reply)
    lacking = []
    for feature, replies in by_feature.items():
        if (
            not feature
            or any(reply.has_come for reply in replies)
            or all(cause_of(reply.row) == "error" for reply in replies)
        ):
            continue
        before = [one for reply in replies for one in (theirs or {}).get(reply.key, ()) if one.has_come]
        example, said = replies[0], replies[0].row.get("error")
        if said == CUT_PROMPT:
            verdict = Verdict.FAIL if before or theirs is None else Verdict.INFO
            yield Group(
                verdict,
                f"{feature} are silently cut, as `prompt_tokens` shows",
                [Example(*example.key, before[0].shown if before else None, example.shown)],
            )
        elif before:
            yield Group(
                Verdict.FAIL,
                f"it no longer takes {feature}: {said}",
                [Example(*example.key, before[0].shown, example.shown)],
            )
        else:
            lacking.append(feature)
    if lacking:
        yield Group(
            Verdict.INFO,
            f"not applicable, since {'it does not take' if theirs is None else 'neither side takes'} {some(lacking)}",
            [],
        )


def _failures(theirs: ByCase | None, ours: ByCase) -> Iterator[Group]:
    """Over the whole run, since errors come by chance."""

    def failed(reply: StoredReply) -> bool:
        return cause_of(reply.row) == "error" or not (reply.has_come or _feature(reply.case))

    if (found := sightings(theirs, ours, failed)).cases:
        verdict = (
            Verdict.FAIL
            if found.p < _FAIL_P
            else Verdict.REVIEW
            if found.is_new_in_many or found.p < _REVIEW_P
            else Verdict.INFO
        )
        yield Group(verdict, f"requests fail: {found}", found.examples)


def _unseen(side: ByCase) -> str | None:
    """Why too few of an area's probes were answered. A refusal of a feature is an answer."""
    replies = list(chain.from_iterable(side.values()))
    missing = [one for one in replies if not one.has_come and (cause_of(one.row) == "error" or not _feature(one.case))]
    if len(missing) <= max(_UNANSWERED * len(replies), 2):
        return None
    return f"{len(missing)} of {len(replies)} probes got no reply, such as: {missing[0].row.get('error')}"


def check_area(scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
    """Damage is looked for in the replies of every area, and told under the one that it belongs to."""
    suites = {other: suite.cases or other for other, suite in scores.matrix.suites.items() if suite.kind == "probes"}
    area = suites[name].removeprefix("serving_")
    if not scores.cases(name):
        return Finding(Verdict.REVIEW, "the run's copy of the probes is missing", is_missing=True)
    ours = replies_of(scores, target, suites)
    theirs = replies_of(scores, baseline, suites) if (name, baseline) in scores.replies else None
    own = {key: replies for key, replies in ours.items() if key[0] == name}
    if cause := _unseen(own):
        return Finding(Verdict.FAIL, cause, "Mend the cause, then run again.", is_missing=True)
    groups = [
        *_features(theirs, own),
        *_faults(area, theirs, ours),
        *(_failures(theirs, ours) if area == "load" else ()),
    ]
    if theirs and (moved := divergence_group(theirs, own, scores.matrix.thresholds.divergence_review)):
        groups.append(moved)
    answered = sum(reply.has_come for replies in own.values() for reply in replies)
    finding = finding_from(
        groups, f"no {'new ' * bool(theirs)}fault in {answered} replies" if answered else "", _ADVICE
    )
    return (
        replace(finding, verdict=Verdict.INFO, judged=False)
        if not answered and finding.verdict == Verdict.PASS
        else finding
    )
