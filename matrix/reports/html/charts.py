"""What the templates need to draw a chart."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Span = tuple[float, float]
_MOST_STEPS = 6


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]  # the first and the last are its ends
    logarithmic: bool = False

    def at(self, value: float) -> float:
        """In per cent of the axis."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        share = math.log(value / low, high / low) if self.logarithmic else (value - low) / (high - low)
        return round(100 * share, 1)


def linear_axis(values: Iterable[float], least_span: float = 2) -> Axis:
    """Round ticks that enclose the values. Too close a view would make noise look large, hence `least_span`."""
    known = list(values)
    low, high = min(known), max(known)
    if high - low < least_span:
        low = max(high - least_span, min(low, 0))
        high = low + least_span
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (unit * factor) <= _MOST_STEPS)
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return Axis([round(n * step, 9) for n in range(first, last + 1)])


def log_axis(values: Iterable[float]) -> Axis:
    """For milliseconds, from one to about a day."""
    known = [min(max(value, 1), 1e8) for value in values]
    ticks = [factor * 10**power for power in range(math.floor(math.log10(max(known))) + 2) for factor in (1, 3)]
    return Axis(ticks[bisect_right(ticks, min(known)) - 1 : bisect_right(ticks, max(known)) + 1], logarithmic=True)


@dataclass(frozen=True)
class Mark:
    series: int  # picks the colour and the shape
    value: float
    span: Span | None = None
    samples: Sequence[float] = ()


@dataclass(frozen=True)
class PlotRow:
    label: str
    marks: list[Mark]
    text: str  # the figures, for those who cannot see the marks
    verdict: str | None = None
    band: Span | None = None
    cases: dict[str, str] | None = None  # the filters that show this row's cases
    strong: bool = False

    @property
    def values(self) -> list[float]:
        marked = (value for mark in self.marks for value in (mark.value, *(mark.span or ()), *mark.samples))
        return [*marked, *(self.band or ())]


@dataclass(frozen=True)
class DotPlot:
    caption: str
    unit: str
    rows: list[PlotRow]
    axis: Axis


def dot_plot(caption: str, unit: str, rows: list[PlotRow], *also: float, logarithmic: bool = False) -> list[DotPlot]:
    """Empty if there is nothing to mark. `also` are further values for the axis to reach."""
    values = [value for row in rows for value in row.values]
    axis = log_axis if logarithmic else linear_axis
    return [DotPlot(caption, unit, rows, axis([*values, *also]))] if values else []
