"""How the candidate's replies differ from the baseline's, beyond the baseline's own noise. A difference is REVIEW."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations, pairwise, takewhile
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dgem_matrix.findings import Example, Group, Verdict, joined, listed
from dgem_matrix.scoring import traits
from dgem_matrix.scoring.dealing import Gap, gap
from dgem_matrix.scoring.exact import count_p, sign_flip_p
from dgem_matrix.scoring.replies import StoredReply, sightings
from dgem_matrix.scoring.statistics import mcnemar_p

# Shares of the false-alarm budget.
_TEXT_SHARE, _OTHER_SHARE = 0.2, 0.04
_MOST_RUNS = 5  # of a side
_LEAST_SHARE = 0.02  # of the cases, for tools, shapes and languages
_LEAST_ARGUMENTS = 0.05
_LEAST_LENGTH = 1.15  # a ratio
_LEAST_WORD = 0.1  # the share of cases that gained or lost it
_LEAST_TEXT = 0.02  # between replies that vary anyway
# Another precision or batch size parts greedy replies at about one word in twenty, and 4-bit weights at one in five.
_HARMLESS_PARTING, _HARMLESS_AT_FIRST = 0.1, 0.02
_BREAK_OFF = "replies break off"
_LONGEST = 2_000  # words that are compared


class Both(NamedTuple):
    """One case's replies."""

    theirs: list[StoredReply]
    ours: list[StoredReply]

    @property
    def example(self) -> Example:
        known = {reply.shown for reply in self.theirs}
        after = next((reply for reply in self.ours if reply.shown not in known), self.ours[0])
        return Example(*after.key, self.theirs[0].shown, after.shown)


def _clearest(cases: Sequence[Both], sizes: Iterable[float]) -> list[Example]:
    ranked = sorted(zip(sizes, range(len(cases)), strict=True), key=lambda item: -item[0])
    return [cases[place].example for size, place in ranked[:50] if size > 0]


def _words(reply: StoredReply) -> list[str]:
    return traits.words_of(reply.answer)[:_LONGEST]


def _gap(
    cases: Sequence[Both], trait: Callable[[StoredReply], Any], distance: Callable[[Any, Any], float]
) -> tuple[list[Both], Gap | None]:
    """Over the cases that have the trait on both sides, and enough replies to show noise."""
    kept, measured = [], []
    for case in cases:
        theirs, ours = ([found for reply in side[-_MOST_RUNS:] if (found := trait(reply)) is not None] for side in case)
        if theirs and ours and len(theirs) + len(ours) > 2:
            kept.append(case)
            measured.append((len(theirs), len(ours), [distance(*pair) for pair in combinations([*theirs, *ours], 2)]))
    return kept, gap(measured) if measured else None


def _categories(cases: Sequence[Both], total: int, budget: float) -> Iterator[Group]:
    kinds: dict[str, tuple[Callable[[StoredReply], object], float]] = {
        "other tools are called": (lambda reply: traits.called(reply.response), _LEAST_SHARE),
        "tool calls have other arguments": (lambda reply: traits.arguments(reply.response), _LEAST_ARGUMENTS),
        "the JSON has another shape": (lambda reply: traits.json_shape(reply.answer), _LEAST_SHARE),
        "replies are in another language": (lambda reply: traits.language(reply.answer), _LEAST_SHARE),
    }
    for words, (trait, least) in kinds.items():
        kept, found = _gap(cases, trait, operator.ne)
        if found and found.p < budget * _OTHER_SHARE and found.by_case.sum() >= least * total:
            yield Group(
                Verdict.REVIEW,
                f"{words} in about {found.by_case.sum():,.0f} of {total:,} cases more than noise explains",
                _clearest(kept, found.by_case),
            )


def _cut_short(cases: Sequence[Both]) -> Callable[[StoredReply], bool]:
    """Beside the longest reply to its case that does end, on either side."""
    whole = {
        case.ours[0].key: max((len(one.answer) for one in chain(*case) if traits.ends_whole(one.answer)), default=0)
        for case in cases
    }
    return lambda reply: (
        len(reply.answer) < 0.9 * whole[reply.key]
        and not (traits.ends_whole(reply.answer) or reply.response.tool_calls)
    )


def _shifts(cases: Sequence[Both], total: int, budget: float) -> Iterator[Group]:
    """What one side does more often than the other."""
    theirs, ours = ({case.ours[0].key: case[side] for case in cases} for side in (0, 1))
    signs: dict[str, Callable[[StoredReply], bool]] = {
        "replies end at the limit on tokens or at a filter": lambda reply: (
            reply.response.finish_reason in ("length", "content_filter")
        ),
        _BREAK_OFF: _cut_short(cases),
        "the model declines": lambda reply: traits.declines(reply.response),
        "the model calls a tool": lambda reply: bool(reply.response.tool_calls),
    }
    for words, sign in signs.items():
        for direction, found in (("more", sightings(theirs, ours, sign)), ("less", sightings(ours, theirs, sign))):
            is_new = (words, direction) == (_BREAK_OFF, "more") and found.is_new_in_many
            if is_new or found.p < budget * _OTHER_SHARE * (1.5 if direction == "more" else 0.25):
                examples = [
                    one if direction == "more" else one._replace(before=one.after, after=one.before or "")
                    for one in found.examples
                ]
                yield Group(
                    Verdict.REVIEW,
                    f"{words} {direction} often, in {int((found.differences > 0).sum()):,} of {total:,} cases",
                    examples,
                )


