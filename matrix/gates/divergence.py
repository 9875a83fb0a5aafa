"""The gate on how far the model's token probabilities moved. Moved is not worse, so it is at most REVIEW."""

from collections.abc import Iterable
from itertools import combinations, product
from statistics import fmean, median

from dgem_matrix.findings import Example, Group, Verdict
from dgem_matrix.scoring.divergence import divergences
from dgem_matrix.scoring.replies import ByCase, StoredReply

MODEL_MOVED = "the model's token probabilities moved"
_TIMES_NOISE = 3
_FEWEST_CASES = 8
# As llama.cpp publishes them for Llama 3 8B.
_SCALE = "8-bit weights give about 0.001, 4-bit 0.03 and 2-bit 0.4"
_RANK = 1_000  # it is the effect of most other faults


def _mean(pairs: Iterable[tuple[StoredReply, StoredReply]]) -> float | None:
    found = [one for first, second in pairs for one in divergences(first.response.tokens, second.response.tokens)]
    return fmean(found) if found else None


def _typical(by_case: Iterable[float | None]) -> float | None:
    """The median, since one token on a near tie can outweigh all others."""
    known = [value for value in by_case if value is not None]
    return median(known) if len(known) >= _FEWEST_CASES else None


def divergence_group(theirs: ByCase, ours: ByCase, least: float) -> Group | None:
    shared = [key for key in ours if key in theirs and ours[key][0].case.subset == "opening"]
    across = {key: moved for key in shared if (moved := _mean(product(theirs[key][-2:], ours[key]))) is not None}
    if (size := _typical(across.values())) is None:
        return None
    noise = _typical(_mean(combinations(theirs[key][-3:], 2)) for key in shared)
    beside = "" if noise is None else f", beside {noise:.2g} between the baseline's own runs"
    figures = f"a KL divergence of {size:.2g} a token{beside} ({_SCALE})"
    if size < max(least, _TIMES_NOISE * (noise or 0)):
        return Group(Verdict.PASS, f"the model has not moved: {figures}", [], _RANK)
    examples = [
        Example(*key, theirs[key][-1].shown, ours[key][-1].shown)
        for key in sorted(across, key=lambda key: -across[key])
    ]
    return Group(
        Verdict.REVIEW,
        f"{MODEL_MOVED}, as with other weights, precision or position encoding: {figures}",
        examples,
        _RANK,
    )
