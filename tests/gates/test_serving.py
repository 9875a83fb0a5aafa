"""The `serving` matrix against the simulated chat server's faults."""

import asyncio
import json
import math
import re
from pathlib import Path

import pytest
from scipy.stats import entropy

from dgem_matrix.cases.digest import case_digest
from dgem_matrix.cases.serving.areas import SERVING
from dgem_matrix.engine.judge import evaluate
from dgem_matrix.response import Token
from dgem_matrix.scoring.divergence import divergences
from dgem_matrix.standin.chat.server import ChatStandIn
from dgem_matrix.standin.hosting import hosted, serving
from dgem_matrix.standin.settings import FAULTS
from tests.support.chat import chat_server
from tests.support.command import gates
from tests.support.scripted import scripted
from tests.support.serving import NAMED, chat_settings, flagged, run_directly


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    place = tmp_path_factory.mktemp("sound")
    asyncio.run(run_directly("record", place, chat_settings(reasons=True), tier="T0"))
    return place


def test_every_fault_of_the_stand_in_is_expected_somewhere():
    assert tuple(NAMED) == FAULTS


@pytest.mark.parametrize("fault", NAMED)
async def test_a_fault_is_named_by_its_area(fault, sound, tmp_path):
    area, words = NAMED[fault]
    only = [area, *(["load"] if fault == "changed-template" else ["divergence"] if area == "sampling" else [])]
    faulty = chat_settings(fault, seed=1, reasons=True, speed=fault == "wrong-under-load", context_tokens=8192)
    verdict, reason, _ = flagged(await run_directly("compare", tmp_path, sound, faulty, only=only))
    assert verdict == ("REVIEW" if fault in ("changed-template", "quantised") else "FAIL")
    assert reason.startswith(f"{area}: ") and words in reason


async def test_a_changed_template_leads_the_reason_of_a_fail(sound, tmp_path):
    faulty = chat_settings("changed-template,call-as-text", seed=1, reasons=True)
    run = await run_directly("compare", tmp_path, sound, faulty, only=["template", "tools", "load"])
    verdict, reason, _ = flagged(run)
    assert verdict == "FAIL" and reason.startswith("template: the chat template")
    assert "likeliest cause of the rest. tools: streamed tool calls arrive as text" in reason


async def test_a_healthy_twin_passes(sound, tmp_path):
    assert flagged(await run_directly("compare", tmp_path, sound, chat_settings(seed=1, reasons=True)))[0] == "PASS"


@pytest.mark.parametrize("fault", ["cross-talk", "stray-characters"])
async def test_rare_damage_is_found_in_any_area(fault, sound, tmp_path):
    (area, words), rare = NAMED[fault], chat_settings(fault, seed=1, reasons=True, fault_share=0.05)
    assert words in flagged(await run_directly("compare", tmp_path, sound, rare, skip=["context"]))[2][area]


async def test_what_both_sides_have_or_lack_is_told_and_passes(tmp_path):
    sides = (chat_settings("ignored-stop,no-tools", seed=seed) for seed in (0, 1))
    run = await run_directly("compare", tmp_path, *sides, only=["tools", "stopping"])
    judgement = evaluate(run)[1]
    details = {gate.name: gate.finding.detail for gate in judgement.gates}
    assert judgement.overall == {"new": "PASS"}
    assert "on both sides, `stop` is ignored" in details["stopping"] and "neither side takes tools" in details["tools"]


async def test_long_probes_fit_the_context_and_a_shorter_one_fails(sound, tmp_path):
    async with serving(server := ChatStandIn(chat_settings(reasons=True, context_tokens=4096))):
        run = await run_directly("compare", tmp_path, sound, server, only=["context"])
    assert server.requests == 1 + 6 and "no longer takes prompts of about 6,500 tokens" in flagged(run)[1]


@pytest.mark.parametrize("refusing", ["old", "new", "both"])
async def test_a_server_that_refuses_everything_does_not_pass(refusing, tmp_path):
    with scripted(chat_server(lambda request: (400, {"error": "no such model"}))) as server:
        sides = (server.url if refusing in (name, "both") else chat_settings() for name in ("old", "new"))
        verdict, reason, _ = flagged(await run_directly("compare", tmp_path, *sides, only=["template", "load"]))
    assert verdict != "PASS" and "no such model" in reason


def test_the_probes_are_those_that_references_were_made_with():
    probes = [probe for build in SERVING.values() for probe in build()]
    assert len({probe.id for probe in probes}) == len(probes) and case_digest(probes) == "15c6f38b0e58e153"


def test_divergence_agrees_with_scipy_and_sees_lists_that_share_nothing():
    def token(**shares):
        return Token(next(iter(shares)), {text: math.log(share) for text, share in shares.items()})

    first, second = token(a=0.6, b=0.3), token(a=0.5, b=0.2)
    assert list(divergences([first], [second])) == pytest.approx([entropy([0.6, 0.3, 0.1], [0.5, 0.2, 0.3])])
    (apart,) = divergences([first, first], [token(c=0.6, d=0.3), first])
    assert apart > 1


def test_from_two_addresses_to_the_request_that_shows_the_fault(command):
    with hosted(ChatStandIn(chat_settings())) as old, hosted(ChatStandIn(chat_settings("call-as-text"))) as new:
        planned = command("compare", old.url, new.url, "--plan").out
        assert int(re.search(r"in all: (\d+) requests", planned)[1]) <= 400 and "prompt tokens" in planned
        result = command("compare", old.url, new.url, "--out-dir=run", "--only", "tools", "load")
        assert result.code == 1 and "streamed tool calls arrive as text: 16 of 16, baseline 0 of 16" in result.err
        assert old.peak_in_flight <= 32

        alone = command("run", "--matrix=serving", "--tier=T0", f"--target=a={new.url}", "--only=tools")
        assert alone.verdicts == {"a": "FAIL"} and "arrive as text: 8 of 8 (see" in alone.err
        assert command("reference", "run", "--target=old", "--out=pinned.json").code == 2  # it is partial
    assert "{+<tool_call>" in command("diff", "run").out and "<ins>&lt;tool_call" in Path("run/report.html").read_text()
    case = gates("run", "new")["tools"]["cases"][0]
    assert json.loads(command("request", "run", case).out)["stream"] is True


def test_a_pinned_reference_judges_a_later_run(command, sound):
    assert command("reference", sound, "--out=pinned.json").code == 0
    with hosted(ChatStandIn(chat_settings("quantised", reasons=True))) as server:
        call = ("run", "--matrix=serving", "--tier=T0", f"--target=a={server.url}", "--only=divergence")
        assert command(*call, "--reference=pinned.json").verdicts == {"a": "REVIEW"}


async def test_a_model_that_moved_is_the_likeliest_cause_of_a_lost_ability(sound, tmp_path):
    weaker = chat_settings("quantised,weak-at-length", seed=1, reasons=True)
    verdict, reason, _ = flagged(await run_directly("compare", tmp_path, sound, weaker, only=["context", "divergence"]))
    assert verdict == "FAIL" and reason.startswith("divergence: ") and "get wrong answers" in reason
