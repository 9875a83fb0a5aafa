"""Runs without Prefect, for tests and benchmarks that need many of them."""

import asyncio
from contextlib import AsyncExitStack, aclosing

from dgem_matrix.engine.judge import evaluate
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.sides import parse_sides
from dgem_matrix.events import Events
from dgem_matrix.standin.chat.server import ChatStandIn
from dgem_matrix.standin.hosting import serving
from dgem_matrix.standin.settings import Settings


def chat_settings(fault="", **more):
    return Settings(**{"protocol": "openai", "speed": 0, "max_inflight": 64, "fault": fault} | more)


async def _ask(plan, directory):
    async with aclosing(Session(plan, directory, Events("direct", []))) as session:
        await asyncio.gather(*map(session.greet, plan.targets))
        for step in plan.steps:
            await session.run_step(step, last_attempt=True)
        await session.finish()


async def run_directly(command, out_dir, *sides, **flags):
    """Each side is a URL, a run directory, or the settings of a simulated chat server. Returns the run's directory."""
    async with AsyncExitStack() as stack:
        places = {}
        for name, side in zip(("old", "new"), sides, strict=False):
            if isinstance(side, Settings):
                await stack.enter_async_context(serving(side := ChatStandIn(side)))
            places[name] = str(getattr(side, "url", side))
        settings = RunSettings.from_flags({"command": command, "out_dir": out_dir} | flags)
        plan = make_plan(settings, parse_sides(places, settings))
        with open_run(plan) as directory:
            await _ask(plan, directory)
    return directory


def flagged(directory):
    """The overall verdict with its reason, and the details of the gates that are FAIL or REVIEW."""
    judgement = evaluate(directory)[1]
    ((target, verdict),) = judgement.overall.items()
    gates = {gate.name: gate.finding.detail for gate in judgement.gates if gate.verdict in ("FAIL", "REVIEW")}
    return verdict, judgement.reasons[target], gates


# For each fault of the stand-in: the gate that should find it, and words of its reason.
NAMED = {
    "call-as-text": ("tools", "streamed tool calls arrive as text"),
    "lost-call": ("tools", "tool calls are lost"),
    "shared-index": ("tools", "share an index"),
    "ignored-tool-choice": ("tools", "`tool_choice` none is not obeyed"),
    "wrong-finish": ("tools", "`finish_reason` is wrong"),
    "end-token": ("stopping", "special token"),
    "endless-turn": ("stopping", "the turn never ends"),
    "loops": ("stopping", "replies loop"),
    "ignored-stop": ("stopping", "`stop` is ignored"),
    "ignored-limit": ("stopping", "`max_tokens` is ignored"),
    "split-characters": ("text", "streams break characters"),
    "broken-detokenizer": ("text", "detokenizer"),
    "dropped-chunks": ("text", "streams drop text"),
    "ignored-format": ("structure", "`response_format` is ignored"),
    "leaked-reasoning": ("reasoning", "leaks into the content"),
    "renamed-reasoning": ("reasoning", "another key"),
    "ignored-switch": ("reasoning", "does not turn reasoning off"),
    "dropped-system": ("template", "system message is dropped"),
    "changed-template": ("template", "chat template"),
    "truncation": ("context", "silently cut"),
    "weak-at-length": ("context", "3,000 tokens or more get wrong answers"),
    "bad-cache": ("cache", "in the cache"),
    "cross-talk": ("load", "another request"),
    "ignored-temperature": ("sampling", "temperature 0"),
    "unused-image": ("images", "silently unused"),
    "late-loops": ("stopping", "replies loop"),
    "doubled-chunks": ("text", "streams double text"),
    "stray-characters": ("text", "stray characters"),
    "dropped-reasoning": ("reasoning", "dropped from the history"),
    "dropped-turns": ("template", "earlier turns are dropped"),
    "wrong-under-load": ("load", "many requests at once"),
    "always-greedy": ("sampling", "replies do not vary"),
    "quantised": ("divergence", "probabilities moved"),
    "no-tools": ("tools", "no longer takes tools"),
    "no-logprobs": ("divergence", "no longer come with logprobs"),
}
