"""Any OpenAI-compatible chat server."""

import secrets
from collections.abc import Set
from dataclasses import replace
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.target import Target
from dgem_matrix.errors import TargetStopped
from dgem_matrix.jsonio import Json, dig, finite, listed_in, present
from dgem_matrix.protocols import caches, lettered
from dgem_matrix.protocols.base import Protocol, Request
from dgem_matrix.protocols.chunks import assembled
from dgem_matrix.protocols.completion import cut_prompt, response_of, reviewed, tokens_of
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response

PATH = "/chat/completions"
_REFUSALS = (400, 403, 422)
_GATEWAY_ERRORS = (None, 502, 503, 504)
_HANDSHAKE = Case("handshake", "1 + 1 = 2", (Question("right", "noul"),))
_CONTEXT_KEYS = (("max_model_len",), ("meta", "n_ctx"), ("context_length",))  # vLLM and SGLang, llama.cpp, OpenRouter

# What a target may be asked without. Reports show these words.
TEMPERATURE, LOGPROBS, MANY_LOGPROBS = "temperature", "logprobs", "more than 5 top_logprobs"
MAX_TOKENS, SHORT_LIMIT, ONE_TOKEN = "max_tokens", "a short limit", "a limit of one token"
CACHE = "the proxy's cache"
_ROOM_TO_REASON = 2048  # tokens
TINY_LIMIT = 16  # a probe with no more is about the limit itself
# For each parameter that a server may refuse, what to do without, in the order in which it is tried.
_FALLBACKS: dict[str, tuple[set[str], ...]] = {
    "limit": (set(), {MAX_TOKENS}, {MAX_TOKENS, SHORT_LIMIT}),  # OpenAI refuses a limit that reasoning exceeds
    "temperature": (set(), {TEMPERATURE}),
    "logprobs": (set(), {MANY_LOGPROBS}, {LOGPROBS}),
}
_PLAINEST = frozenset().union(*(fallbacks[-1] for fallbacks in _FALLBACKS.values()))


def _lacking(target: Target, without: Set[str]) -> Target:
    return replace(target, without=target.without | without)


def _fitted(body: Json, without: frozenset[str]) -> Json:
    """A request of our own, as this server takes it."""
    body = dict(body)
    if TEMPERATURE in without:
        body.pop("temperature", None)
    if LOGPROBS in without:
        body.pop("logprobs", None)
        body.pop("top_logprobs", None)
    if MANY_LOGPROBS in without and "top_logprobs" in body:
        body["top_logprobs"] = 5
    if MAX_TOKENS in without and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def _probe_parameters(case: Case, target: Target) -> Json:
    body = present(max_tokens=target.options.max_tokens) | target.parameters | {"stream": False} | case.body
    body = _fitted(body, target.without)
    for limit in body.keys() & {"max_tokens", "max_completion_tokens"}:
        if SHORT_LIMIT in target.without and body[limit] > TINY_LIMIT:
            body[limit] += _ROOM_TO_REASON
    return body


def _messages(case: Case, target: Target) -> list[Json]:
    if case.is_probe:
        return case.messages
    if case.is_chat:
        return wrap(case.state, target.prompt, target.system, case.variables)
    return lettered.messages(case, target)


def _as_decision(question: Question, response: Response, body: Any, redactor: Redactor) -> Response:
    """The letter is enough, even of a reply that was cut off. What is kept is journalled, so it is redacted."""
    said = response.text and redactor.text(response.text)[-limits.ERROR_CHARS :]
    kept = replace(response, text=said, reasoning=None, reasoning_key=None, tool_calls=[])
    failure = response.failure or Failure("bad_answer", "the answer names no option")
    if failure.kind not in ("bad_answer", "truncated") or response.text is None:
        return replace(kept, failure=failure)
    if answer := lettered.read_answer(question, response, tokens_of(body)):
        return replace(kept, answers={question.id: answer}, failure=None)
    quoted = f"{failure.message}: {redactor.text(response.text)}"[: limits.ERROR_CHARS]
    return replace(kept, failure=replace(failure, message=quoted))


