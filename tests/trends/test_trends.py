"""The trends command and flow, over summaries of every age."""

import json
import math
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dgem_matrix.store.legacy import UNDATED
from dgem_matrix.store.location import Location
from dgem_matrix.trends.collect import BATCH
from tests.support.bucket import FORBIDDEN
from tests.support.command import read_json
from tests.support.scripted import own_matrix, says_yes, scripted


def v1(run_id="20260901-t0", verdict="PASS", **more):
    gates = [{"gate": "items", "target": "prod", "verdict": verdict, "detail": "as before"}]
    header = {"run_id": run_id, "matrix_version": "v1", "tier": "T0", "baseline": None}
    return header | {"overall": {"prod": verdict}, "noise_floor": {"prod": None}, "gates": gates} | more


def v2(run_id, finished="2027-01-01T05:38:00+00:00", verdict="PASS", **more):
    suite = {"runs": [{"run": 1}, {"run": 2}], "accuracy": 0.75, "coverage": 1.0, "ece10": 0.1, "auroc": math.nan}
    targets = [{"name": "prod", "kind": "vertex", "health": {"version": "v7"}}, {"name": "old", "health": {}}]
    new = {"schema": "dgem.matrix.summary/v2", "finished": finished, "targets": targets}
    return v1(run_id, verdict) | new | {"suites": {"items": {"prod": suite, "old": suite}}} | more


def put(source, **summaries):
    for name, summary in summaries.items():
        content = summary if isinstance(summary, bytes) else json.dumps(summary).encode()
        (Location(str(source)) / "T0" / name / "summary.json").write(content)


@pytest.fixture
def trends(offline_command):
    def call(*flags, source="runs"):
        result = offline_command("trends", "--source", source, "--out", "out", *flags)
        assert result.code == 0, result.err
        strict = json.loads(Path("out/trends.json").read_bytes(), parse_constant=pytest.fail)
        return strict, Path("out/trends.md").read_text(), result.err

    return call


def test_old_and_new_summaries_make_one_series(trends):
    put("runs", a=v2("new", verdict="FAIL", partial=True), b=v1(verdict="REVIEW"))
    data, markdown, _ = trends()
    assert (data["source"], data["skipped"]) == ("runs", [])
    assert [(run["run_id"], run["schema"], run["versions"], run["partial"]) for run in data["runs"]] == [
        ("20260901-t0", "v1", {}, False),
        ("new", "dgem.matrix.summary/v2", {"prod": "v7", "old": None}, True),
    ]
    point = {"run_id": "new", "finished": "2027-01-01T05:38:00+00:00", "version": "v7", "verdict": "FAIL"}
    figures = {"accuracy": 0.75, "coverage": 1.0, "macro_f1": None, "ece10": 0.1, "brier": None, "auroc": None}
    assert data["series"]["T0/items/prod"] == [point | figures | {"runs": 2, "reference": None, "partial": True}]
    assert data["series"]["T0/items/old"][0]["verdict"] is None
    assert data["gates"]["T0/items/prod"][1] == point | {"detail": "as before", "partial": True}
    assert "| T0 | items | prod | FAIL | new (partial) | 2026-09-01 | R✗ |" in markdown
    assert "| 2027-01-01 | new (partial) | v7 | FAIL | 2 | 0.750 | 1.000 | — | 0.100 | — | — |" in markdown


@pytest.mark.parametrize(
    ("summary", "path", "expected"),
    [
        (v1(finished="2027-01-01T23:30:00-02:00", started="2020-01-01"), "", "2027-01-02T01:30:00+00:00"),
        (v1(finished=None, started="2027-01-01T05:00:00Z", created="2020-01-01"), "", "2027-01-01T05:00:00+00:00"),
        (v1(created="2027-01-01T05:00:00"), "", "2027-01-01T05:00:00+00:00"),
        (v1("20260901-scheduled-t0-0537"), "20250101", "2026-09-01T05:37:00+00:00"),
        (v1("20260901-t0"), "T0/20260901-0637-T0", "2026-09-01T06:37:00+00:00"),
        (v1("1200-nightly"), "20260902-a1234-9999", "2026-09-02T00:00:00+00:00"),
        (v1("20269999"), "", UNDATED),
    ],
)
def test_the_time_of_a_run(trends, summary, path, expected):
    put("runs", **{path or "a": summary})
    assert trends()[0]["runs"][0]["finished"] == expected


def test_tier_and_since_filter(trends):
    put("runs", a=v2("a", "2026-12-31T23:59:59Z"), b=v2("b", "2027-01-01T00:00:00Z"), c=v2("c", tier="TC"), d=v1("d"))
    for flags, kept in ((), "dabc"), (("--since", "2027-01-01"), "bc"), (("--tier", "TC"), "c"), (("--tier", "T2"), ""):
        assert [run["run_id"] for run in trends(*flags)[0]["runs"]] == list(kept)


