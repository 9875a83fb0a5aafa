"""Targets and a bucket that misbehave at random, and remember what they really answered."""

import itertools
import math
import random
import threading
import time
from collections import Counter

from dgem_matrix import limits
from tests.support.bucket import HANG_UP
from tests.support.chat import last_message
from tests.support.scripted import HEALTHY, chat_reply

KINDS = ("stall", "reset", "rate limit", "cut", "huge", "not JSON")
STALL = 1.5  # seconds; longer than the run's --timeout


def fault(kind, request):
    """A scripted answer. Whatever has a body echoes the address and the token."""
    echo = f"http://{request.headers['host']}{request.path} {request.headers['authorization']}".encode()
    time.sleep(STALL * (kind == "stall"))
    return {
        "stall": lambda: None,
        "reset": lambda: None,
        "rate limit": lambda: (429, echo, {"retry-after": "0.2"}),
        "cut": lambda: (200, b'{"answers": {"q": "' + echo, {"content-length": 5000, "connection": "close"}),
        "huge": lambda: (200, echo.ljust(limits.RESPONSE_BYTES + 1000)),
        "not JSON": lambda: (200, b"<html>" + echo),
    }[kind]()


class Targets:
    """A deterministic model at /old, /same and /worse. Each answer holds a serial number."""

    def __init__(self, seed, share, tally):
        self.answered, self.posts, self.upgrade_at = {}, 0, math.inf
        self._seed, self._share, self._tally = seed, share, tally
        self._lock, self._serials, self._attempts, self._faults = (
            threading.Lock(),
            itertools.count(1),
            Counter(),
            Counter(),
        )

    def __call__(self, request):
        version = "1" if self.posts < self.upgrade_at else "2"
        if request.method == "GET":
            return 200, HEALTHY | {"version": version}
        is_chat = "messages" in request.json
        number = int(last_message(request)) if is_chat else request.json["state"]["n"]
        key = target, number = request.path.split("/")[1], number
        with self._lock:
            self.posts += 1
            self._attempts[key] += 1
            draw = random.Random(f"{self._seed} {key} {self._attempts[key]}")
            # A third fault could use up a request's attempts, and then the verdict should change.
            kind = draw.choice(KINDS) if draw.random() < self._share and self._faults[key] < 2 else None
            if kind:
                self._faults[key] += 1
                self._tally[f"target: {kind}"] += 1
            else:
                self.answered[serial := next(self._serials)] = key
        if kind:
            return fault(kind, request)
        time.sleep(0.02)
        yes = random.Random(number).uniform(0.4, 1) if target != "worse" or number % 4 else 0.1
        if is_chat:
            return 200, chat_reply(f"{'yes' if yes > 0.5 else 'no'}, serial-{serial}.") | {"model": f"m{version}"}
        return 200, {"answers": {"q": {"type": "noul", "noul": yes}}, "diagnostics": {"timing": {"total_ms": serial}}}


def bucket_rule(seed, share, most, tally):
    """For `front.rule`."""
    draw, left = random.Random(seed), iter(range(most))

    def rule(request):
        if draw.random() >= share or next(left, None) is None:
            return None
        tally[f"bucket: {(kind := draw.choice(KINDS))}"] += 1
        return fault(kind, request) or HANG_UP

    return rule
