"""The gate on cases that the user marked `critical`: one that breaks is enough."""

import polars as pl

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.gates.wording import on_answers
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.text import counted, some


def check_critical(scores: RunScores, target: str) -> Finding | None:
    broken, doubtful, count = list[str](), list[str](), 0
    for suite in scores.matrix.scored:
        if not (sides := scores.with_baseline(suite, target)) or not sides[1]["critical"].any():
            continue
        theirs, ours = sides
        before = dict(theirs.group_by("case").agg(pl.col("accurate").mean()).iter_rows())
        now = ours.filter("critical").group_by("case").agg(pl.col("accurate").fill_null(False).mean()).sort("case")
        count += now.height
        for case, share in now.iter_rows():
            held = before.get(case) or 0
            if held > 0.5 > share:  # 2 of 3 against 1 of 3 is what a case that is right by luck shows
                (broken if held - share > 0.5 else doubtful).append(case)
    if broken:
        return on_answers(Verdict.FAIL, f"{counted(len(broken), 'critical case')} broke: {some(broken)}")
    if doubtful:
        return on_answers(
            Verdict.REVIEW,
            f"{counted(len(doubtful), 'critical case')} failed in most repeats, and sometimes on the baseline: "
            f"{some(doubtful)}",
        )
    return Finding(Verdict.PASS, f"none of {counted(count, 'critical case')} broke") if count else None
