"""The first screen: each candidate's verdict, its reason and what to do next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dgem_matrix.findings import WORST_FIRST, Gate, Judgement, Verdict
from dgem_matrix.scoring.changed import ChangedCase, Kind, commonest


@dataclass(frozen=True)
class Card:
    target: str
    verdict: Verdict
    reason: str
    next_step: str
    flagged: Counter[Verdict]  # how many gates say FAIL, and how many REVIEW
    kinds: Counter[Kind]
    places: list[tuple[str, int]]


def _next_step(gates: Sequence[Gate], verdict: Verdict) -> str:
    if verdict != Verdict.PASS:
        advice = (
            gate.finding.advice or f"Start with {gate.name} under Gates." for gate in gates if gate.verdict == verdict
        )
        return " ".join(list(dict.fromkeys(advice))[:2])
    if any(gate.name in ("partial", "run:partial") and gate.verdict == Verdict.INFO for gate in gates):
        return "Run the suites that were left out before you rely on this."
    return "Nothing in this tier holds the change back."


def cards(judgement: Judgement, cases: Sequence[ChangedCase]) -> list[Card]:
    """Worst first."""
    found = []
    for target, reason in judgement.reasons.items():
        verdict, gates = judgement.overall[target], [gate for gate in judgement.gates if gate.target == target]
        own = [one for one in cases if one.target == target]
        flagged = Counter(level for level in WORST_FIRST[:2] for gate in gates if gate.verdict == level)
        places = [] if verdict == Verdict.PASS else commonest(own)
        kinds = Counter(one.kind for one in own)
        found.append(Card(target, verdict, reason, _next_step(gates, verdict), flagged, kinds, places))
    return sorted(found, key=lambda card: WORST_FIRST.index(card.verdict))
