"""A gate's finding, from the groups of replies that show something."""

from collections.abc import Iterable

from dgem_matrix.findings import WORST_FIRST, Finding, Group, Verdict, joined, worst

_KEPT = 20  # examples of a group


def finding_from(groups: Iterable[Group], otherwise: str, advice: str) -> Finding:
    """INFO groups are told too, but do not lead."""
    ranked = sorted(groups, key=lambda group: (WORST_FIRST.index(group.verdict), group.rank))
    verdict = worst(group.verdict for group in ranked)
    flagged = [group for group in ranked if group.verdict in (Verdict.FAIL, Verdict.REVIEW)]
    told = [
        f"{group.title} (see case {group.examples[0].case})" if group.examples else group.title for group in flagged
    ]
    passed = [group.title for group in ranked if group.verdict == Verdict.PASS] or [otherwise]
    detail = joined(*told or [*passed, *(group.title for group in ranked if group.verdict == Verdict.INFO)])
    kept = [group._replace(examples=group.examples[:_KEPT]) for group in ranked]
    return Finding(verdict, detail, advice, judged=True, spares_baseline=True, groups=kept)
