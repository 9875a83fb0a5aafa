"""dgem-matrix schema"""

import argparse
import json
import pkgutil

from dgem_matrix.cases.records import NOTES
from dgem_matrix.definition.loader import DATA

MODELS = {
    "matrix": "definition.model:Matrix",
    "case": "cases.files:CaseEntry",
    "golden-case": "cases.golden.entry:GoldenEntry",
    "models": "sweep.models:Config",
    "ledger": "sweep.ledger:Ledger",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", choices=[*MODELS, "summary"], help="the kind of file")


def schema_text(name: str) -> str:
    if name == "summary":
        return (DATA / "schemas/summary.json").read_text()
    model = pkgutil.resolve_name(f"dgem_matrix.{MODELS[name]}")
    schema = model.model_json_schema(mode="serialization" if name == "ledger" else "validation")
    if name.endswith("case"):  # the readers take these before the model sees a case
        schema["properties"] = {key: {} for key in ("id", *NOTES)} | schema["properties"]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


def execute(args: argparse.Namespace) -> int:
    print(schema_text(args.file), end="")
    return 0
