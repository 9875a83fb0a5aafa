"""Turns CLINC150's data_full.json into a matrix file and a case file: one choice among 150 intents per item.

CLINC150 is by Larson et al., "An Evaluation Dataset for Intent Classification and Out-of-Scope Prediction"
(EMNLP 2019), https://github.com/clinc/oos-eval, under CC BY 3.0. Its out-of-scope items are left out.
"""

import argparse
import json
import random
from pathlib import Path

MATRIX = {
    "version": "clinc150-1",
    "description": "A seeded sample of the CLINC150 test split (Larson et al., 2019; CC BY 3.0)",
    "tiers": {"T1": ["health", "intents"]},
    "suites": {
        "health": {"kind": "health"},
        "intents": {"kind": "labelled", "file": "clinc150.jsonl", "accuracy": True},
    },
}


def case_lines(items: list[tuple[str, str]], count: int, seed: int) -> list[str]:
    options = dict.fromkeys(sorted({intent for _, intent in items}))
    question = {"type": "choice", "instructions": "What does the user want?", "criteria": options}
    lines = []
    for row in sorted(random.Random(seed).sample(range(len(items)), count)):
        text, intent = items[row]
        case = {"id": f"test-{row}", "state": text, "questions": {"intent": question}, "expected": {"intent": intent}}
        lines.append(json.dumps(case, ensure_ascii=False) + "\n")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the path of data_full.json")
    parser.add_argument("out_dir", type=Path, help="the folder for matrix.json and clinc150.jsonl")
    parser.add_argument("--items", type=int, default=2000, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    args = parser.parse_args()
    try:
        items = [(text, intent) for text, intent in json.loads(args.data.read_bytes())["test"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{args.data}: cannot read CLINC150's `test` list: {error}")
    if not 1 <= args.items <= len(items):
        parser.error(f"--items takes 1 to {len(items)}")

    args.out_dir.mkdir(parents=True, exist_ok=True)
    (args.out_dir / "clinc150.jsonl").write_text("".join(case_lines(items, args.items, args.seed)), encoding="utf-8")
    (args.out_dir / "matrix.json").write_text(json.dumps(MATRIX, indent=2) + "\n", encoding="utf-8")
    print(args.out_dir / "matrix.json")


if __name__ == "__main__":
    main()
