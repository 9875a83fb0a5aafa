"""How soon `--quick` stops, on simulated tiers and on real LLMs' recorded answers, judged by the shipped code.

python -m benchmarks.early_stop [recorded.json.gz [DRAWS_A_ROW]]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.gate import THRESHOLDS, judge_tier
from benchmarks.gate_recorded import broken, march_to_june, read, unchanged
from benchmarks.measuring import print_table
from benchmarks.simulation import T1, Scenario, draw_tier
from dgem_matrix.engine.lockstep import BLOCK
from dgem_matrix.gates.budget import EARLY_STOP_SHARE
from dgem_matrix.scoring.betting import Wager
from dgem_matrix.scoring.paired import Pair, Side

SIMULATED = {
    "8 points worse": Scenario(diffuse=8),
    "3 points worse": Scenario(diffuse=3),
    "8 points broken": Scenario(broken=8),
    "3 points broken": Scenario(broken=3),
    "3 points worse, labels only": Scenario(diffuse=3, labels_only=True),
    "1 point worse": Scenario(diffuse=1),
    "None": Scenario(),
    "None, and surer when wrong": Scenario(sure_when_wrong=2),
}
RECORDED = {
    "None: GPT-4o, 1,407 cases": partial(unchanged, runs=(2, 2), quick=True),
    "8 points of them broken": partial(broken, runs=(1, 1), points=8),
    "3 points of them broken": partial(broken, runs=(1, 1), points=3),
    "GPT-4 on primes, March to June": partial(march_to_june, task="PRIME_FULL", model="gpt-4"),
    "GPT-3.5's code, March to June": partial(march_to_june, task="LEETCODE_EASY", model="gpt-3.5-turbo"),
}


def stops_after(random: Generator, pairs: dict[str, Pair]) -> int | None:
    """The number of cases looked at."""
    sides = ([getattr(pair, side).runs(slice(1)) for pair in pairs.values()] for side in ("baseline", "candidate"))
    theirs, ours = (
        [np.hstack(values) for values in zip(*(vars(one).values() for one in side), strict=True)] for side in sides
    )
    wager, order = (
        Wager(THRESHOLDS.false_alarm_budget * EARLY_STOP_SHARE, THRESHOLDS.tier_drop_pp / 100),
        random.permutation(theirs[0].size),
    )
    for end in range(BLOCK, len(order), BLOCK):
        block = order[end - BLOCK : end]
        wager.add(*(Side(*(values[:, block] for values in side)) for side in (theirs, ours)), np.arange(BLOCK))
        if wager.is_certain:
            return end
    return None


def measure(
    draw: Callable[[Generator], dict[str, Pair]], full_run: Callable[[dict[str, Pair]], int], draws: int
) -> list[str]:
    """Each target is taken to have 8 more requests in flight when the run stops."""
    random, outcomes, shares = np.random.default_rng(0), [], []
    for _ in range(draws):
        stop = stops_after(random, pairs := draw(random))
        verdict = "FAIL" if stop else judge_tier(pairs)[0]
        outcomes.append((bool(stop), verdict == "FAIL", verdict != "PASS"))
        shares.append((stop + 8) / full_run(pairs) if stop else np.inf)
    typical = np.median(shares)
    return [f"{typical:.1%}" if np.isfinite(typical) else "", *(f"{share:.1%}" for share in np.mean(outcomes, 0))]


def three_runs(pairs: dict[str, Pair]) -> int:
    return 3 * sum(len(pair.case) for pair in pairs.values())


def main(file: str | None = None, draws: str = "500") -> None:
    answers = sum(shape.items * shape.runs for shape in T1.values())
    rows = [
        (
            name,
            *measure(
                partial(draw_tier, tier=T1, scenario=replace(scenario, quick=True)), lambda pairs: answers, int(draws)
            ),
        )
        for name, scenario in SIMULATED.items()
    ]
    for name, draw in RECORDED.items() if file else ():
        rows.append((name, *measure(partial(draw, sets=read(Path(file))), three_runs, int(draws))))
    print_table(("Change", "Median share of a full run's requests", "Stopped early", "FAIL", "Not PASS"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
