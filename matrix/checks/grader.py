"""The user's own grader. It runs when no request is being timed, on a thread of its own."""

import asyncio
import os
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from dgem_matrix import limits
from dgem_matrix.checks.base import Check, CheckResult, result_of
from dgem_matrix.errors import GraderError, InputError
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Response
from dgem_matrix.user_code import called, describe, hide_keys, load_function, source_digest

if TYPE_CHECKING:
    from dgem_matrix.cases.model import Case

GRADER = "grader"
GRADED_AT_ONCE = 8


class UserGrader(Check):
    """Stands for the function among a case's checks, so that their fingerprint follows its code."""

    def grade(self, case: Case, response: Response) -> Iterable[CheckResult]:
        return ()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since an SDK's async client is tied to the first that it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="grader", daemon=True).start()
    return loop


def _result(said: Any) -> CheckResult:
    passed, reason = said if isinstance(said, tuple) and len(said) == 2 else (said, "")
    if type(passed).__name__ not in ("bool", "bool_"):
        raise TypeError(f"it returned {type(passed).__name__}, and should return a bool, or a bool and a reason")
    return result_of(GRADER, "" if passed else str(reason or "it said no")[: limits.ERROR_CHARS])


class Grader:
    def __init__(self, name: str, redactor: Redactor, timeout: float) -> None:
        self._redactor, self._timeout, self._turns = redactor, timeout, asyncio.Semaphore(GRADED_AT_ONCE)
        try:
            self._function = load_function(name, "case", "response")
        except (Exception, SystemExit) as error:
            hide_keys(os.environ.items(), redactor)
            raise InputError(
                "the grader should be MODULE:FUNCTION, a function (case, response) that can be imported from the "
                f"working directory: {describe(error, redactor)}"
            ) from None
        hide_keys(os.environ.items(), redactor)
        self.check = UserGrader(GRADER, [name, source_digest(name)])

    async def _grade(self, case: Case, response: Response) -> CheckResult:
        async with self._turns:
            try:
                async with asyncio.timeout(self._timeout):
                    return _result(await called(self._function, case, replace(response, text=response.answer)))
            except (Exception, SystemExit) as error:
                raise GraderError(f"the grader failed: {describe(error, self._redactor)}") from None

    def start(self, case: Case, response: Response) -> Future[CheckResult]:
        """The future raises GraderError if there is no grade."""
        return asyncio.run_coroutine_threadsafe(self._grade(case, response), _loop())
