"""A dgem server: /v1/systemone, its chat route and /health."""

from dgem_matrix.cases.model import Case
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.target import Target
from dgem_matrix.dgem.chat import DgemChat
from dgem_matrix.dgem.systemone import SystemOne
from dgem_matrix.jsonio import dig
from dgem_matrix.protocols.base import Protocol, Request
from dgem_matrix.protocols.lettered import LETTERS


class Dgem(SystemOne):
    offers = frozenset({"decisions", "rounds", "health", "timing", "dgem"})
    max_options = LETTERS
    sees_images = averages_samples = True
    key_headers = {"x-dgem-key": "DGEM_SERVER_KEY"}
    hint_if_not_found = "; for another kind of server, add #protocol=systemone or openai"

    def route(self, in_rounds: bool) -> Protocol:
        return DgemChat() if in_rounds else _Plain()

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply:
        reply = await endpoint.attempt("/health", timeout=timeout)
        if reply.status in (404, 405) and endpoint.target.kind == "vertex":  # newer endpoints pass on only POST
            return await endpoint.attempt("/health", {}, timeout=timeout)
        return reply

    def is_loading(self, reply: Reply) -> bool:
        return super().is_loading(reply) or (reply.status == 200 and dig(reply.body, "vllm_ready") is False)

    def timed(self, case: Case, target: Target) -> Request:
        path, body = self.encode(case, target)
        return Request(path, {"model": "dgemma", "seed": 42} | body)


class _Plain(SystemOne):
    averages_samples = True
