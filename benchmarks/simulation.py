"""Simulated tiers for the gate benchmark. Nothing here is a measurement of a real model.

Each item has fixed logits and each request fresh noise, fitted to dgem's published size, accuracy and agreement.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import softmax

from dgem_matrix.scoring.paired import FAILED, Pair, Side
from dgem_matrix.scoring.statistics import Flags, Floats


@dataclass(frozen=True)
class Shape:
    items: int
    runs: int
    options: int
    accuracy: float
    agreement: float
    subsets: int = 4
    questions: int = 1  # in a case


T0 = {"calibration": Shape(50, 1, 3, 0.88, 0.99), "massive_spot": Shape(100, 1, 20, 0.96, 0.98, subsets=5)}
T1 = {
    "calibration": Shape(50, 3, 3, 0.88, 0.99),
    "jev_native": Shape(231, 3, 4, 0.81, 0.95),
    "jev_systemone": Shape(231, 3, 4, 0.84, 0.965),
    "intents_banking77": Shape(30, 3, 8, 0.80, 0.96),
    "intents_clinc150": Shape(30, 3, 8, 0.98, 0.99),
    "di_wide": Shape(100, 3, 8, 0.87, 0.945),
    "di_catchall": Shape(100, 2, 8, 0.865, 0.945),
    "rag_dev": Shape(198, 2, 2, 0.765, 0.945),
    "calib_systemone": Shape(50, 3, 3, 0.87, 0.985),
    "intents_systemone": Shape(60, 3, 8, 0.87, 0.96),
    "gate_mixed_noul": Shape(102, 3, 2, 0.97, 0.98),
    "vision": Shape(853, 2, 4, 0.755, 0.95),
}
T2 = T1 | {
    "massive": Shape(5100, 1, 8, 0.825, 0.95, subsets=51),
    "xnli": Shape(4500, 1, 3, 0.70, 0.94, subsets=15),
    "typed": Shape(2000, 1, 4, 0.725, 0.94, questions=5),
}
# The real suites ask several questions of one image or one tool call, which leaves fewer cases to count.
T1_GROUPED = T1 | {
    "vision": Shape(852, 2, 4, 0.755, 0.95, questions=4),
    "gate_mixed_noul": Shape(102, 3, 2, 0.97, 0.98, questions=2),
}


def one_suite(items: int, runs: int, agreement: float = 0.95) -> dict[str, Shape]:
    return {"items": Shape(items, runs, 4, 0.8, agreement, subsets=1)}


def with_runs(tier: dict[str, Shape], runs: int) -> dict[str, Shape]:
    return {name: replace(shape, runs=runs) for name, shape in tier.items()}


@dataclass(frozen=True)
class Scenario:
    diffuse: float = 0  # points lost by making every item a little worse
    broken: float = 0  # points lost by breaking some right items outright
    reshuffle: float = 0  # share of items redrawn
    churn: float = 0  # share of items that flip between right and wrong, as many each way
    temperature: float = 1
    sure_when_wrong: float = 1  # multiplies the logits of the candidate's wrong answers
    refuse: float = 0  # share of items, hardest first
    errors: float = 0  # share of both targets' requests that fail, at random
    lasting_errors: float = 0  # share of cases that always fail on the candidate
    noise: float = 1  # on both targets
    candidate_noise: float = 1
    suite: str | None = None  # the only one that changes
    subset: int | None = None
    sharpness: float = 5  # gives a mean confidence near 0.92, as published
    decimals: int | None = None  # to which probabilities are rounded
    exact_baseline: bool = False  # only the candidate rounds
    labels_only: bool = False
    baseline_runs: int | None = None  # as in a pinned reference
    quick: bool = False


def _bisect(function: Callable[[float], float], low: float, high: float) -> float:
    for _ in range(22):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return low


def _noisiness(random: np.random.Generator, items: int) -> Floats:
    return random.lognormal(-0.25, 0.5, (items, 1))


@cache
def _population(options: int) -> tuple[Floats, ...]:
    random = np.random.default_rng(options)
    return (*random.standard_normal((3, 100_000, options), dtype=np.float32), _noisiness(random, 100_000))


@cache
def _skill(options: int, accuracy: float) -> float:
    logits = _population(options)[0]
    return float(np.quantile(logits[:, 1:].max(1) - logits[:, 0], min(accuracy, 0.9995)))


@cache
def _noise(options: int, accuracy: float, agreement: float) -> float:
    logits, first, second, noisiness = (values[:20_000] for values in _population(options))
    logits = logits + _skill(options, accuracy) * (np.arange(options) == 0)

    def excess(noise: float) -> float:
        picks = [(logits + noise * noisiness * draw).argmax(1) for draw in (first, second)]
        return agreement - (picks[0] == picks[1]).mean()

    return _bisect(excess, 0, 2)


def side(
    probabilities: Floats, scenario: Scenario, answered: Flags | bool = True, failed: Flags | bool = False
) -> Side:
    """From probabilities by run, item and option, where option 0 is the right one."""
    if scenario.decimals is not None:
        probabilities = probabilities.round(scenario.decimals)[..., ::-1]  # reversed, so that no tie favours option 0
        pick, probabilities = probabilities.shape[2] - 1 - probabilities.argmax(2), probabilities[..., ::-1]
    else:
        pick = probabilities.argmax(2)
    answered = answered & ~np.asarray(failed)
    known = np.where(answered & (not scenario.labels_only), 1, np.nan)
    return Side.of(
        np.where(failed, FAILED, (pick + 1) * answered),
        (pick == 0) & answered,
        probabilities[..., 0] * known,
        probabilities[..., 1:].max(2) * known,
    )


def draw_suite(random: np.random.Generator, name: str, shape: Shape, scenario: Scenario) -> Pair:
    items, options = shape.items, shape.options
    gold, case = np.arange(options) == 0, np.arange(items) // shape.questions
    cases = case[-1] + 1
    subset = np.arange(cases) % shape.subsets
    skill = _skill(options, shape.accuracy)
    before = random.standard_normal((items, options)) + skill * gold
    change = scenario if scenario.suite in (None, name) else Scenario()
    reached = np.full(items, True) if change.subset is None else subset[case] == change.subset

    after = before + np.outer(reached, gold) * (_skill(options, shape.accuracy - change.diffuse / 100) - skill)
    redrawn = reached & (random.random(cases) < change.reshuffle)[case]
    after[redrawn] = random.standard_normal((redrawn.sum(), options)) + skill * gold
    hit = reached & (random.random(cases) < change.broken / 100 / shape.accuracy)[case]
    after[hit, 0] = after[hit, 1:].max(1) - 1
    right = before.argmax(1) == 0
    flipped = random.random(items) < change.churn / 2 / np.where(right, shape.accuracy, 1 - shape.accuracy)
    after[flipped, 0] = after[flipped, 1:].max(1) + np.where(right[flipped], -0.05, 0.05)
    margin = before[:, 0] - before[:, 1:].max(1)
    answered = margin >= np.quantile(margin, change.refuse)

    noise = scenario.noise * _noise(options, shape.accuracy, shape.agreement) * _noisiness(random, items)

    def serve(logits: Floats, runs: int, noise: Floats, change: Scenario) -> Floats:
        drawn = logits + noise * random.standard_normal((runs, items, options))
        drawn *= np.where(drawn.argmax(2) == 0, 1, change.sure_when_wrong)[..., None]
        return softmax(drawn * scenario.sharpness / change.temperature, axis=2)

    theirs = serve(before, scenario.baseline_runs or shape.runs, noise, Scenario())
    ours = serve(after, shape.runs, noise * change.candidate_noise, change)
    failed = [random.random(one.shape[:2]) < scenario.errors for one in (theirs, ours)]
    failed[1] |= (random.permutation(cases) < round(change.lasting_errors * cases))[case]
    baseline = side(theirs, replace(scenario, decimals=None) if scenario.exact_baseline else scenario, True, failed[0])
    candidate = side(ours, scenario, np.broadcast_to(answered, ours.shape[:2]), failed[1])
    if scenario.quick:
        differ = (np.bincount(case, baseline.pick[0] != candidate.pick[0]) > 0)[case]
        asked = [(np.arange(len(one))[:, None] == 0) | differ for one in (theirs, ours)]
        baseline = side(theirs, scenario, asked[0], failed[0] & asked[0])
        candidate = side(ours, scenario, asked[1] & answered, failed[1] & asked[1])
    subsets = {f"subset {n}": np.flatnonzero(subset == n) for n in range(shape.subsets)}
    return Pair(baseline, candidate, case, [f"{name}-{n}" for n in range(cases)], subsets, scenario.quick)


def draw_tier(random: np.random.Generator, tier: dict[str, Shape], scenario: Scenario) -> dict[str, Pair]:
    return {name: draw_suite(random, name, shape, scenario) for name, shape in tier.items()}
