"""Asking a scripted chat server without a flow."""

from contextlib import aclosing
from dataclasses import replace

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.credentials import credentials_for
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import Slots
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.protocols.openai import OpenAI
from dgem_matrix.redact import Redactor
from tests.support.scripted import scripted

TEAM = Question("q", "choice", "Who?", {"billing": "money", "support": None, "sales": None})
CASE = Case("c", {"text": "ж"}, (TEAM,))
CHAT = Case("c", [{"role": "user", "content": "Hi"}], ())
OPENAI = OpenAI()


def endpoint(url, server=None, timeout=10, **fields):
    target, redactor = replace(parse_target(f"a={url}", "openai"), **fields), Redactor()
    target.protocol.hide_secrets(target, redactor)
    credentials = credentials_for(target, redactor)
    return aclosing(Endpoint(target, credentials, server or Server(Slots(8)), redactor, RetryPolicy(0.001), timeout))


async def ask_once(script, case=CHAT, **options):
    """The response, and the requests that it took."""
    with scripted(script) as server:
        async with endpoint(server.url, **options) as client:
            return await OPENAI.ask(client, case), server.seen
