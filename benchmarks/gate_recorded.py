"""How often rule v3 is wrong on real LLMs' recorded answers, judged by the shipped code.

python -m benchmarks.gate_recorded recorded.json.gz [DRAWS_A_ROW]

The answers were recorded by Breck Baldwin and co-authors (breckbaldwin/llm-stability, commit c089c02) and by Lingjiao
Chen, Matei Zaharia and James Zou (lchen001/LLMDrift, commit 4938eb7). The file maps each set's name to its `gold`
labels and, under `labels`, a list for each run, with `?` where the reply named none. There are no probabilities.
"""

import gzip
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.gate import THRESHOLDS, judge_tier
from dgem_matrix.gates.assessment import assess
from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.paired import FAILED, Pair, Side

GPT_4O = "strict_json_schema/"
WRONG = 1_000  # a label that no case has


@dataclass(frozen=True)
class Recorded:
    gold: Codes
    picks: Codes  # by run and case

    def take(self, cases: Codes) -> Recorded:
        return Recorded(self.gold[cases], self.picks[:, cases])


Sets = dict[str, Recorded]
Draw = Callable[[Generator, Sets], dict[str, Pair]]


@cache
def read(file: Path) -> Sets:
    sets = {}
    for name, found in json.loads(gzip.decompress(file.read_bytes())).items():
        codes = np.unique([found["gold"], *found["labels"]], return_inverse=True)[1].reshape(-1, len(found["gold"]))
        sets[name] = Recorded(codes[0] + 1, codes[1:] + 1)
    return sets


def gpt_4o(sets: Sets) -> Recorded:
    """Its seven sets as one, each with labels of its own."""
    parts = [one for name, one in sets.items() if name.startswith(GPT_4O)]
    return Recorded(
        np.concatenate([one.gold + 10 * number for number, one in enumerate(parts)]),
        np.hstack([one.picks + 10 * number for number, one in enumerate(parts)]),
    )


def paired(name: str, gold: Codes, theirs: Codes, ours: Codes, quick: bool = False) -> Pair:
    if quick:
        asked = theirs[0] != ours[0]
        theirs, ours = (np.vstack([picks[:1], picks[1:] * asked]) for picks in (theirs, ours))
    baseline, candidate = (
        Side.of(picks, picks == gold, np.full(picks.shape, np.nan), np.full(picks.shape, np.nan))
        for picks in (theirs, ours)
    )
    labels = {f"label {label}": np.flatnonzero(gold == label) for label in np.unique(gold)}
    subsets = {label: cases for label, cases in labels.items() if 5 <= len(cases) < len(gold)}
    return Pair(baseline, candidate, np.arange(len(gold)), [f"{name}-{n}" for n in range(len(gold))], subsets, quick)


def repeats(
    random: Generator, name: str, recorded: Recorded, runs: tuple[int, int], errors: float = 0, quick: bool = False
) -> Pair:
    """Each case's recorded repeats, dealt to the two sides at random. Beyond those recorded, they are drawn again."""
    picks = random.permuted(recorded.picks, axis=0)
    if sum(runs) > len(picks):
        picks = np.take_along_axis(picks, random.integers(len(picks), size=(sum(runs), picks.shape[1])), 0)
    picks = np.where(random.random(picks.shape) < errors, FAILED, picks)
    return paired(name, recorded.gold, picks[: runs[0]], picks[runs[0] : sum(runs)], quick)


def unchanged(
    random: Generator, sets: Sets, runs: tuple[int, int], cases: int | None = None, **more: float
) -> dict[str, Pair]:
    recorded = gpt_4o(sets)
    return {"all": repeats(random, "all", recorded.take(random.permutation(len(recorded.gold))[:cases]), runs, **more)}


def unchanged_suites(random: Generator, sets: Sets, runs: tuple[int, int], **more: float) -> dict[str, Pair]:
    return {name: repeats(random, name, one, runs, **more) for name, one in sets.items() if name.startswith(GPT_4O)}


def unchanged_maths(random: Generator, sets: Sets, runs: tuple[int, int], cases: int) -> dict[str, Pair]:
    """The noisiest set."""
    recorded = sets[f"{GPT_4O}gpt-4o_OAI-0.0-college_mathematics-few"]
    return {"maths": repeats(random, "maths", recorded.take(random.permutation(100)[:cases]), runs)}


def with_wrong(pair: Pair, cases: Codes) -> Pair:
    picks, right = pair.candidate.pick.copy(), pair.candidate.right.copy()
    picks[:, cases], right[:, cases] = WRONG, False
    return replace(pair, candidate=replace(pair.candidate, pick=picks, right=right))


def broken(random: Generator, sets: Sets, runs: tuple[int, int], points: float) -> dict[str, Pair]:
    pair = unchanged(random, sets, runs)["all"]
    count = round(points / 100 * len(pair.case) / pair.baseline.right.mean())
    return {"all": with_wrong(pair, random.permutation(len(pair.case))[:count])}


