"""Each finding as one line of plain text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, replace
from typing import Any, assert_never

from dgem_matrix.gates import model
from dgem_matrix.gates.model import Gate, Reason
from dgem_matrix.reports.changes import misses_text, sentence
from dgem_matrix.reports.markdown import number
from dgem_matrix.scoring import habits
from dgem_matrix.scoring.receipts import Health, Kit, Probe, Probes
from dgem_matrix.store.manifest import Step

NO_SUBSET = "(no subset)"
_REASONS = {
    Reason.BASELINE_UNANSWERED: "baseline has no answered items",
    Reason.BASELINE_NEVER_RIGHT: "not compared: the baseline got no case right, so no loss could show",
    Reason.NOTHING_SHARED: "no item was answered by both the candidate and the baseline",
    Reason.NO_ACCURACY_JUDGED: "no accuracy suite was judged against a baseline, a reference or a floor",
    Reason.NOTHING_APPLICABLE: "no suite of this run applies to the target",
    Reason.NOT_SCORED: "recorded; not marked `accuracy`, so not gated",
    Reason.NO_SHUFFLE: "not gated: no item was answered both in its own order and shuffled",
    Reason.NO_RULE: "recorded, but no gate reads this kind of suite",
    Reason.NOT_IN_MATRIX: "recorded, but the matrix has no such suite; give the run's own with --matrix",
}
_BASES = {
    "exact": "",
    "indicative": "; indicative, widened by two standard errors",
    "reported": "; not gated: the range is of other items",
}


def detail(gate: Gate) -> str:
    match finding := gate.finding:
        case Reason():
            return _REASONS[finding]
        case model.NotApplicable():
            return f"not applicable: {finding.reason}"
        case model.MissingSteps():
            return _missing(finding)
        case model.NoAnswers():
            where = f" in {_steps(finding.steps)}" if finding.other_steps_answered else ""
            why = f": {misses_text(finding.misses)}" if finding.misses.counts else ""
            return f"no answered items{where} (all refused, n/a or errors){why}"
        case Health():
            return _health(finding)
        case model.ContractFaults():
            return _contract(finding)
        case model.SubsetFloor():
            return _subset_floor(finding)
        case model.AgainstBaseline():
            return _against_baseline(finding)
        case model.Change():
            return sentence(finding)
        case model.AgainstReference():
            image = f" ({finding.image})" if finding.image else ""
            span = f"{finding.low:.3f}–{finding.high:.3f}"
            return f"acc {finding.accuracy:.3f}; reference {span}{image}{_BASES[finding.basis]}"
        case model.Unjudged():
            return f"acc {finding.accuracy:.3f}; no baseline or reference"
        case model.Coverage():
            lost = _listed("fewer answered items", map(_loss, finding.losses), "; ") or "no coverage loss"
            return _joined(lost, _listed("unanswered", map(_loss, finding.refused), "; "))
        case model.LatencyFaults():
            return _latency(finding)
        case model.VersionChanged():
            return f"the server changed during the run: {version(finding.before)}, then {version(finding.after)}"
        case model.BrokenBaseline():
            faults = "; ".join(f"{fault.gate} ({detail(fault)})" for fault in finding.faults)
            return f"baseline {finding.name} is broken: {faults}"
        case model.MostlyUnjudged():
            return (
                f"{finding.unjudged:,} of {finding.scored:,} scored answers had no baseline, reference or floor "
                "to be judged by"
            )
        case model.Partial():
            return f"partial run; left out: {', '.join(finding.left_out)}"
        case model.OrderShift(against_baseline=True):
            grown = ", ".join(f"{block} {shift:+.3f}" for block, shift in finding.blocks.items())
            return f"net flip vs baseline: {grown or 'within tolerance'}"
        case model.OrderShift():
            return ", ".join(f"{block} net {net:+.3f}" for block, net in finding.blocks.items())
        case model.Headline():
            return ", ".join(f"{key}={number(value)}" for key, value in finding.figures.items())
        case model.ConfidenceCap():
            span = f"{finding.lowest:.3f}–{finding.highest:.3f}"
            return f"top probability on obvious choices {span}; a flat ceiling would mean that fusion caps confidence"
        case Probes():
            return _listed("failed", finding.failed) or f"all {len(finding.gated)} gated probes as expected"
        case Probe():
            return f"{'as expected' if finding.ok else _joined(*finding.notes)} (known adapter gap; not gated)"
        case Kit(skipped=True):
            return f"skipped: {finding.reason}"
        case Kit():
            return counts({"ok": 0, "unsupported": 0, "error": 0} | finding.counts)
        case habits.OutOfScope():
            wrongly, rightly = map(_percent, (finding.in_scope_called_out, finding.recall))
            return f"in-scope answered out of scope {wrongly}; out-of-scope recall {rightly}"
        case habits.YesBias():
            return "F1 {} (always yes {}); recall {}; answered yes {} vs gold {}".format(*map(number, astuple(finding)))
        case habits.Coupling():
            same = ", ".join(map(str, finding.by_run))
            return f"cases with one answer to all questions, by run: {same} of {finding.cases} (gold {finding.gold})"
        case _:
            assert_never(finding)


def _reason(gates: list[Gate], verdict: model.Verdict) -> str:
    if missing := [gate for gate in gates if gate.not_compared and verdict != model.Verdict.FAIL]:
        missing.sort(key=lambda gate: not isinstance(gate.finding, model.BrokenBaseline))
        return f"Not compared: {detail(missing[0]).removeprefix('not compared: ')}."
    gates = [gate for gate in gates if gate.verdict == verdict]
    changes = [gate.finding for gate in gates if isinstance(gate.finding, model.Change)]
    if tier := next((change for change in changes if change.accuracy is None), None):
        subsets = {name: loss for change in changes for name, loss in change.assessment.subsets.items()}
        return sentence(replace(tier, assessment=replace(tier.assessment, subsets=subsets)))
    if verdict == model.Verdict.PASS:
        return f"All {len(gates)} gates passed."
    more = f" ({len(gates) - 1} more gate(s) say {verdict})" if gates[1:] else ""
    return f"{gates[0].gate}: {detail(gates[0]).removesuffix('.')}{more}."


def reasons(judgement: model.Judgement) -> dict[str, str]:
    """For each candidate, one sentence: from the first of its worst gates, the tier's own before any other."""
    return {
        target: _reason([gate for gate in judgement.gates if gate.target == target], verdict)
        for target, verdict in judgement.overall.items()
    }


