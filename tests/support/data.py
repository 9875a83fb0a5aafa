"""A complete `--data-dir` for every tier of v1 and v2.

Whatever is generated here is a sample in a dataset's file format. It is model-labelled, none of it comes from that
dataset, and scores on it say nothing about a model.
"""

import gzip
import json
import shutil
from pathlib import Path

import polars as pl

from dgem_matrix.datasets.lock import lock
from dgem_matrix.datasets.sources import PARQUET
from tests.support.command import SAMPLES

INTENTS = [f"{thing}_{verb}" for thing in ("fan", "lamp", "radio", "heater", "blind", "kettle") for verb in (
    "start", "stop", "pause", "test", "reset")]  # fmt: skip
RELATIONS = ["entailment", "neutral", "contradiction"]
EMOTIONS = ["sadness", "joy", "love", "anger", "fear", "surprise"]


def write_parquet(file, rows, **class_names):
    """As Hugging Face's `datasets` writes it: a label column holds integers, and the metadata their names."""
    file.parent.mkdir(parents=True, exist_ok=True)
    features = {column: {"names": names, "_type": "ClassLabel"} for column, names in class_names.items()}
    pl.DataFrame(rows).write_parquet(file, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _request(intent):
    return " the ".join(reversed(intent.split("_")))


def _massive(folder, real_data):
    if real_data:
        folder.symlink_to((real_data / "massive").absolute())
        return
    for path in lock()["massive"]["files"]:
        split, language = path.removesuffix(".json.gz").split("/")
        rows = [
            {"id": str(n), "label": intent, "label_text": intent, "lang": language}
            | {"text": f"{_request(intent)} ({split} sample, {language})"}
            for n, intent in enumerate(INTENTS)
        ]
        (folder / split).mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode(), mtime=0))


def _xnli(folder, real_data):
    claims = ("The crate holds fruit.", "The crate came by ship.", "The crate is empty.")
    for language in {path.split("/")[0] for path in lock()["xnli"]["files"]}:
        if real_data:
            label = pl.col("label_text").replace_strict(RELATIONS, [0, 1, 2], return_dtype=pl.Int64)
            real = pl.read_ndjson(real_data / "xnli" / "test" / f"{language}.jsonl.gz")
            rows = real.select("premise", "hypothesis", label=label)
        else:
            rows = [
                {"premise": f"The crate holds {n + 2} pears ({language}).", "hypothesis": claims[n % 3], "label": n % 3}
                for n in range(30)
            ]
        write_parquet(folder / language / f"test{PARQUET}", rows, label=RELATIONS)


def _clinc150(folder, real_data):
    if real_data:
        splits = json.loads((real_data / "clinc150" / "data_full.json").read_bytes())
        pairs = splits["val"] + splits["oos_val"]
    else:
        pairs = [(f"{_request(intent)} {when}", intent) for intent in INTENTS for when in ("now", "later", "at noon")]
        pairs += [(f"who won the cup in {1950 + n}", "oos") for n in range(25)]
    names = list(dict.fromkeys(intent for _, intent in pairs))  # the publisher's are not sorted either
    rows = [{"text": text, "intent": names.index(intent)} for text, intent in pairs]
    write_parquet(folder / "plus" / f"validation{PARQUET}", rows, intent=names)


def _typed_row(n):
    def noul(truth):
        yes = 0.9 if truth else 0.2
        return {"label": str(truth).lower(), "noul": yes, "probabilities": {"true": yes, "false": 1 - yes}}

    def graded(labels, gold):
        return {"label": gold, "probabilities": {label: 0.8 if label == gold else 0.1 for label in labels}}

    vehicles, level = ("van", "bike", "lorry"), n // 3 % 3
    state = {"parcel": n, "days_late": n % 4, "dents": level, "vehicle": vehicles[n % 3], "signed": n % 2 == 0}
    questions = {
        "late": {"type": "noul", "instructions": "Is it late?", "criteria": {"true": "late", "false": "on time"}},
        "vehicle": {"type": "choice", "instructions": "What carried it?", "criteria": {v: f"a {v}" for v in vehicles}},
        "damage": {"type": "score", "instructions": "How many dents?", "criteria": ["none", "one", "two"]},
        "signed": {"type": "noul", "instructions": "Was it signed for?"},
        "intact": {"type": "noul", "instructions": "Is it free of dents?"},
    }
    gold = {
        "late": noul(n % 4 > 0),
        "vehicle": graded(vehicles, state["vehicle"]),
        "damage": graded("012", str(level)) | {"score": 0.7 * level + 0.3},
        "signed": noul(state["signed"]),
        "intact": noul(level == 0),
    }
    texts = {"state": json.dumps(state), "questions": json.dumps(questions), "gold": json.dumps(gold)}
    return {"id": f"sample-{n}", "workflow": ("delivery", "returns")[n % 2], **texts}


def _ragtruth_row(n):
    task, fact = ("Summary", "QA", "Data2txt")[n % 3], f"Ferry {n} has {n + 20} seats."
    conflict, baseless = n % 5 == 0, n % 7 == 0
    return {
        "id": str(n),
        "query": f"Describe ferry {n}." + f" {fact}" * (task == "Data2txt"),
        "context": "" if task == "Data2txt" else fact,
        "output": f"It has {n + 20 + conflict} seats." + " It was built in Oslo." * baseless,
        "task_type": task,
        "hallucination_labels_processed": {"evident_conflict": int(conflict), "baseless_info": int(baseless)},
    }


def data_folder(target: Path, real_data: Path | None) -> Path:
    """Real MASSIVE, XNLI and CLINC150 if `real_data` is given; samples for all else."""
    for name in ("dgem", "jevbench"):
        shutil.copytree(SAMPLES / name, target / name)
    _massive(target / "massive", real_data)
    _xnli(target / "xnli", real_data)
    _clinc150(target / "clinc150", real_data)
    feelings = [{"text": f"on day {n} i felt only {EMOTIONS[n % 6]}", "label": n % 6} for n in range(60)]
    write_parquet(target / "emotion" / "split" / f"test{PARQUET}", feelings, label=EMOTIONS)
    write_parquet(target / "typed" / "all" / f"test{PARQUET}", [_typed_row(n) for n in range(40)])
    write_parquet(target / "ragtruth" / "data" / f"train{PARQUET}", [_ragtruth_row(n) for n in range(240)])
    return target
