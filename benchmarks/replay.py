"""Replay's gate on real models' recorded texts. Usage: python benchmarks/replay.py FOLDER_WITH_recorded.json.gz"""

import gzip
import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from dgem_matrix.engine.loader import as_matrix
from dgem_matrix.gates.replies import check_replies
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.store.manifest import Manifest

SAMPLES = 100


def verdict(theirs: list[list[str]], ours: list[list[str]]) -> str:
    """Each side is runs of texts."""
    matrix = as_matrix(
        {"version": "log", "tiers": {"T1": ["log"]}, "suites": {"log": {"kind": "golden", "file": "log"}}}
    )
    header = {"matrix_version": "log", "tier": "T1", "baseline": "old", "targets": [{"name": "old"}, {"name": "new"}]}
    manifest = Manifest.model_validate({"run_id": "recorded", "matrix": header})
    scores = RunScores(manifest, manifest.header, matrix, lambda suite: {})
    for name, runs in {"old": theirs, "new": ours}.items():
        scores.replies["log", name] = {
            run: [
                {"case": str(case), "status": 200, "output": text, "unchecked": True} for case, text in enumerate(texts)
            ]
            for run, texts in enumerate(runs, 1)
        }
    finding = check_replies(scores, "new")
    return finding.verdict if finding else ""


def chosen(runs: list[list[str]], cases: list[int]) -> list[list[str]]:
    return [[texts[case] for case in cases] for texts in runs]


def cut_short(runs: list[list[str]], share: float, draw: Random) -> list[list[str]]:
    """With no `finish_reason` to show it."""
    return [
        [text[: int(len(text) * draw.uniform(0.2, 0.8))] if draw.random() < share else text for text in texts]
        for texts in runs
    ]


def main() -> None:
    recorded = json.loads(gzip.decompress(Path(sys.argv[1], "recorded.json.gz").read_bytes()))
    sets = {name: found["texts"] for name, found in recorded.items() if "texts" in found}
    repeated = [runs for runs in sets.values() if len(runs) >= 6]
    before, after = (runs for name, runs in sets.items() if name.startswith("newsletter_grice"))
    both = [[text for runs in repeated for text in runs[run]] for run in range(min(map(len, repeated)))]
    draw = Random(0)

    def split(size: int, runs: int) -> tuple[list[list[str]], list[list[str]]]:
        dealt = chosen(draw.sample(both, 2 * runs), draw.sample(range(len(both[0])), size))
        return dealt[:runs], dealt[runs:]

    def changed(size: int) -> str:
        cases = draw.sample(range(len(before[0])), size)
        return verdict(chosen(before, cases), chosen(after, cases))

    def cut(runs: int) -> str:
        theirs, ours = split(500, runs)
        return verdict(theirs, cut_short(ours, 0.02, draw))

    trials: dict[str, Callable[[], str]] = {
        **{
            f"no change, {size} cases x {runs}": partial(lambda *shape: verdict(*split(*shape)), size, runs)
            for size, runs in ((30, 3), (300, 2), (300, 3))
        },
        "a prompt change, 30 cases x 2": partial(changed, 30),
        **{f"2% of replies cut short, 500 cases x {runs}": partial(cut, runs) for runs in (1, 3)},
    }
    for name, trial in trials.items():
        print(f"{name}: {dict(Counter(str(trial()) for _ in range(SAMPLES)))}", flush=True)


if __name__ == "__main__":
    main()
