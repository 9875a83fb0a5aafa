"""Choices with more options than a dgem server takes, asked in rounds. Both algorithms are dgem's."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal

from dgem_matrix.cases.model import Question

Distribution = dict[str, float]
AskChoices = Callable[[Sequence[Question]], Awaitable[list[Distribution]]]
CatchAll = Literal["off", "final", "both", "verify"]

BRACKET_SIZE = 20
FINALISTS = 24
FLOOR = 1e-6
_CATCH_ALL_MARKERS = (
    *(f"none of {words}" for words in ("the listed", "the above", "these", "the options")),
    *("none apply", "out of scope", "out-of-scope", "not listed", "no matching", "not applicable"),
)


def _over(question: Question, options: Sequence[str], suffix: str = "") -> Question:
    return replace(question, id=question.id + suffix, criteria={name: question.criteria[name] for name in options})


def _best(distribution: Distribution, count: int) -> list[str]:
    return sorted(distribution, key=lambda option: -distribution[option])[:count]


def _normalised(weights: Distribution, floor: float = 0.0) -> Distribution:
    total = sum(max(weight, floor) for weight in weights.values())
    return {option: max(weight, floor) / total for option, weight in weights.items()}


def cleaned(distribution: Distribution, temperature: float) -> Distribution:
    kept = {option: p if p > 1e-9 else FLOOR for option, p in distribution.items()}
    top = max(kept.values())
    return _normalised({option: (p / top) ** (1 / temperature) for option, p in kept.items()})


async def keep_top_five(question: Question, ask: AskChoices, max_options: int) -> Distribution:
    """As bench-intents: each group's best five go on, and only the final's probabilities are kept."""
    options = list(question.labels)
    while len(options) > max_options:
        count, size = math.ceil(len(options) / min(BRACKET_SIZE, max_options)), len(options)
        groups = [options[index * size // count : (index + 1) * size // count] for index in range(count)]
        options = []
        for group in groups:
            answer = (await ask([_over(question, group)]))[0] if len(group) > 1 else {group[0]: 1.0}
            options += _best(answer, min(5, max(len(group) // 2, 1)))
    return (await ask([_over(question, options)]))[0]


def catch_alls(question: Question) -> list[str]:
    texts = {name: f"{name.replace('_', ' ')}\n{meaning or ''}".lower() for name, meaning in question.criteria.items()}
    found = [name for name, text in texts.items() if any(marker in text for marker in _CATCH_ALL_MARKERS)]
    return found if len(found) <= 3 else []


def split(options: Sequence[str]) -> list[list[str]]:
    """Consecutive brackets of nearly equal size, the larger ones first."""
    count = math.ceil(len(options) / BRACKET_SIZE)
    size, extra = divmod(len(options), count)
    starts = [index * size + min(index, extra) for index in range(count + 1)]
    return [list(options[starts[index] : starts[index + 1]]) for index in range(count)]


def fuse(brackets: Sequence[Distribution], final: Distribution) -> Distribution:
    """An option that dropped out keeps its bracket's share of what that bracket's finalists won."""
    final = _normalised(final, FLOOR)
    dropped: Distribution = {}
    for bracket in brackets:
        won = max(sum(final.get(option, 0.0) for option in bracket), FLOOR)
        dropped |= {option: won * p for option, p in _normalised(bracket, FLOOR).items() if option not in final}
    left = 1 - min(sum(dropped.values()), 1 - FLOOR)
    finalists = {option: left * p for option, p in final.items()}
    best = max(finalists.values())
    return _normalised(finalists | {option: p if p < best else 0.999 * best for option, p in dropped.items()})


async def bracket_and_fuse(question: Question, ask: AskChoices, mode: CatchAll) -> Distribution:
    """As the adapter: each bracket's best two go to a final, and every option gets a probability."""
    aside = catch_alls(question) if mode != "off" else []
    brackets = split([option for option in question.labels if option not in aside])
    joined = aside if mode == "both" else []
    answers = await ask([_over(question, sorted(one + joined), f"_b{n:02}") for n, one in enumerate(brackets)])
    rounds = [{option: answer[option] for option in one} for one, answer in zip(brackets, answers, strict=True)]
    winners = {option: answer[option] for answer in rounds for option in _best(answer, 2)}
    in_final = [] if mode == "verify" else aside
    (final,) = await ask([_over(question, sorted(_best(winners, FINALISTS - len(in_final)) + in_final))])
    if mode == "verify" and aside:
        (winner,) = _best(final, 1)
        (check,) = await ask([_over(question, sorted([winner, *aside]))])
        final = {option: p * check[winner] for option, p in final.items()} | {name: check[name] for name in aside}
    return fuse(rounds, final)
