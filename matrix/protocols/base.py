"""A protocol: what a kind of target can be sent, how a case becomes a request, and how a reply is read."""

import base64
import mimetypes
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dgem_matrix.cases.model import Case
from dgem_matrix.client.credentials import hide
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply, Sender
from dgem_matrix.client.retry import is_transient
from dgem_matrix.client.target import Options, Target
from dgem_matrix.jsonio import Json
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response, classify

Ask = Callable[[Case], Awaitable[Response]]


class Request(NamedTuple):
    path: str  # below the target's base URL
    body: Json


def data_url(image: Path) -> str:
    return f"data:{mimetypes.guess_type(image)[0]};base64,{base64.b64encode(image.read_bytes()).decode()}"


def with_images(text: str, images: Sequence[Path]) -> str | list[Json]:
    """The content of a chat message."""
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return [*parts, {"type": "text", "text": text}] if parts else text


def failure_of(reply: Reply) -> Failure:
    status = None if reply.status == 200 else reply.status  # 200 means an answer to every reader of receipts
    return Failure(classify(status, reply.error or ""), reply.error or "", status, is_transient(reply))


class Protocol:
    """`registry.PROTOCOLS` names an instance of each subclass, which needs `offers`, `encode` and `decode`."""

    # What suites may need: `chat`, `decisions`, `rounds` (wide choices in several requests), `health` and `timing`.
    offers: frozenset[str] = frozenset()
    options: type[Options] = Options
    max_options, widest = 255, 100_000  # by default, and at most
    questions_per_request = 8  # if it offers `rounds`
    sees_images = False
    token_variable: str | None = None  # holds the bearer token of targets without `key_env`
    key_headers: Mapping[str, str] = {}  # further headers, and the variables that hold them
    has_handshake = False
    batches = False  # its servers may take many more than 8 requests at once
    hint_if_not_found = ""

    def encode(self, case: Case, target: Target) -> Request:
        raise NotImplementedError

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        """Reads the JSON of a reply with status 200, which may have any shape."""
        raise NotImplementedError

    def base_path(self, path: str) -> str:
        return path

    def addresses(self, target: Target) -> list[str]:
        return [f"{target.base}?{target.query}" if target.query else target.base]

    def identity(self, target: Target) -> dict[str, str | None]:
        """What tells it from another target, other than an address. It is stored."""
        return {}

    def hide_secrets(self, target: Target, redactor: Redactor) -> None:
        hide(target, redactor)

    def connect(self, target: Target, redactor: Redactor) -> Sender:
        from dgem_matrix.client.transport import Transport  # slow to import

        return Transport(target.base, redactor, target.query)

    def route(self, in_rounds: bool) -> Protocol:
        """The one to ask through, if a suite wants its cases split into rounds and if it does not."""
        return self

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply | None:
        """The health call, if there is one. A ready server's body has `status: ok`, and may have a `version`."""
        return None

    async def handshake(self, endpoint: Endpoint, timed: bool) -> bool:
        """Finds out which of our own parameters the server takes, for `endpoint.learn`. False if it gave no answer."""
        raise NotImplementedError

    def review(self, reply: Reply, redactor: Redactor) -> Reply:
        """Before a retry is decided on: puts a stream together, and reads errors that the status does not show."""
        return reply if reply.events is None else replace(reply, error="not JSON: an event stream")

    def is_loading(self, reply: Reply) -> bool:
        """Vertex answers 429 while no replica is up, and other servers 503 with the word."""
        return reply.status == 429 or (reply.status == 503 and "loading" in str(reply.error).lower())

    def timed(self, case: Case, target: Target) -> Request | None:
        """The request that the latency suite sends for a case. None if it cannot be sent as one."""
        return self.encode(case, target) if case.samples == 1 else None

    def answers_in_time(self, case: Case, body: Any) -> bool:
        return len(self.decode(case, body, Redactor()).answers) == len(case.questions)

    async def send(self, endpoint: Endpoint, case: Case) -> Reply:
        return await endpoint.request(*self.encode(case, endpoint.target))

    def read(self, endpoint: Endpoint, case: Case, body: Any) -> Response:
        """As `decode`, with what only the request can show."""
        return self.decode(case, body, endpoint.redactor)

    async def ask(self, endpoint: Endpoint, case: Case) -> Response:
        reply = await self.send(endpoint, case)
        response = Response(failure=failure_of(reply)) if reply.error else self.read(endpoint, case, reply.body)
        response.wall_ms, response.sent_at, response.in_flight = round(reply.wall_ms, 2), reply.sent_at, reply.in_flight
        response.first_token_ms, response.last_token_ms = reply.first_token_ms, reply.last_token_ms
        if response.served_model:
            endpoint.on_served_model(response.served_model)
        return response
