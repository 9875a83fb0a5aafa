"""summary.json, as data/schemas/summary.json describes it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial

from dgem_matrix.gates.model import Change, Judgement
from dgem_matrix.jsonio import Json
from dgem_matrix.reports import changes
from dgem_matrix.reports.details import detail, reasons
from dgem_matrix.scoring.competitors import head_to_head
from dgem_matrix.scoring.habits import coupling
from dgem_matrix.scoring.metrics import RunMetrics, SuiteScores
from dgem_matrix.scoring.receipts import LatencyCell
from dgem_matrix.scoring.run import Key, RunScores
from dgem_matrix.store.manifest import Manifest

SCHEMA = "dgem.matrix.summary/v2"
_TARGET_KEYS = {
    "name",
    "kind",
    "role",
    "profile",
    "protocol",
    "options",
    "health",
    "health_at_end",
    "served_models",
    "asked_without",
}
_NEVER_NULL_IN_A_RUN = {"brier", "nll", "mean_conf", "wall_p50", "soft_acc", "soft_brier", "abs_err_ev"}


def unpinned_files(manifest: Manifest) -> list[str]:
    return [name for name, file in manifest.matrix.data.items() if not file.pinned]


def accuracy_range(suite: SuiteScores) -> list[float]:
    """The lowest and the highest run; empty if none has an answer."""
    known = [run.metrics.accuracy for run in suite.runs if run.metrics.accuracy is not None]
    return [min(known), max(known)] if known else []


def build_summary(scores: RunScores, judgement: Judgement) -> Json:
    manifest, header = scores.manifest, scores.manifest.matrix
    suites: Json = {}
    empty_runs: Json = {}  # apart, because the schema wants a number for every run's accuracy
    for name in scores.matrix.suites:
        for target, suite in scores.of_suite(name).items():
            if suite.metrics.accuracy is not None:
                suites.setdefault(name, {})[target] = _suite_block(suite, bool(scores.matrix.suites[name].subsets))
            if empty := [run for run in suite.runs if not run.n]:
                blocks = [{"run": run.run, "attempted": run.attempted, "refusals": run.refusals} for run in empty]
                empty_runs.setdefault(name, {})[target] = blocks
    return {
        "schema": SCHEMA,
        "run_id": manifest.run_id,
        "matrix_version": header.matrix_version,
        "tier": header.tier,
        "created": manifest.created,
        "git_commit": manifest.git_commit,
        "baseline": header.baseline,
        "started": header.started,
        "finished": header.finished,
        "targets": [target.model_dump(include=_TARGET_KEYS, exclude_none=True) for target in header.targets],
        "overall": judgement.overall,
        "not_compared": list(dict.fromkeys(gate.target for gate in judgement.gates if gate.not_compared)),
        "noise_floor": scores.noise_floor,
        "gates": [
            {"gate": gate.gate, "target": gate.target, "verdict": gate.verdict, "detail": detail(gate)}
            | ({"not_compared": True} if gate.not_compared else {})
            for gate in judgement.gates
        ],
        "suites": suites,
        "order": _by_target(
            {
                key: {block: asdict(one) for block, one in scores.order[key].items()}
                for key in _in_matrix_order(scores, scores.order)
            }
        ),
        "latency": _latency(scores),
        "summary_only": {
            suite: {target: figures for (name, target), figures in scores.headlines.items() if name == suite}
            for suite, _ in scores.headlines
        },
        "di_probes": _probes(scores),
        "competitors": _competitors(scores),
        "clients": header.clients,
        "rule": scores.matrix.rule,
        "reasons": reasons(judgement),
        "changes": {
            target: {
                gate.gate: changes.block(gate.finding)
                for gate in judgement.gates
                if gate.target == target and isinstance(gate.finding, Change)
            }
            for target in judgement.overall
        },
        "overall_by_rule_v2": judgement.by_rule_v2,
        "quick": header.quick,
        "pinned_reference": header.reference_sha256,
        "partial": bool(header.left_out),
        "left_out": header.left_out,
        "unpinned_data": unpinned_files(manifest),
        "not_applicable": {target.name: target.not_applicable for target in header.targets if target.not_applicable},
        "empty_runs": empty_runs,
    }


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
        if "coupling" in scores.matrix.suites[one.suite].reports:
            block["gate_coupling"] = coupling(scores.suites[one.suite, one.competitor].rows).by_run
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
        "accuracy_range": accuracy_range(suite),
        "noise_within": suite.noise_within,
        "refusals": suite.refusals,
        "heldout": suite.heldout and suite.heldout.figures,
        "reliability": [asdict(one) for one in suite.reliability],
    } | ({"subsets": subsets} if with_subsets else {})


def _by_target(by_suite: Mapping[Key, Json]) -> dict[str, Json]:
    """The schema has one block a target, so the entries of a second suite are named `suite: entry`."""
    merged: dict[str, Json] = {}
    for (suite, target), entries in by_suite.items():
        prefix = f"{suite}: " if target in merged else ""
        merged.setdefault(target, {}).update({prefix + name: entry for name, entry in entries.items()})
    return merged


def _in_matrix_order(scores: RunScores, keys: Iterable[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: (list(scores.matrix.suites).index(key[0]), key[1]))


def _latency(scores: RunScores) -> Json:
    def part(name: str) -> dict[str, Json]:
        cells = {key: getattr(scores.latency[key], name) for key in _in_matrix_order(scores, scores.latency)}
        dump = partial(LatencyCell.model_dump, exclude_unset=True, exclude={"samples_ms"})
        return _by_target({key: {mode: dump(cell) for mode, cell in found.items()} for key, found in cells.items()})

    modes, sweep = part("modes"), part("sweep")
    return {target: {"modes": modes[target], "sweep": sweep[target]} for target in modes}


def _probes(scores: RunScores) -> Json:
    named = {
        key: {one.name: one for one in scores.probes[key].cases} for key in _in_matrix_order(scores, scores.probes)
    }
    return {
        target: [probe.model_dump(exclude_unset=True) | {"name": name} for name, probe in probes.items()]
        for target, probes in _by_target(named).items()
    }
