"""Tokens, one at a time: those of a known answer, or words that follow from the prompt and the words before them."""

import bisect
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import NamedTuple

from dgem_matrix.standin.chat.prompt import tokenized
from dgem_matrix.standin.identity import digest

_WORDS = tuple(
    f" {word}"
    for word in [
        "the",
        "a",
        "small",
        "quiet",
        "river",
        "market",
        "often",
        "keeps",
        "moves",
        "and",
        "with",
        "from",
        "over",
        "under",
        "light",
        "water",
        "people",
        "simple",
        "careful",
        "morning",
        "paper",
        "window",
        "green",
        "early",
        "later",
        "because",
        "while",
        "each",
        "other",
        "makes",
        "finds",
        "holds",
        "turns",
        "long",
        "short",
        "near",
    ]
)
_RIVALS = 5
_LOGIT_GAP = 2.0  # between a word and its next rival, on average
_SURE = 12.0  # a known answer's lead
NOISE = 0.03  # between identical requests; it gives about the divergence that llama-server has with itself
QUANTISED = 0.5  # what the fault of that name moves each logit by


class Choice(NamedTuple):
    text: str
    logprobs: dict[str, float]


@dataclass
class Decoder:
    draw: Random  # this request's own
    noise: float
    temperature: float
    top_p: float
    moved: float  # by how much the weights differ from the sound model's

    def _choose(self, logits: dict[str, float], place: int) -> Choice:
        weights = Random(place + 1) if self.moved else None
        logits = {
            word: logit + self.draw.gauss(0, self.noise) + (weights.gauss(0, self.moved) if weights else 0)
            for word, logit in logits.items()
        }
        total = math.log(sum(map(math.exp, logits.values())))
        logprobs = {word: logits[word] - total for word in sorted(logits, key=logits.__getitem__, reverse=True)}
        if self.temperature < 0.01:
            return Choice(next(iter(logprobs)), logprobs)
        sums = list(
            accumulate(math.exp((logprob - max(logprobs.values())) / self.temperature) for logprob in logprobs.values())
        )
        kept = bisect.bisect_left(sums, self.top_p * sums[-1]) + 1
        return Choice(self.draw.choices(list(logprobs)[:kept], cum_weights=sums[:kept])[0], logprobs)

    def known(self, text: str) -> Iterator[Choice]:
        return (Choice(token, {token: 0.0, "?": -_SURE}) for token in tokenized(text))

    def prose(self, seen: str, endless: bool = False) -> Iterator[Choice]:
        place = digest(seen)
        for _ in itertools.count() if endless else range(12 + place % 40):
            weights = Random(place)
            gaps = accumulate(-weights.expovariate(1 / _LOGIT_GAP) for _ in range(_RIVALS))
            choice = self._choose(dict(zip(weights.sample(_WORDS, _RIVALS), gaps, strict=True)), place)
            place = digest(place, choice.text)
            yield choice
        yield from self.known(".")
