"""Run directories built from rows, with no server."""

import json

from dgem_matrix.engine.judge import judge
from dgem_matrix.engine.loader import as_matrix
from dgem_matrix.reports.publish import publish
from dgem_matrix.scoring.run import score_run
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.manifest import Manifest, Step, StepRecord

ACCURACY = {"kind": "systemone", "accuracy": True}
UNANSWERED = {"e": (500, "boom"), "r": (422, "at most 26 options"), "n": ("n/a", ""), "t": ("truncated", "cut off")}


def row(number, mark="+", **fields):
    """`+` is right; `-` and `x` are two wrong answers; the other marks are those of UNANSWERED."""
    asked = {"id": f"c{number}", "case": f"c{number}", "qid": "q", "suite": "block", "expected": "+"}
    if mark in UNANSWERED:
        return asked | dict(zip(("status", "error"), UNANSWERED[mark], strict=True)) | fields
    shares = {label: 0.8 if label == mark else 0.1 for label in "+-x"}
    answer = {"status": 200, "actual": mark, "accurate": mark == "+", "confidence": 0.8, "probabilities": shares}
    return asked | answer | fields


def answers(marks, **fields):
    """A receipt with one row for each mark."""
    return {"kind": "systemone", "cases": [row(number, mark, **fields) for number, mark in enumerate(marks)]}


class Run:
    """A candidate `new` and, unless `baseline` is None, a baseline. Further keywords go to the matrix."""

    def __init__(self, path, suites=None, baseline="old", rule="v2", **matrix):
        suites = suites or {"items": ACCURACY}
        self.matrix = as_matrix(
            {"version": "own", "rule": rule, "tiers": {"T1": list(suites)}, "suites": suites} | matrix
        )
        targets = [{"name": name} for name in ("new", baseline) if name]
        header = {"matrix_version": "own", "tier": "T1", "suites": list(suites), "targets": targets, "plan": []}
        manifest = Manifest(run_id="built", matrix=header | {"baseline": baseline})
        self.directory, self.header = RunDirectory.create(path, manifest, self.matrix), manifest.header

    def add(self, suite, perm=None, **runs_by_target):
        """A run is a receipt, a string of marks, an exception (it crashed) or None (it never ran); or give a list."""
        for target, runs in runs_by_target.items():
            for number, result in enumerate(runs if isinstance(runs, list) else [runs], 1):
                step = Step(suite, target, number, perm)
                self.header.plan.append(StepRecord(**step.fields))
                if isinstance(result, Exception):
                    self.directory.add_failure(step, str(result))
                elif result is not None:
                    receipt = answers(result) if isinstance(result, str) else result
                    self.directory.add_receipt(step, self.matrix.suites[suite].kind, receipt, 0)
        return self

    def summary(self):
        return json.loads(self.publish().summary.encode())

    def publish(self):
        self.directory.save()
        scores = score_run(self.directory, self.matrix)
        return publish(self.directory, scores, judge(scores))

    def verdicts(self):
        """The candidate's verdict by gate and under "overall". Its gates' details are left in `details`."""
        summary = self.summary()
        gates = [gate for gate in summary["gates"] if gate["target"] == "new"]
        self.details = {gate["gate"]: gate["detail"] for gate in gates}
        return {gate["gate"]: gate["verdict"] for gate in gates} | {"overall": summary["overall"]["new"]}
