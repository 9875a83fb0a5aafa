"""The job of benchmarks/defaults.py in Inspect, with its own default concurrency and no display."""

import sys

import inspect_ai
from inspect_ai.dataset import json_dataset
from inspect_ai.model import get_model
from inspect_ai.scorer import includes

url, cases, trials = sys.argv[1:]
task = inspect_ai.Task(json_dataset(cases), scorer=includes(), epochs=int(trials))
logs = inspect_ai.eval(task, get_model("openai-api/a/a", base_url=f"{url}/v1", api_key="none"), display="none")
sys.exit(any(log.status != "success" for log in logs))
