"""The check on the last number of an answer."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from dgem_matrix.checks.base import Check, CheckResult, result_of
from dgem_matrix.jsonio import Json, present
from dgem_matrix.response import Response

_DIGITS = r"(?:\d{1,3}(?:(?:,|\{,\}|[\u00a0\u202f'])\d{3})+(?!\d)|\d{1,400})(?:\.\d{1,400})?|(?<![\w.])\.\d{1,400}"
_SIGN = r"(?:(?<![^\W_])(?<![)\]}])[-−][$€£]?)?"  # in "10-42" the dash is no sign
_NUMBER = re.compile(
    rf"({_SIGN})(?:({_DIGITS})([eE][-+]?\d{{1,3}}\b)?(?:/(\d{{1,400}}))?|\\[dt]?frac\{{(\d+)\}}\{{(\d+)\}})"
)
_TAIL = 10_000  # characters in which the last number is looked for


def _value(match: re.Match[str]) -> Fraction | None:
    sign, digits, exponent, divisor, top, bottom = match.groups("")
    size = Fraction(re.sub(r"[^\d.]", "", digits or top) + exponent)
    below = int(divisor or bottom or 1)
    return (-size if sign else size) / below if below else None


def as_number(text: str) -> Fraction | None:
    """None unless the whole text is one."""
    match = _NUMBER.fullmatch(text.strip().lstrip("$€£+"))
    return match and _value(match)


def _a_number(text: str) -> str:
    if as_number(text) is None:
        raise ValueError(f"{text!r} is not a number")
    return text.strip()


class LastNumber(Check):
    shape = Annotated[str, BeforeValidator(str, str | float), AfterValidator(_a_number)]

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        matches = list(_NUMBER.finditer(response.answer[-_TAIL:]))
        found, wanted = _value(matches[-1]) if matches else None, as_number(self.value) or 0
        if found is None:
            fault = "no number"
        else:
            fault = (
                "" if abs(found - wanted) <= Fraction(str(self.tolerance)) else f"the last number is {matches[-1][0]}"
            )
        yield result_of(f"number {self.value}" + (f" ± {self.tolerance:g}" if self.tolerance else ""), fault)

    def spelled(self) -> Json:
        return {self.key: self.value} | present(tolerance=self.tolerance or None)
