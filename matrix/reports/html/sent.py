"""The request behind a case, as each target was sent it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dgem_matrix.cases.model import Case
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, present
from dgem_matrix.registry import PROTOCOLS
from dgem_matrix.reports.html.listing import LONG_TEXT, clip, input_fields
from dgem_matrix.store.manifest import TargetEntry
from dgem_matrix.suites.answers import CaseSuite

if TYPE_CHECKING:  # polars and scipy would delay a run's first request
    from dgem_matrix.scoring.run import RunScores


def shown_requests(bodies: Mapping[str, Json], note: str) -> Json:
    """From each target's request body: each prompt and each set of parameters once, with those that were sent it."""
    prompts: dict[tuple[tuple[str, str], ...], list[str]] = {}
    parameters: dict[str, list[str]] = {}
    for target, body in bodies.items():
        prompts.setdefault(tuple(input_fields(body.get("messages", body))), []).append(target)
        if "messages" in body and (rest := {key: value for key, value in body.items() if key != "messages"}):
            parameters.setdefault(clip(rest, LONG_TEXT), []).append(target)
    return {"prompts": list(prompts.items()), "parameters": list(parameters.items()), "note": note}


def _as_asked(entry: TargetEntry) -> Target | None:
    """None if the run does not hold how it was asked, as for a pinned reference."""
    if entry.role == "reference" or (protocol := PROTOCOLS.get(entry.protocol)) is None:
        return None
    try:
        options = protocol.options.model_validate(entry.options | present(model=entry.model))
    except ValueError:
        return None
    without = frozenset(entry.asked_without)
    return Target(entry.name, "", protocol, options, entry.parameters, entry.system, entry.prompt, without)


class SentRequests:
    """Built again from the run's copy of its cases, by the code that sent them."""

    def __init__(self, scores: RunScores) -> None:
        self._scores = scores
        self._targets = {entry.name: _as_asked(entry) for entry in scores.header.targets}

    def _body(self, suite: CaseSuite, case: Case, qid: str | None, side: str) -> tuple[Json, int] | None:
        """That of the request which holds the question, and how many requests the case took."""
        if (target := self._targets.get(side)) is None:
            return None
        try:
            parts = suite.parts(target, replace(case, images=()))  # the run keeps only an image's name
            holding = [part for part in parts if any(question.id == qid for question in part.questions)] or parts
            return (suite.protocol(target).encode(holding[0], target).body, len(parts)) if parts else None
        except InputError:  # redaction may have spoilt a template
            return None

    def of(self, name: str, case: Case, qid: str | None, sides: list[str]) -> Json | None:
        """None if the request would not be the one that was sent."""
        suite = self._scores.matrix.suites[name]
        if not isinstance(suite, CaseSuite) or self._scores.header.clients.get(name) == "binary":
            return None
        if suite.permutes and suite.permutes[0] != "none":
            return None
        found = {side: body for side in sides if (body := self._body(suite, case, qid, side))}
        if not found:
            return None
        requests = max(count for _, count in found.values())
        notes = [f"One of the {requests} requests of this case."] if requests > 1 else []
        notes += ["Its images are left out."] if case.images else []
        return shown_requests({side: body for side, (body, _) in found.items()}, " ".join(notes))
