"""More options than a dgem server takes in one question, one of them a catch-all."""

from dgem_matrix.cases.builtin.draw import Draft, Draw, generate, wording
from dgem_matrix.cases.model import Case, Question

_CATCH_ALL = "out_of_scope"
_OUT_OF_SCOPE_SHARE = 0.2


def _request(draw: Draw, right: str, text: str) -> Draft:
    words = wording("wide")
    options = {name: about for name, (about, _) in words["intents"].items()} | {_CATCH_ALL: words["catch_all"]}
    question = Question("intent", "choice", words["question"], dict(draw.shuffled(options.items())), right)
    return {"request": draw.say(words["greeting"] + text)}, (question,)


def _in_scope(draw: Draw, turn: int) -> Draft:
    intents = wording("wide")["intents"]
    right = list(intents)[turn % len(intents)]
    return _request(draw, right, intents[right][1])


def _out_of_scope(draw: Draw, turn: int) -> Draft:
    requests = wording("wide")["unsupported"]
    return _request(draw, _CATCH_ALL, requests[turn % len(requests)])


def build(seed: int, count: int, prefix: str) -> list[Case]:
    outside = round(count * _OUT_OF_SCOPE_SHARE)
    inside = generate({"in": _in_scope}, seed, count - outside, f"{prefix}-in")
    return inside + generate({"oos": _out_of_scope}, seed, outside, f"{prefix}-oos")
