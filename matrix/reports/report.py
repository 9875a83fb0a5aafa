"""report.md."""

from collections.abc import Iterator

from dgem_matrix.gates.model import Change, Judgement
from dgem_matrix.reports import tracks
from dgem_matrix.reports.changes import change_text, points
from dgem_matrix.reports.details import NO_SUBSET, counts, detail, reasons
from dgem_matrix.reports.markdown import NULL, bold, escape, number, page, section, table
from dgem_matrix.reports.summary import accuracy_range, unpinned_files
from dgem_matrix.scoring.metrics import Subset, SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import mean_of_known


def render_report(scores: RunScores, judgement: Judgement) -> str:
    parts = (
        _header(scores),
        _verdicts(judgement),
        _changes(judgement),
        _suites(scores),
        tracks.competitors(scores),
        _noise(scores),
        _calibration(scores),
        _reliability(scores),
        *(_subsets(scores, name, suite.subsets) for name, suite in scores.matrix.suites.items() if suite.subsets),
        _soft_metrics(scores),
        tracks.option_order(scores),
        tracks.adapter_probes(scores),
        _latency(scores),
    )
    return page(*parts) + "\n"


def _scored(scores: RunScores) -> Iterator[tuple[str, str, SuiteScores]]:
    for name in scores.matrix.suites:
        for target, suite in scores.of_suite(name).items():
            yield name, target, suite


def _header(scores: RunScores) -> str:
    manifest, header = scores.manifest, scores.manifest.matrix
    judged_by = "" if scores.matrix.version == header.matrix_version else f", judged by {scores.matrix.version}"
    facts = {
        "Matrix": f"{header.matrix_version}{judged_by} (rule {scores.matrix.rule})",
        "Tier": header.tier,
        "Started": header.started,
        "Finished": header.finished,
        "Commit": manifest.git_commit,
        "Mode": f"against {scores.partner}{', quick' * header.quick}"
        if scores.partner
        else "single target, with no baseline",
        "Through the dgem binary": ", ".join(name for name, client in header.clients.items() if client == "binary"),
        "Through our own client": ", ".join(name for name, client in header.clients.items() if client == "own"),
        **{f"{one.name} answered as": ", ".join(one.served_models) for one in header.targets},
        **{f"{one.name} was asked without": ", ".join(one.asked_without) for one in header.targets},
        "Notes": manifest.notes,
    }
    warnings = {
        "Partial run. Left out:": header.left_out,
        "Not the pinned data, so reference ranges are only indicative:": unpinned_files(manifest),
    }
    reported = ("version", "revision", "vllm_commit")
    targets = (
        (
            target.name,
            "baseline" if target.name == header.baseline else target.role.replace("dgem", "candidate"),
            target.kind,
            *(target.health.get(key) for key in reported),
            ", ".join(f"{key}={value}" for key, value in target.options.items()) or None,
        )
        for target in header.targets
    )
    return page(
        f"# Regression matrix report: {escape(manifest.run_id)}",
        "\n".join(f"- {name}: {escape(value)}" for name, value in facts.items() if value),
        *(f"> {bold(warning)} {escape(', '.join(names))}" for warning, names in warnings.items() if names),
        table(("Target", "Role", "Kind", "Version", "Revision", "vLLM commit", "Options"), targets),
    )


def _verdicts(judgement: Judgement) -> str:
    rows = ((gate.gate, gate.target, bold(gate.verdict), detail(gate)) for gate in judgement.gates)
    overall = ", ".join(bold(f"{name}: {verdict}") for name, verdict in judgement.overall.items())
    why = "\n".join(f"- {escape(name)}: {escape(reason)}" for name, reason in reasons(judgement).items())
    compared = ", ".join(f"{name}: {verdict}" for name, verdict in (judgement.by_rule_v2 or {}).items())
    gates = table(("Gate", "Target", "Verdict", "Detail"), rows)
    return section(
        "Verdicts",
        gates,
        f"Overall: {overall or 'no candidate, so no verdict'}",
        why,
        compared and f"Rule v2 would say: {escape(compared)}",
    )


def _changes(judgement: Judgement) -> str:
    header = ("Suite", "Target", "Cases", "Accuracy", "Before", "Change", "p", "Would catch")
    rows = (
        (
            gate.gate if change.accuracy else bold("whole tier"),
            gate.target,
            (found := change.assessment).loss.cases,
            *map(number, change.accuracy or (None, None)),
            change_text(found.loss),
            f"{found.loss.p:.2g}",
            found.detectable and f"{points(found.detectable)} points",
        )
        for gate in judgement.gates
        if isinstance(change := gate.finding, Change)
    )
    note = "A narrow win or loss counts as about a half, so the change is steadier than the difference in accuracy."
    return section("Changes", table(header, rows), note=note)


