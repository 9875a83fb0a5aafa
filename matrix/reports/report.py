"""What a run was, and report.md."""

from collections.abc import Iterable, Sequence

from dgem_matrix.findings import Judgement, Table, listed
from dgem_matrix.jsonio import as_text, present
from dgem_matrix.registry import PROTOCOLS
from dgem_matrix.reports.case_table import WorstCase, worst_table
from dgem_matrix.reports.markdown import bold, escape, page, section, table
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.manifest import Header, Source
from dgem_matrix.text import shortened, some


def _recorded(source: Source) -> str:
    text = f"{some(source.run_ids)} on {(source.recorded or 'an unknown date')[:10]}"
    if source.stored_grades:
        text += "; it holds no text to grade again, so it is compared on its stored grades"
    if source.accepted:
        text += f"; accepted on {source.accepted.date}: {source.accepted.reason}"
    return text


def facts(scores: RunScores) -> dict[str, str]:
    manifest, header = scores.manifest, scores.header
    judged_by = "" if scores.matrix.version == header.matrix_version else f", judged by {scores.matrix.version}"
    mode = f"against {header.baseline}" if header.baseline else "single target, with no baseline"
    found = {
        "Matrix": f"{header.matrix_version}{judged_by} (rule {scores.matrix.rule})",
        "Tier": header.tier,
        "Started": header.started,
        "Finished": header.finished,
        "Commit": manifest.git_commit,
        "Mode": "recorded only, with no verdict"
        if header.mode == "record"
        else f"{mode}, quick"
        if header.quick
        else mode,
    }
    found["Cases"] = " | ".join(header.readings)
    if has_own_client(header):
        for client, title in {"binary": "Through the dgem binary", "own": "Through our own client"}.items():
            found[title] = ", ".join(name for name, used in header.clients.items() if used == client)
    for one in header.targets:
        found[f"{one.name} was recorded in"] = _recorded(one.source) if one.source else None
        found[f"{one.name} was unreachable"] = one.unreachable
        found[f"{one.name} needed retries"] = str(one.retries) if one.retries.any else None
        found[f"{one.name} answered as"] = ", ".join(one.served_models)
        found[f"{one.name} was asked with"] = as_text(one.parameters) if one.parameters else None
        found[f"{one.name} was asked without"] = ", ".join(one.asked_without)
        found[f"The system message of {one.name}"] = one.system and shortened(one.system)
        found[f"The prompt of {one.name}"] = shortened(one.prompt or "")
    return {name: value for name, value in (found | {"Notes": manifest.notes}).items() if value}


def has_own_client(header: Header) -> bool:
    """Whether some target is of the family that rule v2 and the binary belong to. To others they mean nothing."""
    spoken = (PROTOCOLS.get(target.protocol) for target in header.targets if target.role != "reference")
    return any(protocol and "chat" not in protocol.offers for protocol in spoken)


def by_rule_v2(scores: RunScores, judgement: Judgement) -> str:
    verdicts = (judgement.by_rule_v2 or {}) if has_own_client(scores.header) else {}
    return listed("Rule v2 would say", (f"{name}: {verdict}" for name, verdict in verdicts.items()))


def targets_table(header: Header) -> Table:
    reported = {"version": "Version", "revision": "Revision", "vllm_commit": "vLLM commit"}
    reported = {
        key: title for key, title in reported.items() if any(target.health.get(key) for target in header.targets)
    }
    roles = {header.baseline: "baseline"} | dict.fromkeys(header.candidates, "candidate")
    rows: list[Sequence[object]] = [
        (
            *(
                target.name,
                roles.get(target.name, "competitor" if target.role == "competitor" else "recorded"),
                target.kind,
            ),
            *(target.health.get(key) for key in reported),
            ", ".join(f"{key}={value}" for key, value in (target.options | present(model=target.model)).items())
            or None,
        )
        for target in header.targets
        if target.role != "reference"
    ]
    return Table("Targets", ("Target", "Role", "Kind", *reported.values(), "Options"), rows)


def render_report(scores: RunScores, judgement: Judgement, tables: Iterable[Table], worst: Sequence[WorstCase]) -> str:
    warnings = {
        "Partial run. Left out:": scores.header.left_out,
        "Not the pinned data, so reference ranges are only indicative:": scores.header.unpinned_files,
    }
    targets = targets_table(scores.header)
    gates = ((gate.name, gate.target, bold(gate.verdict), gate.finding.detail) for gate in judgement.gates)
    overall = ", ".join(bold(f"{name}: {verdict}") for name, verdict in judgement.overall.items())
    parts = (
        f"# Regression matrix report: {escape(scores.manifest.run_id)}",
        "\n".join(f"- {escape(name)}: {escape(value)}" for name, value in facts(scores).items()),
        *(f"> {bold(warning)} {escape(', '.join(names))}" for warning, names in warnings.items() if names),
        table(targets.header, targets.rows),
        section(
            "Verdicts",
            table(("Gate", "Target", "Verdict", "Detail"), gates),
            f"Overall: {overall or 'no candidate, so no verdict'}",
            "\n".join(f"- {escape(name)}: {escape(reason)}" for name, reason in judgement.reasons.items()),
            escape(by_rule_v2(scores, judgement)),
        ),
        section("Worst cases", worst_table(worst, scores.header.baseline), note="`report.html` has them all."),
        *(section(one.title, table(one.header, one.rows), note=one.note) for one in tables),
    )
    return page(*parts) + "\n"
