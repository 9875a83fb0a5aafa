"""A log of requests, read a line at a time, and the sample of it that is replayed."""

import codecs
import heapq
import os
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pydantic_core
from pydantic import ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.cases.golden.entry import INPUT_KEYS, golden_case, near_miss, request_in
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading
from dgem_matrix.cases.records import NOTES
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.definition.base import check_messages
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.text import counted

_UNNAMED = "case-0"
_HEAD = 200  # lines; a file with no request among them is no log
_LINES_NAMED = 5  # of those left out
_OF_GOLDEN_CASES = ("answer", "expected", "critical", "strict_json")


class _Sample:
    """The distinct requests with the lowest fingerprints: the same ones on every machine, and mostly as a log grows."""

    def __init__(self, size: int | Literal["all"] | None) -> None:
        self._size = limits.CASES_PER_SUITE if size == "all" else size or limits.REPLAYED
        self._highest_first: list[int] = []
        self._kept: dict[int, Case] = {}
        self._seen = array("Q")

    def offer(self, request: object, build: Callable[[], Case]) -> None:
        """The case is built only if it belongs in the sample so far."""
        key = int(fingerprint(request), 16)
        is_low = len(self._kept) < self._size or key < -self._highest_first[0]
        if is_low and key not in self._kept:
            self._add(key, build())
        self._seen.append(key)

    def _add(self, key: int, case: Case) -> None:
        self._kept[key] = case
        heapq.heappush(self._highest_first, -key)
        if len(self._kept) > self._size:
            del self._kept[-heapq.heappop(self._highest_first)]

    def cases(self) -> list[Case]:
        """A request with no id of its own is named after its content, which holds when lines move."""
        ids = Counter(case.id for case in self._kept.values())
        return [
            case if ids[case.id] == 1 and case.id != _UNNAMED else replace(case, id=f"request-{key:016x}"[:20])
            for key, case in self._kept.items()
        ]

    def _distinct(self) -> int:
        if len(self._kept) < self._size:
            return len(self._kept)
        import numpy as np  # slow to import

        keys = np.frombuffer(self._seen, np.uint64)
        keys.sort()  # in place: a set of them would take ten times the memory
        return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

    def __str__(self) -> str:
        kept, distinct = len(self._kept), self._distinct()
        if kept == distinct:
            return f"all {counted(kept, 'distinct request')}"
        return f"a seeded sample of {kept:,} of {distinct:,} distinct requests (--sample N, or --sample all)"


def sampled(cases: list[Case], path: Path, reading: Reading) -> list[Case]:
    sample = _Sample(reading.sample)
    for case in cases:
        sample.offer((case.state, case.body, case.variables), partial(replace, case))
    reading.say(path, f"asking {sample}")
    return sample.cases()


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """A line past the limit comes cut short."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, limits.LOG_LINE_BYTES), b""), 1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(limits.MIB)
            text = line.removeprefix(codecs.BOM_UTF8).strip()
            if text and not text.startswith((b"#", b"//")):
                yield number, text


def _parsed(line: bytes) -> Any:
    try:
        return pydantic_core.from_json(line, allow_inf_nan=False, cache_strings=False)
    except ValueError:
        raise ValueError("cut short, or not JSON") from None


def _is_golden(record: Any) -> bool:
    """Whether it has a check, or a slip for one of our keys. A log's other events may have any keys."""
    if not isinstance(record, dict) or not (request_in(record) or any(key in record for key in INPUT_KEYS)):
        return False
    return any(key in CHECKS or key in _OF_GOLDEN_CASES or near_miss(key) for key in record)


def _offer(record: Any, sample: _Sample, reading: Reading) -> None:
    """Raises ValueError unless it can be replayed, whether or not the sample wants it."""
    request = request_in(record)
    if request is None:
        raise ValueError("no chat request")
    messages = request["messages"]
    if not (isinstance(messages, list) and messages and all(isinstance(one, dict) for one in messages)):
        raise ValueError("`messages` is no list of messages")
    check_messages(messages)
    asked = {key: value for key, value in request.items() if key not in ("model", "id", *NOTES)}
    sample.offer(asked, partial(golden_case, record, 0, reading))


def read_log(path: Path, reading: Reading) -> list[Case] | None:
    """None if the file is no log: it has checks, or no requests on lines of their own."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    sample, requests, skipped = _Sample(reading.sample), 0, 0
    named: list[str] = []
    for count, (number, line) in enumerate(_lines(path)):
        is_one_list = count == 0 and line == b"["
        if is_one_list or (count == _HEAD and not requests):
            return None
        try:
            record = _parsed(line)
            if _is_golden(record):
                return None
            _offer(record, sample, reading)
            requests += 1
        except ValueError as error:
            skipped += 1
            if skipped <= _LINES_NAMED:
                cause = inputs.explain(error)[1] if isinstance(error, ValidationError) else error
                named.append(f"{number} ({cause})")
    if not requests:
        return None
    lines = ", ".join(named) + (", …" if skipped > _LINES_NAMED else "")
    if skipped > requests:
        raise InputError(f"{path}: {skipped:,} of {skipped + requests:,} lines cannot be replayed: line {lines}")
    left_out = f"; {counted(skipped, 'line')} left out: {lines}" if skipped else ""
    reading.say(path, f"{counted(requests, 'request')} with no checks; replaying {sample}{left_out}")
    return sample.cases()
