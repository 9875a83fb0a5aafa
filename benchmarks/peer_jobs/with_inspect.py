"""The job of benchmarks/peers.py in Inspect: both models at once, with no display."""

import sys

import inspect_ai
from inspect_ai.dataset import json_dataset
from inspect_ai.model import get_model
from inspect_ai.scorer import includes

url, cases, trials, in_flight = sys.argv[1:]
task = inspect_ai.Task(json_dataset(cases), scorer=includes(), epochs=int(trials))
models = [get_model(f"openai-api/{name}/{name}", base_url=f"{url}/v1", api_key="none") for name in ("a", "b")]
logs = inspect_ai.eval(task, models, max_connections=int(in_flight) // 2, display="none")
sys.exit(any(log.status != "success" for log in logs))
