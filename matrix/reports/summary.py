"""From scores and verdicts to the summary."""

from dataclasses import asdict

from dgem_matrix.findings import Gate, Judgement, Verdict
from dgem_matrix.gates.loss import Loss
from dgem_matrix.gates.ranges import Range
from dgem_matrix.gates.wording import Change, interval, level
from dgem_matrix.jsonio import Json, present
from dgem_matrix.scoring.competitors import head_to_head
from dgem_matrix.scoring.diagnostics import coupled
from dgem_matrix.scoring.metrics import RunMetrics, SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.reference import PINNED
from dgem_matrix.store.summary import ChangeBlock, GateBlock, LossBlock, SuiteBlock, Summary, TargetBlock

_TARGET_KEYS = {
    *("name", "kind", "role", "profile", "protocol", "options", "health", "health_at_end"),
    *("parameters", "served_models", "asked_without"),
}
_NEVER_NULL_IN_A_RUN = {"brier", "nll", "mean_conf", "wall_p50", "soft_acc", "soft_brier", "abs_err_ev"}


def _loss_block(loss: Loss) -> Json:
    ends = {"interval": interval(loss), "interval_level": level(loss)}
    return {"cases": loss.cases, "change": -loss.size + 0.0, **ends, "p": loss.p, "alpha": loss.alpha}


def _change_block(change: Change) -> ChangeBlock:
    found = change.assessment
    return ChangeBlock(
        **_loss_block(found.loss),
        against=change.partner,
        change_in_accuracy=-found.plain_loss + 0.0,
        change_in_answered=-found.missed.size + 0.0,
        detectable_drop=found.detectable,
        signs={str(sign): size for sign, size in found.signs.items()},
        subsets={name: LossBlock(**_loss_block(loss)) for name, loss in found.subsets.items()},
    )


def _gate_block(gate: Gate) -> GateBlock:
    figures = gate.finding.figures
    fixed = figures if isinstance(figures, Range) else None
    if isinstance(figures, Change) and figures.partner == PINNED and figures.accuracy:
        fixed = Range(round(figures.accuracy[1], 4), round(figures.accuracy[1], 4))
    flagged = (group for group in gate.finding.groups if group.verdict in (Verdict.FAIL, Verdict.REVIEW))
    cases = list(dict.fromkeys(example.case for group in flagged for example in group.examples))
    rare = present(not_compared=gate.finding.not_compared or None, range=fixed, cases=cases or None)
    return GateBlock(gate=gate.name, target=gate.target, verdict=gate.verdict, detail=gate.finding.detail, **rare)


def _competitors(scores: RunScores) -> Json:
    blocks: Json = {}
    for one in head_to_head(scores):
        block = blocks.setdefault(one.competitor, {})
        block[one.suite] = {
            "accuracy": one.accuracy,
            "ref_accuracy": one.ref_accuracy,
            "ref": one.ref,
            "only_ref": one.paired.only_baseline,
            "only_competitor": one.paired.only_candidate,
            "mcnemar_p": one.paired.p,
        }
        if "coupling" in scores.matrix.scored[one.suite].reports:
            block["gate_coupling"] = coupled(scores.suites[one.suite, one.competitor].rows)["same"].to_list()
    return blocks


def _run_block(run: RunMetrics) -> Json:
    block = asdict(run)
    metrics = block.pop("metrics").items()
    return block | {name: value for name, value in metrics if value is not None or name not in _NEVER_NULL_IN_A_RUN}


def _suite_block(suite: SuiteScores, with_subsets: bool) -> Json:
    metrics = asdict(suite.metrics)
    metrics["score_mae"] = metrics.pop("abs_err_ev")
    subsets = {name: asdict(subset) | {"accuracy": subset.accuracy} for name, subset in suite.subsets.items()}
    return {
        "runs": [_run_block(run) for run in suite.runs if run.n],
        **metrics,
        "accuracy_range": suite.accuracy_range,
        "noise_within": suite.noise_within,
        "refusals": suite.refusals,
        "heldout": suite.heldout and suite.heldout.figures,
        "reliability": [asdict(one) for one in suite.reliability],
    } | ({"subsets": subsets} if with_subsets else {})


def build_summary(scores: RunScores, judgement: Judgement) -> Summary:
    """A pinned reference is not among its targets."""
    manifest, header = scores.manifest, scores.manifest.header
    suites: dict[str, dict[str, SuiteBlock]] = {}
    empty_runs: Json = {}  # apart, because the schema wants a number for every run's accuracy
    for name, defined in scores.matrix.scored.items():
        for target, suite in scores.of_suite(name).items():
            if suite.metrics.accuracy is not None and target != PINNED:
                suites.setdefault(name, {})[target] = SuiteBlock(**_suite_block(suite, bool(defined.subsets)))
            if empty := [
                {"run": run.run, "attempted": run.attempted, "refusals": run.refusals}
                for run in suite.runs
                if not run.n
            ]:
                empty_runs.setdefault(name, {})[target] = empty
    summary = Summary(
        schema="dgem.matrix.summary/v2",
        **manifest.model_dump(include={"run_id", "created", "git_commit"}),
        **header.model_dump(
            include={"matrix_version", "tier", "baseline", "started", "finished", "clients", "quick", "left_out"}
        ),
        targets=[TargetBlock(**one.model_dump(include=_TARGET_KEYS, exclude_none=True)) for one in header.targets],
        overall=judgement.overall,
        not_compared=list(dict.fromkeys(gate.target for gate in judgement.gates if gate.finding.not_compared)),
        noise_floor={target: floor for target, floor in scores.noise_floor.items() if target != PINNED},
        gates=list(map(_gate_block, judgement.gates)),
        suites=suites,
        competitors=_competitors(scores),
        rule=scores.matrix.rule,
        reasons=judgement.reasons,
        changes={
            target: {
                gate.name: _change_block(gate.finding.figures)
                for gate in judgement.gates
                if gate.target == target and isinstance(gate.finding.figures, Change)
            }
            for target in judgement.overall
        },
        overall_by_rule_v2=judgement.by_rule_v2,
        pinned_reference=header.reference_sha256,
        recordings={target.name: target.source for target in scores.header.targets if target.source},
        tokens={target: dict(used) for target, used in scores.tokens.items() if target != PINNED},
        stopped_early=bool(header.stopped_early),
        partial=bool(header.left_out),
        unpinned_data=header.unpinned_files,
        not_applicable={target.name: target.not_applicable for target in header.targets if target.not_applicable},
        empty_runs=empty_runs,
        order={},
        latency={},
        summary_only={},
        di_probes={},
    )
    for _, target, prefix, effects in scores.set_apart(scores.order):
        summary.order.setdefault(target, {}).update({prefix + block: asdict(one) for block, one in effects.items()})
    for name, target, prefix, result in scores.set_apart(scores.results):
        scores.matrix.suites[name].summarise(summary, result, name, target, prefix)
    return summary
