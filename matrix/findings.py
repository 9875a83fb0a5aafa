"""Verdicts, the findings that explain them, and the tables that reports are built from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    PASS = "PASS"
    REVIEW = "REVIEW"
    FAIL = "FAIL"
    INFO = "INFO"


WORST_FIRST = (Verdict.FAIL, Verdict.REVIEW, Verdict.PASS, Verdict.INFO)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """INFO counts as PASS."""
    return min([*verdicts, Verdict.PASS], key=WORST_FIRST.index)


class Example(NamedTuple):
    suite: str
    case: str
    before: str | None  # the baseline's reply
    after: str


class Group(NamedTuple):
    """Replies that show one fault or one kind of change, the clearest first."""

    verdict: Verdict
    title: str
    examples: list[Example]
    rank: int = 0  # the lower, the likelier it is the cause of the others
    needs_ability: bool = False  # a weaker model would show it too


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    detail: str
    advice: str = ""  # the next step, if it is not a PASS
    figures: object = None  # for reports that draw it, such as a `Change`
    judged: bool = False  # it held the answers against something
    is_missing: bool = False  # it stands for evidence that was planned and is not there
    not_compared: bool = False  # a comparison that was asked for could not be made
    spares_baseline: bool = False  # a baseline that fails so can still be compared with
    groups: Sequence[Group] = ()  # worst first


@dataclass(frozen=True)
class Gate:
    name: str
    target: str
    finding: Finding

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict


@dataclass(frozen=True)
class Judgement:
    gates: list[Gate]
    overall: dict[str, Verdict]  # candidates only
    reasons: dict[str, str]  # one sentence for each
    by_rule_v2: dict[str, Verdict] | None = None  # for comparison, where rule v3 judged and v2 can


class Strong(str):
    """A cell in bold."""

    def __str__(self) -> str:
        return "".join(self)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[object]
    rows: list[Sequence[object]]  # None is a cell without a value
    note: str = ""


NULL = "—"


def number(value: float | None, decimals: int = 3) -> str:
    return NULL if value is None else f"{value:.{decimals}f}"


def joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def listed(title: str, items: Iterable[str], separator: str = ", ") -> str:
    """Empty if there are no items."""
    text = separator.join(items)
    return text and f"{title}: {text}"
