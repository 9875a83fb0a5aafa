"""The first screen: each candidate's verdict, its reason and what to do next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dgem_matrix.findings import WORST_FIRST, Gate, Judgement, Verdict
from dgem_matrix.gates.overall import gaps, next_step
from dgem_matrix.gates.wording import (
    HOLD_BACK,
    NOTHING_LOST,
    OTHER_ANSWERS,
    READ_THE_CASES,
    Change,
    accept_command,
    is_gain,
)
from dgem_matrix.scoring.changed import ChangedCase, Kind, commonest
from dgem_matrix.store.manifest import Header

_LOSSES = {"broken", "unanswered", "worse", "wrong"}
_FLAGGED = (Verdict.FAIL, Verdict.REVIEW)


@dataclass(frozen=True)
class Card:
    target: str
    verdict: Verdict
    reason: str
    next_step: str
    accept: str | None  # the command, where the change may well be meant
    flagged: Counter[Verdict]  # how many gates say FAIL, and how many REVIEW
    kinds: Counter[Kind]
    noise: str | None  # why the changed cases of a PASS do not count
    places: list[tuple[str, int]]
    has_gaps: bool


def _noise(gates: Sequence[Gate], kinds: Counter[Kind]) -> str | None:
    changes = (gate.finding.figures for gate in gates if isinstance(gate.finding.figures, Change))
    if any(is_gain(change.assessment.loss) for change in changes):
        return "Those that got worse are within noise." if kinds.keys() & _LOSSES else None
    return "These changes are within noise: no gate found more than chance gives."


def _next_step(gates: Sequence[Gate], kinds: Counter[Kind]) -> str:
    """Rule v2 flags a change in either direction, and only its cases tell which."""
    step, advice = next_step(gates), {gate.finding.advice for gate in gates if gate.verdict in _FLAGGED}
    only_gains = kinds.keys() & {"fixed", "better"} and not kinds.keys() & _LOSSES
    return NOTHING_LOST if only_gains and advice and advice <= {HOLD_BACK, READ_THE_CASES} else step


def _card(header: Header, judgement: Judgement, target: str, cases: Sequence[ChangedCase]) -> Card:
    verdict, gates = judgement.overall[target], [gate for gate in judgement.gates if gate.target == target]
    kinds, has_gaps = Counter(one.kind for one in cases), bool(gaps(gates))
    step, accept = _next_step(gates, kinds), None
    replies_differ = verdict == Verdict.REVIEW and any(
        gate.verdict == verdict and gate.finding.groups for gate in gates
    )
    if header.baseline and not has_gaps and (replies_differ or step in (NOTHING_LOST, OTHER_ANSWERS)):
        if header.quick or header.left_out:
            step += " Only a whole run can be accepted, so run it without --quick, --only and --skip."
        else:
            accept = accept_command("RUN_DIR", target)
    return Card(
        target=target,
        verdict=verdict,
        reason=judgement.reasons[target],
        next_step=step,
        accept=accept,
        flagged=Counter(level for level in _FLAGGED for gate in gates if gate.verdict == level),
        kinds=kinds,
        noise=_noise(gates, kinds) if verdict == Verdict.PASS and header.baseline else None,
        places=[] if verdict == Verdict.PASS else commonest(cases),
        has_gaps=has_gaps,
    )


def cards(header: Header, judgement: Judgement, cases: Sequence[ChangedCase]) -> list[Card]:
    """Worst first."""
    found = (
        _card(header, judgement, target, [one for one in cases if one.target == target]) for target in judgement.reasons
    )
    return sorted(found, key=lambda card: WORST_FIRST.index(card.verdict))