class OpenAI(Protocol):
    offers = frozenset({"chat", "decisions", "rounds", "health", "timing", "serving"})
    max_options = widest = lettered.LETTERS
    questions_per_request = 1
    has_handshake = batches = True
    for_decisions: Json = {"logprobs": True, "top_logprobs": 20, "temperature": 0}

    def base_path(self, path: str) -> str:
        return path.removesuffix(PATH) or "/v1"

    def _decision_parameters(self, target: Target) -> Json:
        """The user's own are never dropped, but their limit goes under the name that the server takes."""
        limit = target.options.max_tokens or (None if SHORT_LIMIT in target.without else lettered.MAX_TOKENS)
        ours = _fitted(self.for_decisions | present(max_tokens=limit), target.without)
        return ours | _fitted(target.parameters, target.without & {MAX_TOKENS})

    def encode(self, case: Case, target: Target) -> Request:
        if case.is_probe:
            parameters = _probe_parameters(case, target)
        elif case.is_chat:
            parameters = present(max_tokens=target.options.max_tokens) | case.body | target.parameters
        else:
            parameters = self._decision_parameters(target)
        if CACHE in target.without:
            parameters |= caches.BYPASS
        return Request(PATH, present(model=target.options.model) | parameters | {"messages": _messages(case, target)})

    def review(self, reply: Reply, redactor: Redactor) -> Reply:
        return reviewed(reply if reply.events is None else assembled(reply), redactor)

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        response = response_of(body, redactor)
        if not case.is_chat:
            return _as_decision(case.questions[0], response, body, redactor)
        response.tokens = tokens_of(body) if case.is_probe else []
        return response

    def read(self, endpoint: Endpoint, case: Case, body: Any) -> Response:
        response = super().read(endpoint, case, body)
        if failure := cut_prompt(_messages(replace(case, images=()), endpoint.target), body):
            return replace(response, answers={}, failure=failure)
        return response

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply | None:
        """Not every server or key may list models, so any reply of the server's own will do."""
        reply = await endpoint.attempt("/models", timeout=timeout)
        if reply.status in _GATEWAY_ERRORS or (reply.status == 429 and endpoint.target.kind == "vertex"):
            return reply
        listed = listed_in(dig(reply.body, "data"))
        ours = [one for one in listed if len(listed) == 1 or dig(one, "id") == endpoint.target.options.model]
        sizes = (finite(dig(one, *keys)) for one in ours for keys in _CONTEXT_KEYS)
        facts = {"models": [dig(one, "id") for one in listed], "context": next(filter(None, sizes), None)}
        return Reply(200, reply.wall_ms, {"status": "ok", **facts})

    def timed(self, case: Case, target: Target) -> Request | None:
        """For one token, so that a model's wordiness is not timed."""
        if case.samples != 1 or len(case.questions) > 1:
            return None
        body = self.encode(case, _lacking(target, {TEMPERATURE, LOGPROBS})).body
        limit = {} if ONE_TOKEN in target.without else _fitted({"max_tokens": 1}, target.without)
        return Request(PATH, body | limit)

    def answers_in_time(self, case: Case, body: Any) -> bool:
        return dig(body, "choices", 0, "message") is not None

    async def _try_without(self, endpoint: Endpoint, without: Set[str]) -> Reply:
        return await endpoint.request(*self.encode(_HANDSHAKE, _lacking(endpoint.target, without)))

    async def _put_back(self, endpoint: Endpoint, reply: Reply) -> tuple[set[str], Reply]:
        """From the plainest request and its reply, the fullest that is answered: one parameter at a time."""
        without = set(_PLAINEST)
        for fallbacks in _FALLBACKS.values():
            others = without - fallbacks[-1]
            for fallback in fallbacks[:-1]:
                tried = await self._try_without(endpoint, others | fallback)
                if tried.status not in _REFUSALS:
                    without, reply = others | fallback, tried
                    break
        return without, reply

    async def handshake(self, endpoint: Endpoint, timed: bool) -> bool:
        """One request, unless it is refused. No error's words are read: they differ, and may quote the request."""
        without: set[str] = set()
        reply = await self._try_without(endpoint, without)
        if reply.status in _REFUSALS:
            plainest = await self._try_without(endpoint, _PLAINEST)
            if plainest.error is None:
                without, reply = await self._put_back(endpoint, plainest)
        response = response_of(reply.body, endpoint.redactor)
        if response.finish_reason == "length" and not response.answer:  # it reasons first
            without.add(SHORT_LIMIT)
        if timed and reply.error is None:
            one_token = self.timed(replace(_HANDSHAKE, samples=1), _lacking(endpoint.target, without))
            if one_token and (await endpoint.request(*one_token)).status in _REFUSALS:
                without.add(ONE_TOKEN)
        endpoint.learn(_lacking(endpoint.target, without))
        return reply.error is None

    async def _is_cached(self, endpoint: Endpoint, request: Request, reply: Reply) -> bool:
        """Some servers give every reply one id, which a request that was never made before brings to light."""
        if caches.says_hit(reply.headers):
            return True
        if not caches.is_replayed(reply, request.body, endpoint.server):
            return False
        messages = [{"role": "user", "content": f"Reply with OK. ({secrets.token_hex(4)})"}]
        novel = self.encode(Case("novel", messages, (), is_probe=True), endpoint.target)
        caches.is_replayed(await endpoint.request(*novel), novel.body, endpoint.server)
        return not caches.has_shared_id(reply, endpoint.server)

    async def send(self, endpoint: Endpoint, case: Case) -> Reply:
        """A reply from a cache says nothing of the model, so the cache is passed by, or else the target stops."""
        was_bypassing, request = CACHE in endpoint.target.without, self.encode(case, endpoint.target)
        reply = await endpoint.request(*request)
        if not await self._is_cached(endpoint, request, reply):
            return reply
        if not was_bypassing:
            request = self.encode(case, _lacking(endpoint.target, {CACHE}))
            reply = await endpoint.request(*request)
            if reply.status not in _REFUSALS and not await self._is_cached(endpoint, request, reply):
                if reply.error is None:
                    endpoint.learn(_lacking(endpoint.target, {CACHE}))
                return reply
        endpoint.stop("a cache serves its replies, so they say nothing of the model; turn the cache off")
        raise TargetStopped(endpoint.stopped)
