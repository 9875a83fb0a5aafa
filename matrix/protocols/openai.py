"""Any OpenAI-compatible chat server."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply, error_text
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, dig, present
from dgem_matrix.protocols import lettered
from dgem_matrix.protocols.base import Protocol, Request
from dgem_matrix.redact import Redactor
from dgem_matrix.response import NO_CONTENT, Failure, Response, classify

PATH = "/chat/completions"
_CUT_OFF = {"length": "its length limit", "content_filter": "a content filter"}
_REFUSALS = (400, 403, 422)
_GATEWAY_ERRORS = (None, 502, 503, 504)
_HANDSHAKE = Case("handshake", "1 + 1 = 2", (Question("right", "noul"),))


def _text(body: Any) -> str | None:
    content = dig(body, "choices", 0, "message", "content")
    if isinstance(content, list):
        content = "".join(text for part in content if isinstance(text := dig(part, "text"), str))
    if not isinstance(content, str) or not content.strip():
        return None
    return content.encode(errors="replace").decode()  # JSON can carry a lone surrogate


def _failure(body: Any, text: str | None, redactor: Redactor) -> Failure | None:
    finish = dig(body, "choices", 0, "finish_reason")
    if dig(body, "error") or finish == "error":  # some gateways send their 200 before the model fails
        message = redactor.text(error_text(body, "an error under HTTP 200"))[: limits.ERROR_CHARS]
        return Failure(classify(200, message), message)
    if isinstance(finish, str) and finish in _CUT_OFF:
        return Failure("truncated", f"the answer was cut off by {_CUT_OFF[finish]}")
    return Failure("bad_answer", NO_CONTENT) if text is None else None


def _as_decision(question: Question, response: Response, body: Any, redactor: Redactor) -> Response:
    """The letter is all that is needed, even of a reply that was cut off."""
    failure = response.failure or Failure("bad_answer", "the answer names no option")
    if failure.kind not in ("bad_answer", "truncated") or response.text is None:
        return replace(response, text=None)
    if answer := lettered.read_answer(question, response.answer, dig(body, "choices", 0, "logprobs", "content")):
        return replace(response, answers={question.id: answer}, text=None, failure=None)
    quoted = f"{failure.message}: {redactor.text(response.text)}"[: limits.ERROR_CHARS]
    return replace(response, text=None, failure=replace(failure, message=quoted))


class OpenAI(Protocol):
    offers = frozenset({"chat", "decisions", "rounds", "health", "timing"})
    max_options = widest = lettered.LETTERS
    questions_per_request = 1
    optional: Mapping[str, Json] = {
        "logprobs": {"logprobs": True, "top_logprobs": 20},
        "temperature": {"temperature": 0},
    }

    def base_path(self, path: str) -> str:
        return path.removesuffix(PATH) or "/v1"

    def encode(self, case: Case, target: Target) -> Request:
        body = present(model=target.options.model, max_tokens=target.options.max_tokens)
        if case.is_chat:
            messages = wrap(case.state, target.prompt, target.system)
        else:
            messages = lettered.messages(case, target)
            for name in self.optional:
                body |= {} if name in target.without else self.optional[name]
            body.setdefault("max_tokens", lettered.MAX_TOKENS)
        return Request(PATH, body | target.parameters | {"messages": messages})

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        text, served = _text(body), dig(body, "model")
        served = redactor.text(served)[: limits.ERROR_CHARS] if isinstance(served, str) else None
        response = Response(text=text, failure=_failure(body, text, redactor), served_model=served)
        return response if case.is_chat else _as_decision(case.questions[0], response, body, redactor)

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply | None:
        """Not every server or key may list models, so any reply of the server's own will do."""
        reply = await endpoint.attempt("/models", timeout=timeout)
        if reply.status in _GATEWAY_ERRORS or (reply.status == 429 and endpoint.target.kind == "vertex"):
            return reply
        listed = dig(reply.body, "data")
        models = [dig(one, "id") for one in listed] if isinstance(listed, list) else []
        return Reply(200, reply.wall_ms, {"status": "ok", "models": models})

    def timed(self, case: Case, target: Target) -> Request | None:
        """For one token, so that a model's wordiness is not timed."""
        if case.samples != 1 or len(case.questions) > 1:
            return None
        return Request(
            PATH, self.encode(case, replace(target, without=frozenset(self.optional))).body | {"max_tokens": 1}
        )

    def answers_in_time(self, case: Case, body: Any) -> bool:
        return dig(body, "choices", 0, "message") is not None

    async def _handshake(self, endpoint: Endpoint) -> None:
        """Finds the fewest parameters without which our own request is taken. A case's error may quote the case."""
        for count in range(len(self.optional) + 1):
            for names in combinations(self.optional, count):
                target = replace(endpoint.target, without=frozenset(names))
                reply = await endpoint.request(*self.encode(_HANDSHAKE, target))
                if reply.error is None:
                    endpoint.learn(target)
                if reply.status not in _REFUSALS:
                    endpoint.parameters_settled = reply.error is None
                    return
        endpoint.parameters_settled = True

    async def send(self, endpoint: Endpoint, case: Case) -> Reply:
        """The handshake is made only if a decision is refused before any was taken."""
        without, reply = endpoint.target.without, await super().send(endpoint, case)
        if case.is_chat or reply.status not in _REFUSALS:
            endpoint.parameters_settled |= not case.is_chat and reply.error is None
            return reply
        async with endpoint.handshake:
            if not endpoint.parameters_settled:
                await self._handshake(endpoint)
        return reply if endpoint.target.without == without else await super().send(endpoint, case)
