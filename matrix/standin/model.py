"""The simulated model: a fixed logit for each label of an item, and fresh noise for each read.

Logits are in units of the spread of difficulty between items. The right label leads its best rival by a margin that
is normal with variance 1 over a suite, so the margin's mean sets the accuracy, whatever the number of options.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from random import Random
from statistics import NormalDist

from dgem_matrix.cases.model import Question
from dgem_matrix.standin.identity import digest, draw
from dgem_matrix.standin.key import Item
from dgem_matrix.standin.settings import Settings

LOGIT_SCALE = 5.0  # gives a mean confidence near the published 0.92
LABEL_NOISE = 0.085  # gives the published agreement of about 0.96 at an accuracy of 0.85
NOISE_SPREAD = 0.5  # sigma of the log-normal factor that makes some items noisier than others
ORDER_LEAN = 0.12  # what an option gains by moving from last place to first
RIVAL_GAP = 0.2
GARBLED_ACCURACY = 0.2
HEALTHY = Settings()

_NORMAL = NormalDist()
# Multiples of these, modulo 1, are evenly spread, so that a fault hits its share even of a small suite.
_BREAK_STEP, _PICK_STEP, _REDRAW_STEP = math.sqrt(5) / 2 - 0.5, math.sqrt(2), math.sqrt(3)


class Model:
    def __init__(self) -> None:
        self._answered: Counter[int] = Counter()

    def reads(
        self, asked: Question, topic: int, item: Item | None, settings: Settings, non_latin: bool
    ) -> Iterator[list[float]]:
        """Distributions over the labels asked, one for each read. A call is one repeat of the question."""
        labels, faults = asked.labels, faults_for(item, settings)
        if item is None:
            logits, noise = [_NORMAL.inv_cdf(draw(topic, label)) for label in labels], LABEL_NOISE
        else:
            known = _known_logits(item, faults, faults.garble and non_latin)
            logits, noise = [known[label] for label in labels], _label_noise(item) * _noisiness(item)
            if asked.type == "choice":
                logits = _lean(logits, labels, known)
        if asked.type == "choice":
            logits[0] += faults.order_bias

        question = digest(item.seed if item else topic, *labels)
        random = Random(digest(settings.seed, question, self._answered[question]))
        self._answered[question] += 1
        noise *= settings.noise
        while True:
            yield _softmax([logit + random.gauss(0, noise) for logit in logits], LOGIT_SCALE / faults.temperature)


def faults_for(item: Item | None, settings: Settings) -> Settings:
    """The settings whose faults reach this item."""
    if settings.only is not None and not (item and settings.only in item.groups):
        return HEALTHY
    if item and item.accuracy == 1 and (settings.only is None or settings.only != item.suite):
        return _for_always_right(settings)
    return settings


@lru_cache(maxsize=16)
def _for_always_right(settings: Settings) -> Settings:
    """A model that is merely worse still passes its contract cases."""
    return Settings(garble=settings.garble, coupling=settings.coupling, temperature=settings.temperature)


def _known_logits(item: Item, faults: Settings, garbled: bool) -> dict[str, float]:
    """By label, in the item's own order. The best wrong label is at 0."""
    redrawn = _lot(item, _PICK_STEP) < faults.reshuffle
    margin = _margin(item, _lot(item, _REDRAW_STEP) if redrawn else item.ease, faults, garbled)
    question, random = item.question, Random(item.seed + redrawn)
    logits = {label: random.gauss(0, 1) for label in question.labels}
    right = _right_labels(question)
    best_rival = max((logit for label, logit in logits.items() if label not in right), default=0.0)
    for label, logit in logits.items():
        # Kept clear of the best rival, so that a crowd of near ones does not cost a wide choice its accuracy.
        logits[label] = margin - 0.5 if label in right else logit - best_rival - RIVAL_GAP * (logit < best_rival)
    logits[str(question.expected)] = margin
    return logits


def _right_labels(question: Question) -> set[str | None]:
    if question.type != "score" or not question.tolerance:
        return {question.expected}
    values = dict(zip(question.labels, question.values or range(len(question.labels)), strict=True))
    gold = values[str(question.expected)] if question.gold_value is None else question.gold_value
    return {question.expected, *(label for label, value in values.items() if abs(value - gold) <= question.tolerance)}


def _margin(item: Item, ease: float, faults: Settings, garbled: bool) -> float:
    accuracy = item.accuracy - faults.accuracy_drop / 100
    if garbled:
        accuracy = 0 if item.accuracy == 1 else min(accuracy, GARBLED_ACCURACY)
    if accuracy <= 0 or _lot(item, _BREAK_STEP) * accuracy < faults.broken / 100:
        return -1.5 + ease / 2
    if accuracy >= 1:
        return 1 + ease
    # Noise widens the margins, which would pull the accuracy towards a half.
    widening = math.sqrt(1 + 2 * _label_noise(item) ** 2)
    return _NORMAL.inv_cdf(ease) + _NORMAL.inv_cdf(accuracy) * widening


def _label_noise(item: Item) -> float:
    if item.accuracy in (0, 1):
        return 0
    if item.agreement is None:
        return LABEL_NOISE
    # Two reads differ when the margin lies between their noises: its density at 0 times their mean distance.
    density = _NORMAL.pdf(_NORMAL.inv_cdf(item.accuracy))
    return min((1 - item.agreement) / (density * math.sqrt(8 / math.pi)), 2)


def _noisiness(item: Item) -> float:
    """Log-normal, with mean 1."""
    return math.exp(NOISE_SPREAD * _NORMAL.inv_cdf(draw(item.seed, "noise")) - NOISE_SPREAD**2 / 2)


def _lot(item: Item, step: float) -> float:
    return (item.rank + 0.5) * step % 1


def _lean(logits: list[float], shown: tuple[str, ...], known: dict[str, float]) -> list[float]:
    """Favour options shown earlier than in the item's own order, which is the order that its accuracy holds for."""
    wanted = set(shown)
    own = {label: place for place, label in enumerate(filter(wanted.__contains__, known))}
    step = ORDER_LEAN / (len(shown) - 1)
    return [logits[place] + step * (own[label] - place) for place, label in enumerate(shown)]


def _softmax(logits: list[float], scale: float) -> list[float]:
    top = max(logits)
    weights = [math.exp((logit - top) * scale) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]
