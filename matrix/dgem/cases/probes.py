"""The adapter's probes: requests that a bare dgem server would refuse, each with an obvious answer."""

from dataclasses import dataclass

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording

WIDTHS = (27, 41, 61, 101, 151, 255)


@dataclass(frozen=True)
class Probe:
    case: Case
    info_only: bool = False  # a known gap of the adapter
    may_refuse: bool = False  # longer than many a context; the refusal must then be one that the kit understands


def _wide(name: str, fillers: int, **more: str) -> Case:
    words = wording("probes")
    options = {f"opt_{number:03}": words["filler"].format(number=number) for number in range(fillers)}
    criteria = dict(sorted((options | more | {"refund_request": words["right"]}).items()))
    question = Question("intent", "choice", words["intent"], criteria, "refund_request")
    return Case(name, {"message": words["message"]}, (question,))


def probes() -> list[Probe]:
    words = wording("probes")
    properties = enumerate(words["properties"].items())
    batch = tuple(Question(f"q{index:02}", "noul", asked, expected=gold) for index, (asked, gold) in properties)
    colours = {"red": [255, 0, 0], "blue": [0, 0, 255], "green": {"rgb": [0, 255, 0]}}
    colour = Question("color", "choice", words["colour"], colours, "red")
    unsupported = Question("q", "noul", words["task"], words["unsupported"], "yes")
    filler = [words["finance"]] * 700
    figure = Question("q", "noul", words["figure_question"], expected="yes")
    subject = Question("q", "noul", words["subject_question"])
    return [
        *(Probe(_wide(f"wide_{width}", width - 1)) for width in WIDTHS),
        Probe(Case("batch_12q", {"message": words["note"]}, batch)),
        Probe(Case("criteria_objects", {"swatch": words["swatch"]}, (colour,))),
        Probe(Case("noul_criteria", {key: words[key] for key in ("context", "response")}, (unsupported,)), True),
        Probe(_wide("wide_catchall_151", 149, out_of_scope=words["catch_all"]), True),
        Probe(Case("long_9k", {"document": " ".join([*filler, words["figure"], *filler])}, (figure,)), may_refuse=True),
        Probe(Case("context_refusal", {"document": " ".join([words["finance"]] * 2400)}, (subject,)), may_refuse=True),
    ]


def known_answers() -> list[Case]:
    return [probe.case for probe in probes()]