def label_collapses(random: Generator, sets: Sets, runs: tuple[int, int]) -> dict[str, Pair]:
    """The label whose number of cases is nearest to 28."""
    pair = unchanged(random, sets, runs)["all"]
    name, cases = min(pair.subsets.items(), key=lambda item: abs(len(item[1]) - 28))
    subsets = {"collapsed" if key == name else key: members for key, members in pair.subsets.items()}
    return {"all": with_wrong(replace(pair, subsets=subsets), cases)}


def march_to_june(random: Generator, sets: Sets, task: str, model: str, cases: int | None = None) -> dict[str, Pair]:
    march, june = (one for name, one in sorted(sets.items()) if name.startswith(f"{task}/{model}-0"))
    chosen = random.permutation(len(march.gold))[:cases]
    march, june = march.take(chosen), june.take(chosen)
    theirs, ours = (np.where(one.picks == one.gold, 1, 2) for one in (march, june))
    return {task: replace(paired(task, np.ones_like(march.gold), theirs, ours), subsets={})}


def code_beside_primes(random: Generator, sets: Sets) -> dict[str, Pair]:
    both = partial(march_to_june, random, sets, model="gpt-3.5-turbo")
    return both(task="LEETCODE_EASY") | both(task="PRIME_FULL")


ROWS: dict[str, Draw] = {
    "None: GPT-4o, 1,407 cases x 1": partial(unchanged, runs=(1, 1)),
    "None: the same x 2": partial(unchanged, runs=(2, 2)),
    "None: the same as seven suites x 1": partial(unchanged_suites, runs=(1, 1)),
    "None: 60 cases x 3": partial(unchanged, runs=(3, 3), cases=60),
    "None: 60 cases of the noisiest set x 3": partial(unchanged_maths, runs=(3, 3), cases=60),
    "None: 30 cases x 1": partial(unchanged, runs=(1, 1), cases=30),
    "None: 15 cases x 3": partial(unchanged, runs=(3, 3), cases=15),
    "None: 1 run against 4, on 1,407 cases": partial(unchanged, runs=(1, 4)),
    "None: 1 run against 4, on 200 cases": partial(unchanged, runs=(1, 4), cases=200),
    "None: both sides lose 1% of requests, one run": partial(unchanged, runs=(1, 1), errors=0.01),
    "None: both sides lose 3%, one run": partial(unchanged, runs=(1, 1), errors=0.03),
    "None: both sides lose 3%, --quick": partial(unchanged, runs=(2, 2), errors=0.03, quick=True),
    "None: both sides lose 3%, seven suites x 1": partial(unchanged_suites, runs=(1, 1), errors=0.03),
    "1 point of GPT-4o's 1,407 cases broken, x 1": partial(broken, runs=(1, 1), points=1),
    "1 point broken, x 3": partial(broken, runs=(3, 3), points=1),
    "3 points broken, x 1": partial(broken, runs=(1, 1), points=3),
    "3 points broken, x 3": partial(broken, runs=(3, 3), points=3),
    "One label of GPT-4o's falls to 0%, x 1": partial(label_collapses, runs=(1, 1)),
    "GPT-4 on 30 primes, March to June": partial(march_to_june, task="PRIME_FULL", model="gpt-4", cases=30),
    "GPT-3.5's code falls, beside its primes, which improve": code_beside_primes,
}


def measure(file: Path, name: str, draws: int, seed: int = 20270104) -> dict[str, float]:
    """Percentages of draws, and the median of the drop that a run says it would have caught, in points."""
    random, outcomes, stated = np.random.default_rng([seed, list(ROWS).index(name)]), [], []
    for _ in range(draws):
        pairs = ROWS[name](random, read(file))
        verdict, suites = judge_tier(pairs)
        named = any("collapsed" in suite.subsets for suite in suites.values())
        outcomes.append((verdict == "FAIL", verdict != "PASS", named))
        stated.append(assess(pairs, THRESHOLDS)[0].detectable or 1)
    shares = dict(zip(("fail", "not_pass", "named"), 100 * np.mean(outcomes, 0), strict=True))
    return shares | {"stated": 100 * float(np.median(stated))}


def main(file: str, draws: str = "2000") -> None:
    print(f"% of {draws} draws\n\n| Change | FAIL | Not PASS | Stated drop, points |\n|---|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name, row in zip(ROWS, pool.map(partial(measure, Path(file), draws=int(draws)), ROWS), strict=True):
            note = f" (named in {row['named']:.1f}%)" if row["named"] else ""
            stated = f"{row['stated']:.1f}" if name.startswith("None") else ""
            print(f"| {name}{note} | {row['fail']:.1f} | {row['not_pass']:.1f} | {stated} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
