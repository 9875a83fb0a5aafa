"""The first screen: each candidate's verdict, its reason and what to do next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dgem_matrix.gates import model
from dgem_matrix.gates.model import Gate, Judgement, Reason, Verdict
from dgem_matrix.reports.details import reasons
from dgem_matrix.scoring.changed import ChangedCase, Kind, commonest
from dgem_matrix.scoring.receipts import Health

WORST_FIRST = (Verdict.FAIL, Verdict.REVIEW, Verdict.PASS, Verdict.INFO)
_UNANSWERED = "Find out why items went unanswered: the causes are under Refusals."
_ON_ANSWERS = model.Change | model.AgainstBaseline | model.AgainstReference | model.SubsetFloor


@dataclass(frozen=True)
class Card:
    target: str
    verdict: Verdict
    reason: str
    next_step: str
    flagged: Counter[Verdict]  # how many gates say FAIL, and how many REVIEW
    kinds: Counter[Kind]
    places: list[tuple[str, int]]


def _advice(gate: Gate) -> str:
    match gate.finding:
        case Health():
            return "Check the server's address, token and log, then run again."
        case model.MissingSteps():
            return "Mend the cause, then run the same command with --resume."
        case model.NoAnswers() | model.Coverage():
            return _UNANSWERED
        case model.BrokenBaseline() | Reason.BASELINE_UNANSWERED | Reason.BASELINE_NEVER_RIGHT:
            return "Mend the baseline, then run again. Until then no candidate can pass."
        case Reason.NO_ACCURACY_JUDGED | model.MostlyUnjudged():
            return "Run again with --baseline or --reference, to have something to compare with."
        case model.VersionChanged():
            return "Wait until the rollout has ended, then run again."
        case model.LatencyFaults():
            return "See Latency. If the server or this machine was busy, run again with --only latency."
        case model.OrderShift():
            return "See Option order for the sets whose answers now follow the order of the options."
        case model.Change(assessment=found) if not found.loss.worse and (found.answers_less or found.uncompared):
            return _UNANSWERED
        case model.Change(assessment=found) if found.loss.unresolved or found.blind:
            return "Read the cases below. More cases, or more repeats, would settle it."
        case model.Change(assessment=found) if not found.loss.worse and set(found.signs) == {"confidence"}:
            return "See Calibration, and check any threshold that you set on confidence."
        case finding if isinstance(finding, _ON_ANSWERS) and gate.verdict == Verdict.FAIL:
            return "Hold the change back. Read the worst cases below, and look for what they have in common."
        case finding if isinstance(finding, _ON_ANSWERS):
            return "Read the worst cases below, and decide whether they matter to you."
        case _:
            return f"Start with {gate.gate} under Gates."


def _next_step(gates: Sequence[Gate], verdict: Verdict) -> str:
    if verdict != Verdict.PASS:
        return " ".join(list(dict.fromkeys(_advice(gate) for gate in gates if gate.verdict == verdict))[:2])
    if any(isinstance(gate.finding, model.Partial) for gate in gates):
        return "Run the suites that were left out before you rely on this."
    return "Nothing in this tier holds the change back."


def cards(judgement: Judgement, cases: Sequence[ChangedCase]) -> list[Card]:
    """Worst first."""
    found = []
    for target, reason in reasons(judgement).items():
        verdict, gates = judgement.overall[target], [gate for gate in judgement.gates if gate.target == target]
        own = [one for one in cases if one.target == target]
        flagged = Counter(level for level in WORST_FIRST[:2] for gate in gates if gate.verdict == level)
        places = [] if verdict == Verdict.PASS else commonest(own)
        kinds = Counter(one.kind for one in own)
        found.append(Card(target, verdict, reason, _next_step(gates, verdict), flagged, kinds, places))
    return sorted(found, key=lambda card: WORST_FIRST.index(card.verdict))
