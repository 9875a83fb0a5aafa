"""The job of benchmarks/peers.py in lm-eval at its quickest: one process, and no index of its own tasks."""

import sys
from pathlib import Path

import lm_eval
from lm_eval.tasks import TaskManager

url, _, _, in_flight = sys.argv[1:]
manager = TaskManager(include_path=str(Path(__file__).parent), include_defaults=False)
for model in ("a", "b"):
    arguments = {"model": model, "base_url": f"{url}/v1/chat/completions", "num_concurrent": int(in_flight)}
    lm_eval.simple_evaluate(
        "local-chat-completions", arguments, tasks=["golden"], task_manager=manager, apply_chat_template=True
    )
