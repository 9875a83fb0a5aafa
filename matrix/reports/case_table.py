"""A case in a few words, and a table of them. Apart from `worst`, whose imports would delay a run's first request."""

from collections.abc import Sequence
from dataclasses import dataclass

from dgem_matrix.reports.markdown import table
from dgem_matrix.store.reference import PINNED
from dgem_matrix.text import shortened


@dataclass(frozen=True)
class WorstCase:
    """A case of a frozen suite has none of the texts."""

    target: str
    suite: str
    case: str
    change: str
    input: str | None = None
    expected: str | None = None
    before: str | None = None  # the answer of the baseline or the reference
    after: str | None = None


def worst_table(cases: Sequence[WorstCase], baseline: str | None) -> str:
    """Markdown, without the columns that no case fills."""
    columns: dict[str, Sequence[str | None]] = {
        "Case": [f"{shortened(one.case)} ({one.suite}, {one.target})" for one in cases],
        "Change": [one.change for one in cases],
        "Input": [one.input for one in cases],
        "Right answer": [one.expected for one in cases],
        f"Before ({baseline or PINNED})": [one.before for one in cases],
        "Now": [one.after for one in cases],
    }
    filled = {title: cells for title, cells in columns.items() if any(cell is not None for cell in cells)}
    return table(list(filled), zip(*filled.values(), strict=True))
