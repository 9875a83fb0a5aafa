"""What a simulated server is like, and which faults it has. Each field is also a flag of `stand-in`."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from dgem_matrix import inputs
from dgem_matrix.errors import InputError


def _setting[T](default: T, meaning: str, **rule: Any) -> T:
    """`rule` holds `choices`, or `low` and `high`; and `kind` where the default does not show the type."""
    return field(default=default, metadata={"help": meaning, "kind": type(default), **rule})


def _share(meaning: str) -> float:
    return _setting(0.0, meaning, low=0, high=1)


# Of a chat server. The first 25 follow faults that public issue trackers report; the others are their variants.
FAULTS = (
    *("call-as-text", "lost-call", "shared-index", "ignored-tool-choice", "wrong-finish"),
    *("end-token", "endless-turn", "loops", "ignored-stop", "ignored-limit"),
    *("split-characters", "broken-detokenizer", "dropped-chunks", "ignored-format"),
    *("leaked-reasoning", "renamed-reasoning", "ignored-switch", "dropped-system", "changed-template"),
    *("truncation", "weak-at-length", "bad-cache", "cross-talk", "ignored-temperature", "unused-image"),
    *("late-loops", "doubled-chunks", "stray-characters", "dropped-reasoning", "dropped-turns", "wrong-under-load"),
    *("always-greedy", "quantised", "no-tools", "no-logprobs"),
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    protocol: str = _setting("dgem", "the kind of server to play", choices=("dgem", "openai"))
    seed: int = _setting(0, "picks the noise; every seed is the same model")
    generation: str = _setting("later", "the generation of dgem to play", choices=("0.3", "later"))
    version: str = _setting("simulated", "the version that /health reports")
    speed: float = _setting(1.0, "multiplies the latency: 0 is none, above 1 is a slow server", low=0, high=1e6)
    max_inflight: int = _setting(8, "requests worked on at once; the others queue", low=1)
    queue_wait: float = _setting(30.0, "seconds in the queue before a 503", low=0)
    context_tokens: int = _setting(8192, "context length, at 4 characters a token", low=1)
    api_key: str | None = _setting(None, "require this bearer token", kind=str)
    server_key: str | None = _setting(None, "require one of these comma-separated keys in X-DGem-Key", kind=str)

    accuracy_drop: float = _setting(0.0, "points lost by making every case worse; negative gains", low=-100, high=100)
    broken: float = _setting(0.0, "points lost by breaking some right cases outright", low=0, high=100)
    reshuffle: float = _share("share of items redrawn: other answers, the same accuracy")
    temperature: float = _setting(1.0, "below 1 is overconfident, above 1 underconfident", low=0.001, high=1000)
    noise: float = _setting(1.0, "multiplies the noise between repeats; 0 is deterministic", low=0, high=1000)
    refuse: float = _share("share of cases, hardest first, refused as too long")
    garble: bool = _setting(False, "misunderstand states in a non-Latin script")
    order_bias: float = _setting(0.0, "extra pull of a choice's first option; 1 is strong", low=-100, high=100)
    coupling: float = _share("share of cases in which yes/no questions read together copy the first")
    only: str | None = _setting(None, "limit the faults in answers to this suite or subset", kind=str)

    rate_limit: float = _share("share of requests given 429")
    retry_after: float | None = _setting(None, "seconds in the Retry-After header of a 429", kind=float, low=0)
    errors: float = _share("share of requests given 500, 502 or 503")
    cold_start: float = _setting(0.0, "seconds that the model takes to load", low=0)

    fault: str = _setting("", f"of an openai server, joined by commas: {', '.join(FAULTS)}")
    fault_share: float = _setting(1.0, "share of requests that have those faults", low=0, high=1)
    reasons: bool = _setting(False, "the openai model reasons before it answers")
    first_token_ms: float = _setting(20.0, "of an openai reply", low=0)
    token_ms: float = _setting(2.0, "for each further token", low=0)

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(filter(None, self.fault.replace(" ", "").split(",")))

    def __post_init__(self) -> None:
        if unknown := sorted(self.faults - set(FAULTS)):
            raise InputError(f"--fault: there is no fault {unknown[0]!r}{inputs.suggest(unknown[0], FAULTS)}")
        if self.faults and self.protocol != "openai":
            raise InputError("--fault needs --protocol openai")
        for setting in fields(self):
            value, rule = getattr(self, setting.name), setting.metadata
            if "choices" in rule and value not in rule["choices"]:
                raise InputError(f"{flag(setting.name)} must be {' or '.join(rule['choices'])}, not {value!r}")
            if "low" in rule and value is not None:
                low, high = rule["low"], rule.get("high", math.inf)
                if not low <= value <= high or value == math.inf:
                    span = f"from {low:g} to {high:g}" if "high" in rule else f"of at least {low:g}"
                    raise InputError(f"{flag(setting.name)} must be a number {span}, not {value}")
        if self.server_key and self.generation == "0.3":
            raise InputError("--server-key needs --generation later: a 0.3 server has no X-DGem-Key")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
