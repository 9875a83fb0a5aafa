"""What every probe is made of: a request, and notes that say what a sound server does with it."""

import re
from collections import Counter
from dataclasses import replace
from random import Random
from typing import Any

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.wording import wording
from dgem_matrix.jsonio import Json, present

CODE = re.compile(r"[A-Z]{2}\d{5}", re.IGNORECASE)
ECHO_TOKENS = 32


def say(key: str, **values: object) -> str:
    return str(wording("serving")[key]).format(**values)


def user(content: str | list[Json]) -> Json:
    return {"role": "user", "content": content}


class Area:
    """Collects the probes of one area. Each gets a code that no other has, so a reply shows whose it is."""

    def __init__(self, name: str) -> None:
        self.draw = Random(f"serving/{name}")
        self.probes: list[Case] = []
        self._counts: Counter[str] = Counter()

    def code(self) -> str:
        return "".join(self.draw.sample("BDFGHKMPRTVXZ", 2) + self.draw.sample("123456789", 5))

    def add(
        self,
        kind: str,
        asked: str | list[Json],
        limit: int = ECHO_TOKENS,
        *,
        needs: str | None = None,
        notes: Json | None = None,
        **body: Any,
    ) -> Case:
        """`needs` names a feature that a sound server may lack."""
        self._counts[kind] += 1
        messages = [user(asked)] if isinstance(asked, str) else asked
        limits = {} if "max_completion_tokens" in body else {"max_tokens": limit}
        probe = Case(
            f"{kind}-{self._counts[kind]}".replace(" ", "-"),
            messages,
            (),
            subset=kind,
            body={"temperature": 0, **limits, **body},
            notes=present(needs=needs) | (notes or {}),
            is_probe=True,
        )
        self.probes.append(probe)
        return probe

    def stream(self, twin: Case) -> None:
        """The same request again, streamed."""
        needs = f"{twin.notes['needs']} in a stream" if "needs" in twin.notes else "streams"
        notes = twin.notes | {"twin": twin.id, "needs": needs}
        self.probes.append(replace(twin, id=f"{twin.id}-streamed", body=twin.body | {"stream": True}, notes=notes))

    def padding(self, tokens: int) -> str:
        """Common words, which every tokenizer takes one at a time: about 9 tokens a sentence."""
        words = wording("serving")
        parts = ("who", "did", "what", "when")
        return " ".join(
            say("padding", **{part: self.draw.choice(words[part]) for part in parts}) for _ in range(tokens // 9)
        )
