"""Rules v3 and v2 on real changes to a real model: the example server's encoder choosing CLINC150 intents.

python -m benchmarks.gate_real CLINC150_data_full.json [DRAWS_A_ROW [SEED]]

The model, the texts and the changes are real. The encoder is deterministic, so the noise between runs is simulated, as
the server's --noise does it: a fresh normal term on each cosine. Every row is also given without it.
A tier is a sample of the 4,500 test items, so tiers overlap and the rates hold for these items only.
CLINC150 is by Larson et al. (EMNLP 2019), https://github.com/clinc/oos-eval, under CC BY 3.0.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.gate import by_rule_v2, judge_tier
from benchmarks.simulation import T1, Scenario, side
from dgem_matrix.cache import cache_folder
from dgem_matrix.scoring.agreement import within_runs
from dgem_matrix.scoring.paired import Pair
from dgem_matrix.scoring.statistics import Floats
from examples.encoder_server import MODEL, TEMPERATURE, Encoder

# These and the lengths of the cuts were chosen on accuracy and agreement alone, before any verdict was seen.
OPTIONS = 40
NOISE = 0.01


@dataclass(frozen=True)
class Variant:
    onnx_file: str = "onnx/model.onnx"
    words: int | None = None  # read of each input, as with the server's --truncate


GOOD = Variant()
ROWS = {  # the baseline and the candidate
    "None": (GOOD, GOOD),
    "Quantized to int8": (GOOD, Variant("onnx/model_quantized.onnx")),
    "A fault: input cut at 11 words": (GOOD, Variant(words=11)),
    "A fault fixed: input was cut at 9 words": (Variant(words=9), GOOD),
}


@cache
def encoder(onnx_file: str) -> Callable[[str], Floats]:
    return cache(Encoder(onnx_file, threads=1).embed)


def embed(texts: Sequence[str], variant: Variant) -> Floats:
    """Unit vectors. The model's output is kept on disk."""
    texts = [" ".join(text.split()[: variant.words]) for text in texts]
    key = hashlib.sha256(json.dumps([MODEL, variant.onnx_file, texts]).encode()).hexdigest()
    file = cache_folder() / "gate-real" / f"{key}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, [encoder(variant.onnx_file)(text) for text in texts])
    return np.load(file)


def cosines(items: list[list[str]], variant: Variant) -> Floats:
    """By item and option. The right intent is first, and an item has the same random rivals under every variant."""
    texts, labels = zip(*items, strict=True)
    intents, gold = np.unique(labels, return_inverse=True)
    order = np.random.default_rng(0).random((len(items), len(intents)))
    order[np.arange(len(items)), gold] = -1
    names = embed([name.replace("_", " ") for name in intents], Variant(variant.onnx_file))
    return np.take_along_axis(embed(texts, variant) @ names.T, order.argsort(1)[:, :OPTIONS], axis=1)


def serve(random: np.random.Generator, scores: Floats, runs: int, noise: float) -> Floats:
    return softmax((scores + noise * random.standard_normal((runs, *scores.shape))) / TEMPERATURE, axis=2)


def draw_tier(
    random: np.random.Generator, before: Floats, after: Floats, noise: float
) -> tuple[dict[str, Pair], dict[str, Pair]]:
    """A full T1 with no item asked twice, and what --quick would have asked of it."""
    full, quick = {}, {}
    ends = np.cumsum([shape.items for shape in T1.values()])
    samples = np.split(random.choice(len(before), ends[-1], replace=False), ends[:-1])
    for (name, shape), rows in zip(T1.items(), samples, strict=True):
        served = [serve(random, scores[rows], shape.runs, noise) for scores in (before, after)]
        baseline, candidate = (side(one, Scenario()) for one in served)
        cases = np.arange(len(rows)), list(map(str, rows))
        asked = (np.arange(shape.runs)[:, None] == 0) | (baseline.pick[0] != candidate.pick[0])
        full[name] = Pair(baseline, candidate, *cases)
        quick[name] = Pair(*(side(one, Scenario(), asked) for one in served), *cases, quick=True)
    return full, quick


def measure(
    random: np.random.Generator, before: Floats, after: Floats, noise: float, draws: int
) -> tuple[float, Floats]:
    """The mean change of accuracy in points, and the percentages FAIL and not PASS under v3, --quick and v2."""
    changes, verdicts = [], []
    for _ in range(draws):
        full, quick = draw_tier(random, before, after, noise)
        gains = [pair.candidate.right.mean(0) - pair.baseline.right.mean(0) for pair in full.values()]
        changes.append(np.concatenate(gains).mean())
        verdicts.append((judge_tier(full)[0], judge_tier(quick)[0], by_rule_v2(full)))
    rates = [[(verdict == "FAIL", verdict != "PASS") for verdict in row] for row in verdicts]
    return 100 * np.mean(changes), 100 * np.mean(rates, axis=0)


def main(data: str, draws: int = 300, seed: int = 20270102) -> None:
    items, random = json.loads(Path(data).read_bytes())["test"], np.random.default_rng(seed)
    repeats = side(serve(random, cosines(items, GOOD), 10, NOISE), Scenario())
    print(f"{MODEL}, {OPTIONS} options. With simulated noise: accuracy {repeats.right.mean():.3f},", end=" ")
    print(f"agreement between repeats {within_runs(repeats.pick):.3f}.\n% FAIL / not PASS of {draws} tiers\n")
    print("| Real change | Noise | Accuracy, points | v3 | v3 --quick | v2 |\n|---|---|--:|--:|--:|--:|")
    for label, noise in (("simulated", NOISE), ("none", 0)):
        for name, variants in ROWS.items():
            change, rates = measure(random, *(cosines(items, variant) for variant in variants), noise, draws)
            cells = " | ".join(f"{fail:.1f} / {not_pass:.1f}" for fail, not_pass in rates)
            print(f"| {name} | {label} | {change:+.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
