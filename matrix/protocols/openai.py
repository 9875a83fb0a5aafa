"""Any OpenAI-compatible chat server."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json, dig, encode, finite, listed_in, present
from dgem_matrix.protocols import lettered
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
_CACHE_HEADERS = (
    "cf-aig-cache-status",
    "helicone-cache",
    "x-portkey-cache-status",
    "x-openrouter-cache-status",
    "x-cache",
)

# What a target may be asked without. Reports show these words.
TEMPERATURE, LOGPROBS, MANY_LOGPROBS = "temperature", "logprobs", "more than 5 top_logprobs"
MAX_TOKENS, SHORT_LIMIT, ONE_TOKEN = "max_tokens", "a short limit", "a limit of one token"
CACHE = "the proxy's cache"
_ROOM_TO_REASON = 2048  # tokens
TINY_LIMIT = 16  # a probe with no more is about the limit itself
# For each parameter, what to do without, in the order in which it is tried.
_FALLBACKS = (
    ((), (MAX_TOKENS,), (SHORT_LIMIT,)),
    ((), (TEMPERATURE,)),
    ((), (MANY_LOGPROBS,), (LOGPROBS,)),
)


def _fitted(body: Json, without: frozenset[str]) -> Json:
    """A request of our own, as this server takes it."""
    dropped = without & {TEMPERATURE} | ({"logprobs", "top_logprobs"} if LOGPROBS in without else set())
    body = {key: value for key, value in body.items() if key not in dropped}
    if MANY_LOGPROBS in without and "top_logprobs" in body:
        body["top_logprobs"] = 5
    return {
        "max_completion_tokens" if key == MAX_TOKENS and key in without else key: value for key, value in body.items()
    }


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


def _is_cached(reply: Reply, request: Json, server: Server) -> bool:
    """By the proxy's own header, or by an id and a time stamp that this request, and no other, has had before."""
    if "x-litellm-cache-key" in reply.headers or any(
        "HIT" in reply.headers.get(name, "").upper() for name in _CACHE_HEADERS
    ):
        return True
    id, created = dig(reply.body, "id"), dig(reply.body, "created")
    if reply.error or not (id and created):
        return False
    key, asked = (
        (str(id), str(created)),
        hash(encode({name: value for name, value in request.items() if name != "cache"})),
    )
    if key not in server.replies:
        server.replies[key] = asked
        return False
    if server.replies[key] != asked:
        server.replies[key] = None
    return server.replies[key] is not None


class OpenAI(Protocol):
    offers = frozenset({"chat", "decisions", "rounds", "health", "timing", "serving"})
    max_options = widest = lettered.LETTERS
    questions_per_request = 1
    has_handshake = True
    for_decisions: Json = {"logprobs": True, "top_logprobs": 20, "temperature": 0}

    def base_path(self, path: str) -> str:
        return path.removesuffix(PATH) or "/v1"

    def encode(self, case: Case, target: Target) -> Request:
        body = present(model=target.options.model, max_tokens=target.options.max_tokens)
        if case.is_probe:
            body = _fitted(body | target.parameters | {"stream": False} | case.body, target.without)
            for limit in body.keys() & {"max_tokens", "max_completion_tokens"}:
                if SHORT_LIMIT in target.without and body[limit] > TINY_LIMIT:
                    body[limit] += _ROOM_TO_REASON
            messages = case.state
        elif case.is_chat:
            body |= case.body | target.parameters
            messages = wrap(case.state, target.prompt, target.system, case.variables)
        else:
            body |= self.for_decisions | ({} if SHORT_LIMIT in target.without else {"max_tokens": lettered.MAX_TOKENS})
            body = _fitted(body | present(max_tokens=target.options.max_tokens), target.without)
            body |= _fitted(target.parameters, target.without & {MAX_TOKENS})
            messages = lettered.messages(case, target)
        bypass = {"cache": {"no-cache": True}} if CACHE in target.without else {}
        return Request(PATH, body | bypass | {"messages": messages})

    def review(self, reply: Reply, redactor: Redactor) -> Reply:
        return reviewed(reply if reply.events is None else assembled(reply), redactor)

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        response = response_of(body, redactor)
        if not case.is_chat:
            return _as_decision(case.questions[0], response, body, redactor)
        response.tokens = tokens_of(body) if case.is_probe else []
        response.failure = cut_prompt(case.state, body) or response.failure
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
        body = self.encode(case, replace(target, without=target.without | {TEMPERATURE, LOGPROBS})).body
        return Request(PATH, body | ({} if ONE_TOKEN in target.without else _fitted({"max_tokens": 1}, target.without)))

    def answers_in_time(self, case: Case, body: Any) -> bool:
        return dig(body, "choices", 0, "message") is not None

    async def handshake(self, endpoint: Endpoint, timed: bool) -> bool:
        """One request, unless it is refused. No error's words are read: they differ, and may quote the request."""

        async def ask(without: Iterable[str]) -> Reply:
            return await endpoint.request(
                *self.encode(_HANDSHAKE, replace(endpoint.target, without=frozenset(without)))
            )

        without: set[str] = set()
        reply = await ask(without)
        if reply.status in _REFUSALS and (await ask([SHORT_LIMIT, TEMPERATURE, LOGPROBS, MAX_TOKENS])).error is None:
            without = {SHORT_LIMIT, TEMPERATURE, LOGPROBS}
            for choices in _FALLBACKS:
                for choice in choices:
                    tried = without - {*choices[-1]} | {*choice}
                    if (reply := await ask(tried)).status not in _REFUSALS:
                        without = tried
                        break
            if SHORT_LIMIT in without:  # refused under both names; OpenAI does so when the reasoning does not fit
                without.add(MAX_TOKENS)
        response = response_of(reply.body, endpoint.redactor)
        if response.finish_reason == "length" and not response.answer:  # it reasons first
            without.add(SHORT_LIMIT)
        if timed and reply.error is None:
            one_token = self.timed(replace(_HANDSHAKE, samples=1), replace(endpoint.target, without=frozenset(without)))
            if one_token and (await endpoint.request(*one_token)).status in _REFUSALS:
                without.add(ONE_TOKEN)
        endpoint.learn(replace(endpoint.target, without=endpoint.target.without | without))
        return reply.error is None

    async def send(self, endpoint: Endpoint, case: Case) -> Reply:
        """A reply from a cache says nothing of the model. LiteLLM's can be passed by, with a key in the body."""
        bypassed, (path, body) = CACHE in endpoint.target.without, self.encode(case, endpoint.target)
        reply = await endpoint.request(path, body)
        if not _is_cached(reply, body, endpoint.server):
            return reply
        if not bypassed:
            path, body = self.encode(case, replace(endpoint.target, without=endpoint.target.without | {CACHE}))
            reply = await endpoint.request(path, body)
            if reply.error is None and not _is_cached(reply, body, endpoint.server):
                endpoint.learn(replace(endpoint.target, without=endpoint.target.without | {CACHE}))
                return reply
        return Reply(
            200, reply.wall_ms, error="a cache served this reply, so it says nothing of the model", is_fatal=True
        )
