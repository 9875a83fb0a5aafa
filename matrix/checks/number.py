"""The check on the last number of an answer."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from dgem_matrix.checks.base import Check, CheckResult, result_of
from dgem_matrix.jsonio import Json, present
from dgem_matrix.response import Response

_GROUPED = r"\d{1,3}(?:(?:,|\{,\}|[\u00a0\u202f'])\d{3}){1,130}(?!\d)"  # 1,000; LaTeX writes 1{,}000
_DIGITS = r"\d{1,400}"  # bounded, since Python refuses to read a very long integer
_DECIMAL = rf"(?:{_GROUPED}|{_DIGITS})(?:\.{_DIGITS})?|(?<![\w.])\.{_DIGITS}"
_SIGN = r"(?<![^\W_])(?<![)\]}])[-−–][$€£]?"  # in "10-42" the dash is no sign
_PLAIN = rf"(?P<decimal>{_DECIMAL})(?P<exponent>[eE][-+]?\d{{1,3}}\b)?(?:/(?P<divisor>{_DIGITS}))?"
_LATEX = rf"\\[dt]?frac\{{(?P<top>-?{_DIGITS})\}}\{{(?P<bottom>{_DIGITS})\}}"
_NUMBER = re.compile(rf"(?P<sign>{_SIGN})?(?:{_PLAIN}|{_LATEX})")
_TAIL = 10_000  # characters in which the last number is looked for


def _value(match: re.Match[str]) -> Fraction | None:
    parts = match.groupdict("")
    size = Fraction(parts["top"] or re.sub(r"[^\d.]", "", parts["decimal"]) + parts["exponent"])
    divisor = int(parts["divisor"] or parts["bottom"] or 1)
    if not divisor:
        return None
    return (-size if parts["sign"] else size) / divisor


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

    def _fault(self, answer: str) -> str:
        matches = list(_NUMBER.finditer(answer[-_TAIL:]))
        found = _value(matches[-1]) if matches else None
        if found is None:
            return "no number"
        distance = abs(found - (as_number(self.value) or 0))
        return "" if distance <= Fraction(str(self.tolerance)) else f"the last number is {matches[-1][0]}"

    def grade(self, case: Any, response: Response) -> Iterator[CheckResult]:
        margin = f" ± {self.tolerance:g}" if self.tolerance else ""
        yield result_of(f"number {self.value}{margin}", self._fault(response.answer))

    def spelled(self) -> Json:
        return {self.key: self.value} | present(tolerance=self.tolerance or None)
