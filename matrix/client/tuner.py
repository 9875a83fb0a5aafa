"""How many requests in flight fill a server: more while throughput grows, and fewer when replies only queue."""

import math
from dataclasses import dataclass, field
from statistics import fmean, pstdev

from dgem_matrix import limits

START = 8  # and the least, unless requests time out
_RAMP, _NUDGE = 4.0, 1.5  # by how much a higher limit is tried: at first, and once settled
_SPARE = 1.25  # over what just fills the server, so that no slot waits for our next request
_QUEUEING = 1.6  # times the latency of a server with room
_STEADY_REPLIES = 96
_ALIKE, _VARIED = 0.1, 0.5  # the variation of reply times
_DOUBT = 1.8  # standard errors


@dataclass
class _Window:
    """The requests that start under one limit."""

    limit: int
    wanted: int  # replies
    seconds: list[float] = field(default_factory=list)  # of each reply
    load: int = 0  # the most in flight
    unanswered: dict[int, float] = field(default_factory=dict)  # when each of the others started
    latency: float = 0.0

    @property
    def replies(self) -> int:
        return len(self.seconds)

    def close(self, now: float) -> None:
        """The requests still in flight count too, or long replies would be missed.

        All the time spent, over the replies, suits times that vary a lot. It overstates those that are alike, whose
        requests are all nearly done, and there Kaplan and Meier's mean is exact.
        """
        times = sorted([(one, True) for one in self.seconds] + [(now - at, False) for at in self.unanswered.values()])
        if_varied = sum(time for time, _ in times) / self.replies
        mean, waiting, last = 0.0, 1.0, 0.0
        for position, (time, has_ended) in enumerate(times):
            mean, last = mean + waiting * (time - last), time
            waiting *= 1 - has_ended / (len(times) - position)
        if_alike, varied = mean + waiting * if_varied, min(self.variation / _VARIED, 1)
        self.latency = max(varied * if_varied + (1 - varied) * if_alike, 1e-6)

    @property
    def variation(self) -> float:
        """Of its latency, as a share."""
        return pstdev(self.seconds) / max(fmean(self.seconds), 1e-6)

    @property
    def throughput(self) -> float:
        return self.load / self.latency  # Little's law


class Tuner:
    """Only whole replies count, so quick errors do not read as speed."""

    def __init__(self, timeout: float) -> None:
        self.latency = 0.0  # of late
        self._timeout = timeout
        self._window = _Window(START, START)
        self._base: _Window | None = None  # at the settled limit, while another is tried
        self._unloaded = math.inf  # the latency when nothing queues
        self._step = _RAMP
        self._slowest, self._least = 0.0, START

    @property
    def limit(self) -> int:
        return self._window.limit

    def started(self, number: int, now: float, in_flight: int) -> None:
        self._window.unanswered[number] = now
        self._window.load = max(self._window.load, in_flight)

    def ended(self, number: int, now: float, seconds: float, is_whole: bool) -> None:
        window = self._window
        if is_whole:
            self._slowest = max(self._slowest * 0.99, seconds)
            self.latency += (seconds - self.latency) / 8 if self.latency else seconds
        if window.unanswered.pop(number, None) is not None and is_whole:
            window.seconds.append(seconds)
            if window.replies >= window.wanted:
                window.close(now)
                self._decide(window)

    def timed_out(self, number: int) -> None:
        """It may have spent its time in the server's queue."""
        if number in self._window.unanswered:
            self._least = min(self._least, max(self.limit // 2, 2))
            self._settle(self.limit / 2)

    def _settle(self, limit: float) -> None:
        limit = min(max(round(limit), self._least), limits.WORKERS)
        self._window, self._base, self._step = _Window(limit, max(2 * limit, _STEADY_REPLIES)), None, _NUDGE

    def _try(self, base: _Window, limit: float) -> None:
        limit = min(max(round(limit), self._least), limits.WORKERS)
        could_time_out = self._slowest * limit / base.limit > self._timeout / 2
        if limit == base.limit or (limit > base.limit and could_time_out):
            self._settle(base.limit)
        else:
            # Where replies are alike, the added requests alone can decide, which saves a round.
            in_ramp = limit - base.limit if base.variation < _ALIKE and limit > base.limit else limit
            wanted = in_ramp if self._step == _RAMP else max(2 * limit, _STEADY_REPLIES)
            self._window, self._base = _Window(limit, wanted), base

    def _decide(self, window: _Window) -> None:
        if window.load < 0.75 * window.limit:  # there was too little to ask, or it was held back
            self._window = _Window(window.limit, window.wanted)
        elif self._base is None:
            self._explore(window)
        elif window.limit > self._base.limit:
            self._after_more(self._base, window)
        else:
            self._after_fewer(self._base, window)

    def _explore(self, window: _Window) -> None:
        self._unloaded = window.latency if window.limit <= START else min(self._unloaded, window.latency)
        if window.latency > _QUEUEING * self._unloaded:
            self._try(window, _SPARE * window.throughput * self._unloaded)
        else:
            self._try(window, self._step * window.limit)

    def _after_more(self, base: _Window, window: _Window) -> None:
        gain, variation = window.throughput / base.throughput, min(0.3 + 1.5 * max(base.variation, window.variation), 1)
        doubt = _DOUBT * variation * math.sqrt(1 / base.replies + 1 / window.replies)
        if math.log(gain) < max(doubt, 0.1):
            self._settle(base.limit)
        elif window.latency < _QUEUEING * base.latency and gain > _SPARE:
            self._unloaded, self._step = window.latency, max(self._step, 2)
            self._try(window, self._step * window.limit)
        else:
            self._settle(min(_SPARE * gain * base.limit, window.limit))

    def _after_fewer(self, base: _Window, window: _Window) -> None:
        if window.throughput > base.throughput / _SPARE:
            self._settle(window.limit)
        else:  # nothing queued: the requests have become longer
            self._unloaded = base.latency
            self._settle(base.limit)