def _finish_reasons(cases: Sequence[Both], total: int, budget: float) -> Iterator[Group]:
    """A name that only one side uses."""
    theirs, ours = (Counter(reply.response.finish_reason for case in cases for reply in case[side]) for side in (0, 1))
    for reason in ours.keys() - theirs.keys() - {"length", "content_filter", None}:
        having = [float(any(reply.response.finish_reason == reason for reply in case.ours)) for case in cases]
        if None not in theirs and 0.5 ** sum(having) < budget * _OTHER_SHARE:
            yield Group(
                Verdict.REVIEW,
                f"`finish_reason` is now {reason} in {sum(having):,.0f} of {total:,} cases",
                _clearest(cases, having),
            )


def _length(cases: Sequence[Both], total: int, budget: float) -> Iterator[Group]:
    logs = np.array([[fmean(math.log(len(reply.shown) + 10) for reply in side) for side in case] for case in cases])
    growth = logs[:, 1] - logs[:, 0]
    ratio = math.exp(growth.sum() / total)
    direction = 1 if ratio > 1 else -1
    if ratio**direction >= _LEAST_LENGTH and sign_flip_p(direction * growth) < budget * _OTHER_SHARE:
        yield Group(
            Verdict.REVIEW,
            f"replies are {abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'}",
            _clearest(cases, direction * growth),
        )


def _vocabulary(cases: Sequence[Both], total: int, budget: float) -> Iterator[Group]:
    """Words that came or went across many cases, by sign tests that share one level."""
    moves: dict[str, dict[int, bool]] = defaultdict(dict)  # by word, then case: whether it came
    for place, case in enumerate(cases):
        runs = min(map(len, case))
        theirs, ours = (Counter(word for reply in side[-runs:] for word in set(_words(reply))) for side in case)
        for word in theirs.keys() | ours.keys():
            if theirs[word] != ours[word]:
                moves[word][place] = ours[word] > theirs[word]
    tested = {word: found for word, found in moves.items() if len(found) >= max(_LEAST_WORD * total, 10)}
    net = {word: 2 * sum(found.values()) - len(found) for word, found in tested.items()}
    moved = [
        word
        for word, found in sorted(tested.items(), key=lambda item: (-abs(net[item[0]]), item[0]))
        if abs(net[word]) >= _LEAST_WORD * total
        and mcnemar_p(sum(found.values()), len(found) - sum(found.values())) < 2 * budget * _OTHER_SHARE / len(tested)
    ]
    if moved:
        came, went = ([repr(word) for word in moved if (net[word] > 0) == way] for way in (True, False))
        told = joined(listed("more often", came[:4]), listed("less often", went[:4]))
        yield Group(
            Verdict.REVIEW,
            f"replies use other words ({told})",
            _clearest(cases, (sum(place in tested[word] for word in moved[:8]) for place in range(len(cases)))),
            2,
        )


def _word_pairs(reply: StoredReply) -> set[tuple[str, str]]:
    return set(pairwise(["", *_words(reply), ""]))


def _unlike(first: set[Any], second: set[Any]) -> float:
    return 1 - len(first & second) / len(first | second)


def _parts_early(cases: Sequence[Both], same: Sequence[Both], alpha: float) -> bool:
    """Whether steady replies part sooner than a harmless change makes them: all along, or at the start."""
    at_first = later = words = 0
    for case in (*cases, *same):
        theirs, ours = _words(case.theirs[-1]), _words(case.ours[-1])
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(theirs, ours, strict=False)))
        at_first, later, words = (
            at_first + (theirs != ours and not shared),
            later + (theirs != ours and shared > 0),
            words + shared,
        )
    total, usual = len(cases) + len(same), max(2 * later / max(words, 1), _HARMLESS_AT_FIRST)
    is_sudden = usual < 1 and count_p(at_first, np.full(total, usual)) < alpha
    return is_sudden or later > _HARMLESS_PARTING * words


def _text(cases: Sequence[Both], same: Sequence[Both], budget: float) -> Iterator[Group]:
    kept, found = _gap(cases, _word_pairs, _unlike)
    if found is None or found.p >= budget * _TEXT_SHARE:
        return
    total = len(kept) + len(same)
    within, across = (1 - distance * len(kept) / total for distance in (found.within, found.across))
    varying = sum(len({reply.answer for reply in case.theirs}) > 1 for case in kept)
    counts = within - across >= _LEAST_TEXT if varying > total / 2 else _parts_early(kept, same, budget * _TEXT_SHARE)
    figures = (
        f"they share {across:.0%} of their word pairs with the baseline's, and {within:.0%} with their own repeats"
    )
    harmless = f"texts differ no more than another precision or batch size makes them: {figures}"
    yield Group(
        Verdict.REVIEW if counts else Verdict.INFO,
        f"texts differ beyond noise: {figures}" if counts else harmless,
        _clearest(kept, found.by_case),
        3,
    )


def differences(cases: Sequence[Both], budget: float) -> Iterator[Group]:
    changed, same = list[Both](), list[Both]()
    for case in cases:
        (changed if len({reply.shown for reply in chain(*case)}) > 1 else same).append(case)
    if changed:
        for test in (_shifts, _finish_reasons, _categories, _length, _vocabulary):
            yield from test(changed, len(cases), budget)
        yield from _text(changed, same, budget)
