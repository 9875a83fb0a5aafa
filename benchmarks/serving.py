"""How often `serving` T1 names each fault of the simulated server, and how often it flags a healthy twin.

Usage: python -m benchmarks.serving [TWINS [RUNS_OF_A_FAULT]]
"""

import asyncio
import itertools
import shutil
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from dgem_matrix.standin.settings import FAULTS
from tests.support.serving import NAMED, chat_settings, flagged, run_directly

RARE = ("cross-talk", "stray-characters")


async def measure(folder: Path, twins: int = 200, repeats: int = 20) -> None:
    seeds, baselines = itertools.count(), []

    async def judged(baseline: Path, place: Path, fault: str = "", share: float = 1) -> tuple[str, str, dict[str, str]]:
        server = chat_settings(
            fault, seed=next(seeds), reasons=True, fault_share=share, speed=fault == "wrong-under-load"
        )
        return flagged(await run_directly("compare", place, baseline, server))

    verdicts, earlier = Counter[str](), folder / "first"
    await run_directly("record", earlier, chat_settings(seed=next(seeds), reasons=True))
    for number in range(twins):  # each twin is the next one's baseline
        baselines.append(earlier)
        verdict, reason, _ = await judged(earlier, folder / f"twin-{number}")
        verdicts[str(verdict)] += 1
        earlier = Path(f"{folder}/twin-{number}#target=new")
        if verdict != "PASS":
            print(f"  {reason}")
    print(f"healthy twins: {dict(verdicts)}", flush=True)
    for fault, share in (*((fault, 0.02) for fault in RARE), *((fault, 1) for fault in FAULTS)):
        (area, words), named = NAMED[fault], 0
        for baseline in islice(cycle(baselines), repeats * (4 if share < 1 else 1)):
            named += words in (await judged(baseline, folder / "faulty", fault, share))[2].get(area, "")
            shutil.rmtree(folder / "faulty")
        print(
            f"{fault} in {share:.0%} of requests: named in {named} of {repeats * (4 if share < 1 else 1)} runs",
            flush=True,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(measure(Path(temporary), *map(int, sys.argv[1:])))
