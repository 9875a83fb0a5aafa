"""Two replies side by side, with the words that differ marked."""

import difflib
import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from dgem_matrix.cases.model import Case
from dgem_matrix.findings import WORST_FIRST, Example, Gate, Group
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.text import counted, shortened, text_in

_PIECE = re.compile(r"\s+|\w+|.", re.DOTALL)
_MOST_PIECES = 4_000  # that are aligned
_AROUND = 40  # equal pieces that are kept before the first difference

Marked = list[tuple[str, bool]]  # runs of text, and whether each differs


class Pair(NamedTuple):
    example: Example
    asked: str
    before: Marked | None
    after: Marked


class Shown(NamedTuple):
    target: str
    gate: str
    group: Group
    pairs: list[Pair]


def _clipped(runs: Marked, most: int) -> Marked:
    kept: Marked = []
    for text, differs in runs:
        if len(text) > most:
            return [*kept, (text[:most], differs), ("…", False)]
        kept.append((text, differs))
        most -= len(text)
    return [run for run in kept if run[0]]


def marked(before: str, after: str, most: int) -> tuple[Marked, Marked]:
    """Up to `most` characters of each, from shortly before they part."""
    pieces = [_PIECE.findall(text) for text in (before, after)]
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*pieces, strict=False)))
    start = max(shared - _AROUND, 0) if before != after else 0
    old, new = (side[start : start + min(most, _MOST_PIECES)] for side in pieces)
    runs: tuple[Marked, Marked] = ([("…" * bool(start), False)], [("…" * bool(start), False)])
    for kind, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(None, old, new).get_opcodes():
        runs[0].append(("".join(old[old_from:old_to]), kind != "equal"))
        runs[1].append(("".join(new[new_from:new_to]), kind != "equal"))
    return _clipped(runs[0], most), _clipped(runs[1], most)


def asked_in(case: Case, most: int) -> str:
    """Of a chat, the user's last message, and its end: what comes before is mostly the same in every case."""
    if not case.is_chat:
        return shortened(case.state, most)
    last = next((message for message in reversed(case.state) if message["role"] == "user"), case.state[-1])
    text = " ".join(text_in(last).split())
    earlier = f" (after {counted(len(case.state) - 1, 'other message')})" if len(case.state) > 1 else ""
    return (text if len(text) <= most else f"…{text[-most:]}") + earlier


def _pair(scores: RunScores, example: Example, most: int) -> Pair:
    case, (before, after) = (
        scores.cases(example.suite).get(example.case),
        marked(example.before or "", example.after, most),
    )
    if example.before is None:
        return Pair(example, asked_in(case, most) if case else "", None, [(text, False) for text, _ in after])
    return Pair(example, asked_in(case, most) if case else "", before, after)


def shown_groups(scores: RunScores, gates: Iterable[Gate], examples: int, most: int) -> list[Shown]:
    """Worst first, and among those the likeliest cause."""
    found = [
        Shown(gate.target, gate.name, group, [_pair(scores, one, most) for one in group.examples[:examples]])
        for gate in gates
        for group in gate.finding.groups
        if group.examples
    ]
    return sorted(found, key=lambda one: (WORST_FIRST.index(one.group.verdict), one.group.rank))