def test_json_keeps_every_run_and_markdown_the_last(trends):
    days = range(2 * BATCH + 1)
    put("runs", **{f"r{-day}": v2(f"run{day}", f"{2000 + day}-01-01") for day in days})
    data, markdown, _ = trends()
    assert [point["run_id"] for point in data["series"]["T0/items/prod"]] == [f"run{day}" for day in days]
    assert f"| 2000-01-01 | {'✓' * 20} |" in markdown
    assert [day for day in days if f"| run{day} | v7 |" in markdown] == list(days[-8:])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"run_id": "cut', "line 1"),
        (b"\xff", "Invalid JSON"),
        (b"[]", "should be an object"),
        (v1(gates=None), "gates"),
        (v1(verdict="FINE"), "overall.prod"),
        (v2("x", "last week"), "finished: not an ISO 8601 time"),
        (v2("x", schema="another/v1"), "schema"),
    ],
)
def test_a_malformed_summary_is_skipped_and_listed(trends, content, cause):
    put("runs", good=v1(), bad=content)
    data, markdown, messages = trends()
    (skipped,) = data["skipped"]
    assert (len(data["runs"]), skipped["path"]) == (1, "T0/bad/summary.json")
    assert cause in skipped["reason"]
    assert messages == f"skipped T0/bad/summary.json: {skipped['reason']}\n"
    assert "| T0/bad/summary.json |" in markdown


def test_a_file_that_cannot_be_read_is_skipped(trends, bucket, front):
    put(bucket, kept=v1(), locked=v1())
    front.rule = lambda request: FORBIDDEN if "locked" in request.path else None
    data, _, messages = trends(source=bucket)
    assert [run["path"] for run in data["runs"]] == ["T0/kept/summary.json"]
    assert messages.startswith("skipped T0/locked/summary.json: cannot read it: ")


def test_a_stalled_bucket_leaves_the_old_trends(offline_command, bucket, front, monkeypatch):
    put(bucket, slow=v1())
    monkeypatch.setattr("dgem_matrix.store.location.DEADLINE", 1.0)
    front.rule = lambda request: time.sleep(2) if "slow" in request.path else None
    result = offline_command("trends", "--source", bucket, "--out", "out")
    assert (result.code, Path("out").exists()) == (1, False)
    assert "did not answer in time" in result.err


def test_names_stay_text(trends):
    put("runs", a=v2("x|y\n# <b>", targets=[{"name": "prod", "health": {"version": "[v](//e)"}}]))
    assert r"| x\|y \# \<b> | \[v\](//e) |" in trends()[1]


@pytest.mark.parametrize("flags", [("--source", "absent"), ("--source", "."), ("--source", ".", "--since", "May")])
def test_a_bad_call_writes_nothing(offline_command, flags):
    assert offline_command("trends", "--out", "out", *flags).code == 2
    assert not Path("out").exists()


def test_from_a_bucket(trends, bucket):
    put(f"{bucket}/runs", a=v2("a"), b=v1(), c=b"{")
    put(f"{bucket}/runs-of-others", a=v1())
    data, markdown, _ = trends(source=f"{bucket}/runs/")
    assert (data["source"], [run["run_id"] for run in data["runs"]]) == ("gcs", ["20260901-t0", "a"])
    assert data["skipped"][0]["path"] == "T0/c/summary.json"
    assert "gs:" not in json.dumps(data) + markdown


def test_the_flow_reads_a_run_of_ours(command, tmp_path):
    from dgem_matrix.flows.trends import trends

    with scripted(says_yes) as server:
        flags = ("--matrix", own_matrix(tmp_path), "--tier", "T1", "--only", "items", "--out-dir", "runs/one")
        command("run", "--target", f"prod={server.url}", *flags)
    trends(str(tmp_path / "runs"))
    (point,) = read_json("runs/trends/trends.json")["series"]["T1/items/prod"]
    assert (point["accuracy"], point["runs"], point["partial"]) == (1.0, 2, True)


def test_the_command_imports_nothing_heavy(tmp_path):
    put(tmp_path, a=v1())
    script = "import sys; from dgem_matrix.cli.main import main; main(); print(*sys.modules)"
    call = [sys.executable, "-c", script, "trends", "--source", tmp_path, "--out", tmp_path]
    modules = set(subprocess.run(call, capture_output=True, text=True, check=True).stdout.split())
    assert not modules & {"polars", "scipy", "numpy", "prefect", "gcsfs"}


def test_each_point_opens_its_report_and_an_outage_is_marked(trends, bucket):
    outage = v2("down", "2027-01-02", "FAIL", suites={}, unreachable={"prod": "HTTP 503"})
    for source, way in {"runs": "../runs", bucket: f"https://storage.cloud.google.com/{bucket[5:]}"}.items():
        put(source, **{"a b": v2("well"), "down": outage})
        for name in ("a b", "down"):
            (Location(source) / "T0" / name / "report.html").write(b"")
        trends(source=source)
        (chart,) = (one for one in Path("out/trends.html").read_text().split("<figure>") if "T0 · prod<br>" in one)
        chart = chart.partition("</figure>")[0]
        assert re.findall('href="(.*?)"', chart) == [f"{way}/T0/{name}/report.html" for name in ("a%20b", "down")]
        assert "FAIL</span> no answers in the last of 2" in chart and "down · unreachable" in chart
        assert chart.count("∅") == 1 and "PASS" not in chart


def test_the_line_of_one_reference_stays_where_it_is(trends):
    def against(reference, day, change):
        changes = {"prod": {"items": {"against": "the reference", "change_in_accuracy": change}}}
        return v2(str(day), f"2027-01-0{day}", pinned_reference=reference, changes=changes)

    put("runs", a=against("first", 1, -0.05), b=against("first", 2, -0.06), c=against("second", 3, -0.1))
    assert [point["reference"][0] for point in trends()[0]["series"]["T0/items/prod"]] == [0.8, 0.8, 0.85]
