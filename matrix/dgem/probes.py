"""The adapter probes, judged as the Decision Index kit would judge the replies."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from pydantic import ConfigDict, Field

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import Result
from dgem_matrix.dgem.binary import ThroughAdapter, adapter
from dgem_matrix.dgem.cases.probes import Probe, known_answers, probes
from dgem_matrix.findings import Finding, Table, Verdict, joined, listed, number
from dgem_matrix.jsonio import Json, dig, finite
from dgem_matrix.protocols.base import failure_of
from dgem_matrix.response import Failure
from dgem_matrix.store.summary import Figure, Summary
from dgem_matrix.suites.context import StepContext
from dgem_matrix.suites.decisions import Decisions

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores

KIT_MARKERS = ("options per choice", "the canvas holds", "maximum context length", "context window", "too many tokens")


def _check_choice(question: Question, answer: Any) -> tuple[list[str], Json]:
    given = dig(answer, "probabilities")
    given = given if isinstance(given, dict) else {}
    shares = [share for value in given.values() if (share := finite(value)) is not None and share >= 0]
    notes = [] if dig(answer, "choice") == question.expected else [f"did not choose {question.expected}"]
    if set(given) != set(question.labels) or len(shares) < len(given):
        notes.append(f"{len(shares)} usable probabilities for {len(question.labels)} options")
    if abs(sum(shares) - 1) > 0.01:
        notes.append(f"probabilities sum to {sum(shares):.3f}")
    return notes, {"keys": len(given), "prob_sum": round(sum(shares), 5), "top_p": round(max(shares, default=0), 5)}


def _check(probe: Probe, reply: Reply) -> tuple[list[str], Json]:
    if reply.status == 422 and probe.may_refuse:
        marker = next((marker for marker in KIT_MARKERS if marker in str(reply.error).lower()), None)
        return [] if marker else [f"refused without a marker that the kit knows: {reply.error}"], {"marker": marker}
    if reply.error is not None:
        return [reply.fault], {}
    first = probe.case.questions[0]
    if first.type == "choice":
        return _check_choice(first, dig(reply.body, "answers", first.id))
    notes = []
    for question in probe.case.questions:
        yes = finite(dig(reply.body, "answers", question.id, "noul"))
        if yes is None or question.expected not in (None, "yes" if yes >= 0.5 else "no"):
            notes.append(f"{question.id} is {'missing' if yes is None else 'wrong'}")
    return notes, {}


async def _record(context: StepContext) -> Json:
    async with adapter(context) as endpoint:

        async def check(probe: Probe) -> Json:
            async def send() -> tuple[Json, Failure | None]:
                reply = await endpoint.request(*endpoint.target.protocol.encode(probe.case, endpoint.target))
                context.endpoint.raise_if_stopped()
                notes, figures = _check(probe, reply)
                row: Json = {
                    "name": probe.case.id,
                    "status": reply.status,
                    "ok": not notes,
                    "wall_ms": round(reply.wall_ms, 1),
                }
                row |= {"notes": notes, "info_only": probe.info_only, **figures}
                return row, failure_of(reply) if reply.error else None

            return dict(await context.once(probe.case.id, send))

        return {"kind": "adapter_probes", "target": context.step.target, "cases": await context.each(probes(), check)}


class ProbeRow(Result):
    model_config = ConfigDict(extra="allow")  # the summary repeats each row as recorded

    name: str
    status: int | str | None = None
    ok: bool = False
    notes: list[str] = []
    info_only: bool = False
    top_p: Figure = None


class ProbeRows(Result):
    cases: list[ProbeRow] = []

    @property
    def gated(self) -> list[ProbeRow]:
        return [probe for probe in self.cases if not probe.info_only]

    @property
    def is_empty(self) -> bool:
        return not self.gated


class AdapterProbes(ThroughAdapter):
    result_type = ProbeRows

    gate_prefix: str | None = Field(None, description="Starts the names of its ungated findings")

    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        return Decisions(kind="systemone", via="adapter").count(plan, target, known_answers())

    async def record(self, context: StepContext) -> Json:
        return await _record(context)

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        gated = cast(ProbeRows, scores.results[name, target]).gated
        if failed := listed("failed", (probe.name for probe in gated if not probe.ok)):
            return Finding(Verdict.FAIL, failed)
        return Finding(Verdict.PASS, f"all {len(gated)} gated probes as expected")

    def notes(self, scores: RunScores, name: str, target: str) -> Iterator[tuple[str, str]]:
        rows, prefix = cast(ProbeRows, scores.results.get((name, target), ProbeRows())).cases, self.gate_prefix or name
        for probe in rows:
            if probe.info_only:
                seen = "as expected" if probe.ok else joined(*probe.notes)
                yield f"{prefix}_probe_{probe.name}", f"{seen} (known adapter gap; not gated)"
        if tops := [probe.top_p for probe in rows if probe.top_p is not None]:
            span = f"top probability on obvious choices {min(tops):.3f}–{max(tops):.3f}"
            yield f"{prefix}_confidence_cap", f"{span}; a flat ceiling would mean that fusion caps confidence"

    def table(self, result: ProbeRows, target: str, prefix: str) -> Table:
        rows: list[Sequence[object]] = [
            (prefix + one.name, target, one.status, "yes" if one.ok else "no", number(one.top_p), joined(*one.notes))
            for one in result.cases
        ]
        return Table("Adapter probes", ("Probe", "Target", "Status", "As expected", "Top p", "Notes"), rows)

    def summarise(self, summary: Summary, result: ProbeRows, name: str, target: str, prefix: str) -> None:
        rows = (probe.model_dump(exclude_unset=True) | {"name": prefix + probe.name} for probe in result.cases)
        summary.di_probes.setdefault(target, []).extend(rows)
