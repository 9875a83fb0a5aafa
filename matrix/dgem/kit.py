"""The Decision Index kit's own compatibility pass, through the adapter."""

import asyncio
import json
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from dgem_matrix.cases.model import Case
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import Result
from dgem_matrix.dgem.binary import ThroughAdapter, adapter, child_failure
from dgem_matrix.dgem.subprocesses import child
from dgem_matrix.errors import StepFailed
from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.context import StepContext

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores

VARIABLES = ("DGEM_DI_KIT_DIR", "DGEM_DI_COMPAT_ROWS")
SECONDS = 7200


async def _results(context: StepContext, kit: Path, rows: Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as out:
        async with adapter(context) as endpoint:
            key = (await endpoint.credentials.headers())["authorization"].removeprefix("Bearer ")
            options = (f"base_url={endpoint.target.base}", "model=dgem", "timeout=900")
            command = [
                *(str(kit / ".venv/bin/python"), "-m", "decision_index", "run", "--engine", "http"),
                *(word for option in options for word in ("--option", option)),
                *("--rows", str(rows), "--out", out, "--fresh"),
            ]
            async with child(command, kit, {"DECISION_INDEX_API_KEY": key}) as process:
                try:
                    code = await asyncio.wait_for(process.process.wait(), SECONDS)
                except TimeoutError:
                    raise StepFailed(f"the kit did not end within {SECONDS} s") from None
                file = Path(out, "results.jsonl")
                lines = file.read_bytes().splitlines() if file.exists() else []
                if code or not any(lines):
                    raise child_failure(f"the kit exited {code} with {len(lines)} results", process, context.endpoint)
    return [context.endpoint.redactor.value(json.loads(line)) for line in lines if line]


class KitCounts(Result):
    skipped: bool = False
    reason: str = ""
    counts: dict[str, int] = {}

    @property
    def is_empty(self) -> bool:
        return not (self.skipped or any(self.counts.values()))


class Kit(ThroughAdapter):
    result_type = KitCounts

    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        return 0  # they are not known beforehand

    async def record(self, context: StepContext) -> Json:
        header = {"kind": "kit_compat", "target": context.step.target}
        if not all(map(os.environ.get, VARIABLES)):
            return header | {"skipped": True, "reason": f"{' and '.join(VARIABLES)} are not both set"}
        results = await _results(context, *(Path(os.environ[name]).absolute() for name in VARIABLES))
        faults = Counter(
            f"{row.get('dataset')}: {str(row.get('error'))[:90]}" for row in results if row["status"] != "ok"
        )
        counts = Counter(row["status"] for row in results)
        return header | {"skipped": False, "counts": dict(counts), "non_ok": dict(faults.most_common(40))}

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        kit = cast(KitCounts, scores.results[name, target])
        if kit.skipped:
            return Finding(Verdict.INFO, f"skipped: {kit.reason}")
        seen = {status for status, count in kit.counts.items() if count}
        detail = ", ".join(
            f"{status} {count}" for status, count in ({"ok": 0, "unsupported": 0, "error": 0} | kit.counts).items()
        )
        if "error" in seen or "ok" not in seen:
            return Finding(Verdict.FAIL, detail)
        return Finding(Verdict.REVIEW if seen - {"ok", "unsupported"} else Verdict.PASS, detail)
