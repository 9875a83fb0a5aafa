"""A log of requests, read a line at a time, and the sample of it that is replayed."""

import codecs
import heapq
import os
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import pydantic_core
from pydantic import ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.cases.golden.entry import golden_case, near_miss, request_in
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading
from dgem_matrix.cases.records import NOTES
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import fingerprint
from dgem_matrix.text import counted

_UNNAMED = "case-0"
_HEAD = 200  # lines; a file with no request among them is no log


class _Sample:
    """The distinct requests with the lowest fingerprints: the same ones on every machine, and mostly as a log grows."""

    def __init__(self, size: int | Literal["all"] | None) -> None:
        self._size = limits.CASES_PER_SUITE if size == "all" else size or limits.REPLAYED
        self._highest_first: list[int] = []
        self._kept: dict[int, Case] = {}
        self._seen = array("Q")

    def wants(self, request: object) -> int | None:
        """Its key, if it belongs in the sample so far."""
        key = int(fingerprint(request), 16)
        self._seen.append(key)
        is_low = len(self._kept) < self._size or key < -self._highest_first[0]
        return key if is_low and key not in self._kept else None

    def add(self, key: int, case: Case) -> None:
        self._kept[key] = case
        heapq.heappush(self._highest_first, -key)
        if len(self._kept) > self._size:
            del self._kept[-heapq.heappop(self._highest_first)]

    def cases(self) -> list[Case]:
        ids = Counter(case.id for case in self._kept.values())
        return [
            case if ids[case.id] == 1 and case.id != _UNNAMED else replace(case, id=f"request-{key:016x}"[:20])
            for key, case in self._kept.items()
        ]

    def __str__(self) -> str:
        if len(self._kept) < self._size or len(self._seen) == self._size:
            return f"all {counted(len(self._kept), 'distinct request')}"
        import numpy as np

        distinct = len(np.unique(np.frombuffer(self._seen, np.uint64)))
        return f"a seeded sample of {len(self._kept):,} of {distinct:,} distinct requests (--sample N, or --sample all)"


def sampled(cases: list[Case], path: Path, reading: Reading) -> list[Case]:
    sample = _Sample(reading.sample)
    for case in cases:
        if (key := sample.wants((case.state, case.body, case.variables))) is not None:
            sample.add(key, case)
    reading.say(path, f"asking {sample}")
    return sample.cases()


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """A line past the limit comes cut short."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, limits.LOG_LINE_BYTES), b""), 1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(limits.MIB)
            if not line.isspace():
                yield number, line.removeprefix(codecs.BOM_UTF8)


def read_log(path: Path, reading: Reading) -> list[Case] | None:
    """None if the file is no log: it has checks, or no requests on lines of their own."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    sample, requests, skipped, first_skipped = _Sample(reading.sample), 0, 0, []
    of_cases = {*CHECKS, "answer", "expected", "critical", "strict_json"}
    for count, (number, line) in enumerate(_lines(path)):
        if count == _HEAD and not requests:
            return None
        try:
            record = pydantic_core.from_json(line, allow_inf_nan=False, cache_strings=False)
        except ValueError:
            record, cause = None, "cut short, or not JSON"
        else:
            cause = "no chat request"
        if isinstance(record, dict) and (record.keys() & of_cases or any(map(near_miss, record))):
            return None
        if request := request_in(record):
            try:
                asked = {key: value for key, value in request.items() if key not in ("model", "id", *NOTES)}
                if (key := sample.wants(asked)) is not None:
                    sample.add(key, golden_case(record, 0, reading))
                requests += 1
                continue
            except ValidationError as error:
                cause = inputs.explain(error)[1]
            except ValueError as error:
                cause = str(error)
        skipped += 1
        first_skipped += [f"{number} ({cause})"] if skipped <= 5 else []
    if not requests:
        return None
    lines = ", ".join(first_skipped) + (", …" if skipped > 5 else "")
    if skipped > requests:
        raise InputError(f"{path}: {skipped:,} of {skipped + requests:,} lines cannot be replayed: line {lines}")
    left_out = f"; {counted(skipped, 'line')} left out: {lines}" if skipped else ""
    reading.say(path, f"{counted(requests, 'request')} with no checks; replaying {sample}{left_out}")
    return sample.cases()
