"""The Decision Index kit's own compatibility pass, through the adapter."""

import asyncio
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

from dgem_matrix.client.binary import failure
from dgem_matrix.client.children import child
from dgem_matrix.errors import StepFailed
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.adapters import adapter
from dgem_matrix.suites.work import Work

VARIABLES = ("DGEM_DI_KIT_DIR", "DGEM_DI_COMPAT_ROWS")
SECONDS = 7200


async def _results(work: Work, kit: Path, rows: Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as out:
        async with adapter(work) as endpoint:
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
                    raise failure(f"the kit exited {code} with {len(lines)} results", process, work.endpoint)
    return [work.endpoint.redactor.value(json.loads(line)) for line in lines if line]


async def run(work: Work) -> Json:
    header = {"kind": "kit_compat", "target": work.step.target}
    if not all(map(os.environ.get, VARIABLES)):
        return header | {"skipped": True, "reason": f"{' and '.join(VARIABLES)} are not both set"}
    results = await _results(work, *(Path(os.environ[name]).absolute() for name in VARIABLES))
    faults = Counter(f"{row.get('dataset')}: {str(row.get('error'))[:90]}" for row in results if row["status"] != "ok")
    counts = Counter(row["status"] for row in results)
    return header | {"skipped": False, "counts": dict(counts), "non_ok": dict(faults.most_common(40))}
