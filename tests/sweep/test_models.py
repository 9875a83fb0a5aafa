"""How models are named, configured and reached."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dgem_matrix.engine.targets import read_config
from tests.support.command import read_json, stored_bytes
from tests.support.scripted import chat_reply
from tests.sweep.support import asked, cases_in, matrix, says, trials, write_cases

KEY = "sk-0123456789abcdef"
ROOT = Path(__file__).parents[2]
SDK = """
import os, time

def complete(model, messages, parameters):
    case = messages[-1]["content"]
    if case == "raises":
        raise OSError(f"{parameters} and https://other.example/v1 refused {os.environ['SDK_API_KEY']}")
    if case == "hangs":
        time.sleep(30)
    return {"none": None, "object": {"text": "good"}}.get(case, f"good {model} {parameters['seed']}")

async def later(model, messages, parameters):
    return "good"
"""


def test_a_config_file_gives_parameters_a_key_and_a_rate(sweep, serve, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "only-for-dgem")
    paid, free = serve(lambda r: says("good")), serve(lambda r: says("good"))
    Path("models.yaml").write_text(
        f"parameters: {{temperature: 0, seed: 1}}\nmodels:\n  free: {{url: '{free.url}'}}\n  paid:\n"
        f"    url: {paid.url}/api\n    model: big\n    key_env: SHOP_KEY\n    rpm: 300\n"
        "    parameters: {temperature: 1e-1, stop: [no]}\n"
    )
    write_cases("007")
    flags = "--config", "models.yaml", "--parameter", "seed=2", "--prompt", "Q: {input} {x}", "--system", "Be brief."
    assert sweep(*flags).code == 0

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q: 007 {x}"}]
    parameters = {"temperature": 0.1, "seed": 2, "stop": ["no"]}
    assert paid.posts[0].json == {"model": "big", "messages": messages, **parameters}
    assert free.posts[0].json == {"temperature": 0, "seed": 2, "messages": messages}
    assert {(r.path, r.headers["authorization"]) for r in paid.posts} == {("/api/chat/completions", f"Bearer {KEY}")}
    assert free.posts[0].headers["authorization"] is None
    assert paid.posts[-1].at - free.posts[0].at >= 0.3
    assert read_json("out/ledger.json")["models"][1]["parameters"] == parameters


def test_no_address_or_key_is_stored_even_when_a_server_echoes_them(sweep, serve, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)

    def echo(request):
        secrets = f"{server.url}{request.path} {request.headers['authorization']}"
        if asked(request) == "answer":
            return 200, chat_reply(f"good {secrets}") | {"model": secrets}
        return {"refusal": 400, "crash": 500, "soft": 200}[asked(request)], {"error": secrets}

    server = serve(echo)
    write_cases("answer", "refusal", "crash", "soft")
    result = sweep("--trials", 1, a=f"{server.url}#key_env=SHOP_KEY")
    everything = stored_bytes("out", os.environ["PREFECT_HOME"]) + (result.out + result.err).encode()
    assert KEY.encode() not in everything and server.url.removeprefix("http://").encode() not in everything
    assert matrix()["answer"] == "1 stable" and trials("answer")[0]["output"].endswith("Bearer <TOKEN>")

    write_cases(answer={"must_not_include": "sk-"})  # the stored output would pass, and the real one would not
    assert sweep("--regrade", "out", out="again").code == 1 and matrix("again") == {"answer": "E incomplete"}


def test_an_adapter_plugs_in_any_sdk(sweep, monkeypatch):
    monkeypatch.setenv("SDK_API_KEY", KEY)
    Path("own_sdk.py").write_text(SDK)
    write_cases("fine", "raises", "hangs", "none", "object")
    parameters = "seed=7", "base_url=https://llm.example/v1", "api_key=given-as-a-parameter"
    flags = "--trials", 1, "--timeout", 0.5, *(f"--parameter={one}" for one in parameters)
    result = sweep(*flags, a="own_sdk:complete#model=big", b="own_sdk:later")

    assert result.code == 1 and trials("fine")[0]["output"] == "good big 7"
    assert list(matrix().values()) == ["1 1 stable", *["E 1 incomplete"] * 4]
    errors = [trials(id)[0]["error"] for id in ("hangs", "none", "object")]
    assert errors == ["no answer within 0.5 s", "the answer has no content", "the adapter returned dict, not text"]
    assert trials("raises")[0]["error"].endswith("<URL> refused <TOKEN>")
    everything = stored_bytes("out").decode() + result.out
    assert not [secret for secret in (KEY, "llm.example", "other.example", "given-as") if secret in everything]


def test_the_offline_example_shows_every_class(command, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = "--cases", "examples/sweep/cases.jsonl", "--config", "examples/sweep/models.yaml"
    result = command("sweep", *files, "--out-dir", tmp_path / "out")
    assert result.code == 0 and "15 cases: 5 fragile, 2 blocked, 0 incomplete, 8 stable" in result.out
    cases = cases_in(tmp_path / "out")
    assert [id for id, case in cases.items() if case["split"]] == ["refund-window", "balance-json"]
    assert [id for id, case in cases.items() if case["flaky"]] == ["staff-code", "follow-up", "in-stock"]


def test_plan_sends_nothing_and_loads_nothing_heavy(offline_command, serve):
    server = serve(lambda r: says("good"))
    write_cases(*"wxyz")
    call = ["sweep", "--cases", "cases.jsonl", f"--target=a={server.url}#rpm=6", f"--target=b={server.url}", "--plan"]
    code = f"import sys; from dgem_matrix.cli.main import main; main({call}); print(*sys.modules)"
    *lines, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert lines == [
        "  a: openai, 2.0 min or more at 6 a minute, about 3 prompt tokens",
        "  b: openai, about 3 prompt tokens",
        "2 models x 4 cases x 3 trials = 24 calls",
    ]
    assert not {"prefect", "httpx", "aiohttp", "polars", "numpy", "jinja2", "fsspec"} & set(modules.split())
    assert not server.seen and not Path("benchmarks").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "no target"),
        ("--target a=URL --target a=URL", "two targets have the same name"),
        ("--target class=URL", "matrix.csv has a column of that name"),
        ("--target a=URL#protocol=dgem", "the protocol dgem cannot run it"),
        ("--target a=URL#key_env=NOT_SET", "is not set"),
        ("--target a=no_such_module:f", "No module named 'no_such_module'"),
        ("--target a=os:getcwd", "(model, messages, parameters)"),
        ("--target a=URL --trials 0", "--trials"),
        ("--target a=URL --parameter n=2", "no parameter to set"),
        ("--target a=URL --parameter hot", "KEY=VALUE"),
        ("--target a=URL --prompt Answer.", "has no {input}"),
        ("--target a=URL --smoke cases.jsonl", "would replace cases.jsonl"),
        ("--target a=URL --compare .", "not a sweep's directory"),
        ("--target a=URL --regrade .", "takes no --target"),
        ("--target a=URL --resume", "nothing to resume"),
        ("--target a=URL --out-dir cases.jsonl", "cases.jsonl"),
    ],
)
def test_a_bad_call_is_refused_before_any_request(offline_command, serve, monkeypatch, flags, cause):
    monkeypatch.setattr(sys, "path", list(sys.path))
    server = serve(lambda r: says("good"))
    write_cases("x")
    result = offline_command("sweep", "--cases", "cases.jsonl", *flags.replace("URL", server.url).split())
    assert result.code == 2 and cause in result.err and server.url not in result.err and not server.seen


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{url: 'http://h', rmp: 3}", "rpm"),
        ("{model: big}", "either `url` or `adapter`"),
        ("{url: 'ftp://h'}", "should look like http://"),
        ("{url: 'http://h', rpm: 0}", "rpm"),
    ],
)
def test_a_bad_config_is_refused_by_line(offline_command, entry, cause):
    write_cases("x")
    Path("m.yaml").write_text(f"models:\n  a: {{url: 'http://h'}}\n  b: {entry}\n")
    result = offline_command("sweep", "--cases", "cases.jsonl", "--config", "m.yaml", "--plan")
    assert result.code == 2 and "m.yaml:3" in result.err and cause in result.err


def test_parameters_have_the_same_types_in_yaml_and_json(tmp_path):
    (tmp_path / "m.json").write_text(
        '{"models": {"a": {"url": "http://h", "parameters": {"x": [0, 0.5, "7", true, null]}}}}'
    )
    (tmp_path / "m.yaml").write_text("models:\n  a:\n    url: http://h\n    parameters: {x: [0, .5, '7', true, null]}")
    for name in ("m.json", "m.yaml"):
        assert repr(read_config(tmp_path / name)["a"].parameters) == "{'x': [0, 0.5, '7', True, None]}"