def _suites(scores: RunScores) -> str:
    header = ("Suite", "Target", "Runs", "Accuracy", "Range", "Coverage", "Macro-F1", "Case exact", "p50 ms")
    rows = (
        (
            name,
            target,
            len(suite.runs),
            number(suite.metrics.accuracy),
            "–".join(map(number, accuracy_range(suite))) or None,
            *map(number, (suite.metrics.coverage, suite.metrics.macro_f1, suite.metrics.case_exact)),
            number(suite.metrics.wall_p50, 0),
            counts(suite.refusals) or None,
        )
        for name, target, suite in _scored(scores)
    )
    note = "Means over runs. Accuracy is over answered items; unanswered items are summed over runs, by cause."
    return section("Suites", table((*header, "Unanswered"), rows), note=note)


def _noise(scores: RunScores) -> str:
    floors = scores.noise_floor
    rows = [
        (name, *(number(suites[target].noise_within) if target in suites else None for target in floors))
        for name in scores.matrix.suites
        if (suites := scores.of_suite(name)) and any(suite.noise_within is not None for suite in suites.values())
    ]
    mean = [(bold("mean"), *map(number, floors.values()))] if rows else []
    note = "The share of answers on which two runs of one target agree."
    return section("Noise floor", table(("Suite", *floors), [*rows, *mean]), note=note)


def _held_out(suite: SuiteScores) -> tuple[str, ...]:
    if (fit := suite.heldout) is None:
        return NULL, NULL, NULL
    return (
        f"{number(fit.ece_raw)} → {number(fit.ece_heldout)}",
        f"{number(fit.nll_raw)} → {number(fit.nll_heldout)}",
        f"{min(fit.temperatures):.2f}–{max(fit.temperatures):.2f}",
    )


def _calibration(scores: RunScores) -> str:
    header = ("Suite", "Target", "Confidence", "ECE", "Brier", "NLL", "AUROC", "Held-out ECE", "Held-out NLL", "T")
    rows = (
        (name, target, *map(number, (mean.mean_conf, mean.ece10, mean.brier, mean.nll, mean.auroc)), *_held_out(suite))
        for name, target, suite in _scored(scores)
        if (mean := suite.metrics).mean_conf is not None
    )
    note = "Held-out columns show the first run before and after a temperature T, fitted in 5 folds."
    return section("Calibration (T-cal)", table(header, rows), note=note)


def _reliability(scores: RunScores) -> str:
    header: list[str] = []
    rows = []
    for name, target, suite in _scored(scores):
        if suite.metrics.mean_conf is not None:
            header = [f"{one.lo:.1f}–{one.hi:.1f}" for one in suite.reliability]
            cells = (f"{one.acc:.2f} ({one.count})" if one.count else None for one in suite.reliability)
            rows.append((name, target, *cells))
    note = "Accuracy, and the number of answers, in each band of confidence, over all runs."
    return section("Reliability", table(("Suite", "Target", *header), rows), note=note)


def _subset_cell(subset: Subset) -> str:
    lost = subset.attempted - subset.answered
    return f"{number(subset.accuracy)} / {number(subset.mean_conf)}" + (f" ({lost} unanswered)" if lost else "")


def _subsets(scores: RunScores, name: str, noun: str) -> str:
    targets = {target: suite.subsets for target, suite in scores.of_suite(name).items()}
    rows = [
        (subset or NO_SUBSET, *(_subset_cell(subsets.get(subset, Subset())) for subsets in targets.values()))
        for subset in sorted({subset for subsets in targets.values() for subset in subsets})
    ]
    means = (number(mean_of_known(one.accuracy for one in subsets.values())) for subsets in targets.values())
    macro = [(bold("macro mean"), *means)] if rows else []
    note = "First run: accuracy / mean confidence."
    return section(f"{name} by {noun}", table((noun.capitalize(), *targets), [*rows, *macro]), note=note)


def _soft_metrics(scores: RunScores) -> str:
    rows = (
        (name, target, *map(number, values))
        for name, target, suite in _scored(scores)
        if (values := (suite.metrics.soft_acc, suite.metrics.soft_brier, suite.metrics.abs_err_ev)) != (None,) * 3
    )
    return section("Soft metrics", table(("Suite", "Target", "Soft accuracy", "Soft Brier", "Score MAE"), rows))


def _latency(scores: RunScores) -> str:
    header = ("Mode", "Target", "Succeeded", "Errors", "p50 ms", "p90 ms", "p99 ms", "Server p50 ms", "Requests/s")
    several = len({suite for suite, _ in scores.latency}) > 1
    modes: dict[str, list[tuple[object, ...]]] = {}
    for (suite, target), latency in sorted(scores.latency.items()):
        for mode, cell in latency.cells.items():
            figures = (
                number(one, 1) for one in (cell.wall_p50, cell.wall_p90, cell.wall_p99, cell.server_p50, cell.rps)
            )
            row = (target, f"{cell.ok}/{cell.n}", cell.errors, *figures)
            modes.setdefault(f"{suite}: {mode}" if several else mode, []).append(row)
    return section("Latency", table(header, ((mode, *row) for mode, rows in modes.items() for row in rows)))
