"""Case files and scripted chat servers for `record` and `compare`."""

import json
from pathlib import Path

from tests.support.scripted import chat_reply


def write_lines(records, name="cases.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def sums(count=30):
    return [{"id": f"c{n}", "input": f"{n} + 1", "equals": str(n + 1)} for n in range(count)]


def last_message(request):
    return request.json["messages"][-1]["content"]


def chat_server(answer, models=("m",)):
    """A script. `answer(request)` gives a text, or all that a script may return."""

    def script(request):
        if request.method == "GET":
            return 200, {"data": [{"id": name} for name in models]}
        said = answer(request)
        return (200, chat_reply(said)) if isinstance(said, str) else said

    return script


def adds(request):
    return str(int(last_message(request).split()[-3]) + 1)