def _percent(share: float | None) -> str:
    return number(None) if share is None else f"{share:.1%}"


def counts(refusals: dict[str, int]) -> str:
    return ", ".join(f"{reason} {count}" for reason, count in refusals.items())


def version(health: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in health.items() if value is not None) or "unknown"


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _listed(title: str, items: Iterable[str], separator: str = ", ") -> str:
    text = separator.join(items)
    return text and f"{title}: {text}"


def _steps(steps: list[Step]) -> str:
    return ", ".join(f"run {step.run}" + (f" ({step.perm})" if step.perm else "") for step in steps)


def _missing(finding: model.MissingSteps) -> str:
    by_cause: dict[str, list[Step]] = defaultdict(list)
    for step, error in finding.errors.items():
        by_cause[error or "not run"].append(step)
    return _joined(*(f"no receipt for {_steps(steps)}: {cause}" for cause, steps in by_cause.items()))


def _health(health: Health) -> str:
    if health.ok:
        return "ready"
    status = "no reply" if health.status is None else f"status {health.status}"
    return f"{status}: {health.error}" if health.error else status


def _contract(faults: model.ContractFaults) -> str:
    unexpected = [f"{name} {found} (expected {expected})" for name, (found, expected) in faults.unexpected.items()]
    text = _joined(
        _listed("wrong", faults.wrong),
        _listed("status differs", faults.differs),
        _listed("unexpected status", unexpected),
        _listed("no readable reply", faults.unreadable),
    )
    return text or "all cases as expected"


def _subset_floor(finding: model.SubsetFloor) -> str:
    text = ", ".join(
        f"{name or NO_SUBSET} " + (f"{subset.correct}/{subset.answered}" if subset.answered else "no answers")
        for name, subset in finding.subsets.items()
    )
    below = _listed(f"below {finding.floor:.3f}", (name or NO_SUBSET for name in finding.below))
    return f"{text} — {below}" if below else text


def _against_baseline(finding: model.AgainstBaseline) -> str:
    paired = finding.comparison
    agreement, mcnemar = f"agreement {paired.agreement:.3f}", f"McNemar p={paired.p:.2g}"
    text = (
        f"acc {finding.accuracy:.3f} vs {finding.baseline_accuracy:.3f}; "
        f"{agreement} (floor {finding.floor:.3f}, allowance {finding.allowance:.3f}); {mcnemar}"
    ) + (" [frozen set]" if finding.frozen else "")
    tripped = _joined(
        f"{agreement} < noise floor {finding.floor:.3f} - {finding.allowance:.3f}" if finding.disagrees else "",
        f"{mcnemar} ({paired.only_candidate} vs {paired.only_baseline})" if finding.significant else "",
    )
    return f"{text} — {tripped}" if tripped else text


def _loss(loss: model.CoverageLoss) -> str:
    text = loss.suite
    if isinstance(loss, model.FewerAnswers):
        text += f" {round(loss.answered, 1):.10g} vs {round(loss.other_answered, 1):.10g} answered"
    elif isinstance(loss, model.BelowReferenceCoverage):
        text += f" coverage {loss.coverage:.4f} < reference {loss.reference:.4f}"
    return f"{text} ({misses_text(loss.misses)})" if loss.misses.counts else text


def _latency(faults: model.LatencyFaults) -> str:
    text = _joined(
        f"{faults.errors} errors" if faults.errors else "",
        *(f"{mode} p50 x{ratio:.2f}" for mode, ratio in faults.slower.items()),
        *(f"{cell} throughput x{ratio:.2f}" for cell, ratio in faults.throughput.items()),
    )
    return text or "within tolerance"
