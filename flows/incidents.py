"""The alerts that are still open, kept beside the runs, so that a recovery is told once."""

from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter, ValidationError

from dgem_matrix.gates.drift import DRIFT_GATE
from dgem_matrix.store.location import Location, Missing
from dgem_matrix.store.summary import Summary

_ONLY_WHEN_FAILING = ("version", "run:version")


class Incident(BaseModel):
    run_id: str
    started: str
    gates: list[str]  # that failed; none for a mere outage


_BY_TIER = TypeAdapter(dict[str, Incident])


@dataclass(frozen=True)
class Incidents:
    """Those of one target, before and after a run."""

    file: Location
    before: dict[str, Incident]
    after: dict[str, Incident]
    closed: list[Incident]

    def save(self) -> None:
        if self.after != self.before:
            self.file.write(_BY_TIER.dump_json(self.after))


def _read(file: Location) -> dict[str, Incident]:
    try:
        return _BY_TIER.validate_json(file.read())
    except Missing, ValidationError:
        return {}


def incidents_of(output: Location, summary: Summary, target: str, scheduled: bool) -> Incidents:
    file, started = output / ".alerts" / f"{target}.json", summary.started or ""
    before = _read(file)
    verdicts = {gate.gate: gate.verdict for gate in summary.gates if gate.target == target}

    def still_failing(incident: Incident) -> list[str]:
        """A run on demand may lack a gate that the scheduled ones have, and then shows nothing about it."""
        if started < incident.started:  # resumed, so some of its answers are older than the failure
            return incident.gates
        absent = [gate for gate in incident.gates if gate not in verdicts and gate not in _ONLY_WHEN_FAILING]
        flagged = [gate for gate in incident.gates if verdicts.get(gate) in ("FAIL", "REVIEW")]
        return flagged if scheduled else flagged + absent

    own, failed = before.get(summary.tier), [gate for gate, verdict in verdicts.items() if verdict == "FAIL"]
    is_down = target in summary.unreachable
    if is_down and (failed or summary.not_compared):  # either pages
        outage = Incident(run_id=summary.run_id, started=started, gates=[])
        return Incidents(file, before, before | {summary.tier: own or outage}, [])
    if failed:
        gates = sorted({*failed, *(still_failing(own) if own else ())})
        regression = Incident(run_id=summary.run_id, started=max(started, own.started if own else ""), gates=gates)
        return Incidents(file, before, before | {summary.tier: regression}, [])
    if is_down or target in summary.not_compared or verdicts.get(DRIFT_GATE) == "REVIEW":
        return Incidents(file, before, before, [])
    # Any tier shows that an outage is over, but only its own that a regression is.
    after = {tier: one for tier, one in before.items() if one.gates and (tier != summary.tier or still_failing(one))}
    return Incidents(file, before, after, [one for tier, one in before.items() if tier not in after])
