"""Staying just under what a server refuses, be that a rate or a number in flight."""

import math

_BURST = 3  # refusals in a row; fewer may be chance
_CUT, _DEEPEST_CUT, _BACK_OFF = 0.95, 0.75, 0.5
_CREEP, _QUIET, _FASTEST = 0.0006, 80, 0.03  # the rate grows so with each reply, and faster after so many unrefused
_FUTILE_CUTS = 10
_SLOWEST = 0.05  # requests a second


class Throttle:
    """Requests are known by their numbers. What was sent before a cut says nothing about it."""

    def __init__(self, backoff: float) -> None:
        # While nothing gets through, each request backs off by itself, and a dead server is given up in good time.
        self._least_if_blocked = 2 / max(backoff, 1e-3)
        self.cap = math.inf  # in flight
        self.rate = math.inf  # starts a second
        self._newest = self._before_cut = self._before_burst = -1
        self._is_paced = False  # it has refused a number in flight that it took before
        self._is_wary = False  # after a burst, single refusals count too
        self._streak, self._last_refused = 0, -2
        self._since: float | None = None  # the last cut
        self._accepted = 0  # starts since then
        self._quiet = 0  # replies since then
        self._hasty_cuts = 0  # in a row, each soon after the last
        self._blocked_from: float | None = None  # while nothing gets through: the rate before
        self._proven = 0  # the most in flight that it has taken since the last burst
        self._patience, self._replies = 2, 0  # before the cap is raised

    def started(self, number: int, now: float) -> None:
        self._newest, self._accepted = number, self._accepted + 1
        self._since = now if self._since is None else self._since

    def _accepted_rate(self, now: float) -> float:
        """Between two refusals a limiter takes just what it allows."""
        return max(self._accepted, 1) / max(now - (self._since or 0), 1 if self.rate == math.inf else 1e-3)

    def _cut(self, rate: float, now: float) -> None:
        self.rate, self._before_cut = max(rate, _SLOWEST), self._newest
        self._since, self._accepted, self._quiet = now, 0, 0

    def refused(self, number: int, now: float, in_flight: int, others: int) -> bool:
        """`in_flight` is as at the request's start, and `others` as now. True if it is one of a burst."""
        self._streak = self._streak + 1 if abs(number - self._last_refused) <= 1 else 1
        self._last_refused = number
        if number > self._before_cut:
            self._accepted -= 1
            if self._streak >= _BURST:
                self._after_burst(now, others)
            elif (
                self._is_wary and in_flight > max(self._proven, 1) and self._blocked_from is None and not self._is_paced
            ):
                self.cap, self._before_cut = in_flight - 1, self._newest
                self._patience, self._replies = 2 * self._patience + _QUIET // 2, 0
            elif self._is_wary and self._streak == 1 and self._blocked_from is None:
                self._after_one(now)
        return self._streak >= _BURST

    def _after_burst(self, now: float, others: int) -> None:
        """The number in flight may be the cause, so the pace drops only until a request gets through again."""
        if self._blocked_from is None:
            self._blocked_from, self._patience, self._quiet = self.rate, 2, 0
            self.rate = min(self.rate, self._accepted_rate(now))
        elif others >= self.cap - 1 > 0:  # its capacity has shrunk, and it is still working off what it had
            self.rate *= _CUT
        else:
            self._blocked_from = self.rate if self._blocked_from == math.inf else self._blocked_from
            self.rate *= _BACK_OFF
        self.rate = max(self.rate, min(self._least_if_blocked, self._blocked_from))
        self.cap, self._proven, self._hasty_cuts, self._is_wary = max(others, 1), 0, 0, True
        self._before_cut = self._before_burst = self._newest

    def _after_one(self, now: float) -> None:
        accepted, self._patience, self._is_paced = self._accepted_rate(now), 2, True
        self._hasty_cuts = 0 if self._quiet >= _QUIET or accepted < self.rate / 3 else self._hasty_cuts + 1
        self._cut(
            min(self.rate * _CUT, accepted if self.rate == math.inf else max(accepted, self.rate * _DEEPEST_CUT)), now
        )
        if self._hasty_cuts >= _FUTILE_CUTS:  # going slower does not help, so they are not of our making
            self.rate, self._is_wary = math.inf, False

    def answered(self, number: int, now: float, in_flight: int) -> None:
        if number <= self._before_burst:
            return
        if self._blocked_from is not None:
            self.rate, self._blocked_from = self._blocked_from * _CUT, None
        self._quiet, self._replies, self._proven = self._quiet + 1, self._replies + 1, max(self._proven, in_flight)
        self.rate *= 1 + min(_CREEP * (1 + (self._quiet / _QUIET) ** 4), _FASTEST)
        if self._proven >= self.cap and self._replies >= self._patience:
            self.cap, self._replies = self.cap + max(1, self.cap // 16), 0
