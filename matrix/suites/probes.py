"""The adapter probes, judged as the Decision Index kit would judge the replies."""

from typing import Any

from dgem_matrix.cases.model import Question
from dgem_matrix.cases.probes import Probe, probes
from dgem_matrix.client import systemone
from dgem_matrix.client.endpoint import describe
from dgem_matrix.client.reading import dig, number
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_passing
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.adapters import adapter
from dgem_matrix.suites.work import Work

KIT_MARKERS = ("options per choice", "the canvas holds", "maximum context length", "context window", "too many tokens")


def _check_choice(question: Question, answer: Any) -> tuple[list[str], Json]:
    given = dig(answer, "probabilities")
    given = given if isinstance(given, dict) else {}
    shares = [share for value in given.values() if (share := number(value)) is not None and share >= 0]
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
        return [describe(reply)], {}
    first = probe.case.questions[0]
    if first.type == "choice":
        return _check_choice(first, dig(reply.body, "answers", first.id))
    notes = []
    for question in probe.case.questions:
        yes = number(dig(reply.body, "answers", question.id, "noul"))
        if yes is None or question.expected not in (None, "yes" if yes >= 0.5 else "no"):
            notes.append(f"{question.id} is {'missing' if yes is None else 'wrong'}")
    return notes, {}


async def run(work: Work) -> Json:
    async with adapter(work) as endpoint:

        async def check(probe: Probe) -> Json:
            async def send() -> tuple[Json, str | None]:
                reply = await endpoint.request(systemone.PATH, systemone.body(probe.case, endpoint.target))
                work.endpoint.raise_if_stopped()
                notes, figures = _check(probe, reply)
                row: Json = {
                    "name": probe.case.id,
                    "status": reply.status,
                    "ok": not notes,
                    "wall_ms": round(reply.wall_ms, 1),
                }
                row |= {"notes": notes, "info_only": probe.info_only, **figures}
                return row, reply.error if is_passing(reply) else None

            return dict(await work.once(probe.case.id, send))

        return {"kind": "adapter_probes", "target": work.step.target, "cases": await work.each(probes(), check)}
