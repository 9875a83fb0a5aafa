"""The 20 requests of the contract suite, each with what a healthy server answers."""

import base64
import io
from dataclasses import dataclass

from dgem_matrix.cases import ticket
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.wording import wording
from dgem_matrix.client.target import Target
from dgem_matrix.dgem import chat, systemone
from dgem_matrix.jsonio import Json, present


@dataclass(frozen=True)
class Call:
    name: str
    path: str
    body: Json | bytes
    status: int = 200
    labels: dict[str, str] | None = None


def drawn_picture() -> str:
    from PIL import Image, ImageDraw

    image, file = Image.new("RGB", (448, 448), "white"), io.BytesIO()
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((150, 300, 330, 350), radius=12, fill="royalblue")
    draw.text((240, 325), "Send", fill="white", anchor="mm", font_size=24)
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _schemas(*ids: str) -> list[Json]:
    return [chat.question_schema(question) for question in ticket.questions(*ids)]


def _mirrored(question: Json) -> Json:
    mirror = question | {"id": f"{question['id']}__rev"}
    if question["type"] == "boolean":
        return mirror | {"type": "choice", "options": [{"name": name, "description": name} for name in ("no", "yes")]}
    return mirror | {key: question[key][::-1] for key in ("options", "levels") if key in question}


def _pick(count: int) -> list[Json]:
    options = [{"name": f"opt_{index:02}", "description": f"filler number {index}"} for index in range(count)]
    return [{"id": "pick", "type": "choice", "instructions": "Pick one.", "options": options}]


def _chat_calls(target: Target, picture: str) -> list[Call]:
    words = wording("ticket")
    triage = _schemas("urgent", "team", "sentiment")
    billing, refund = _schemas("billing", "refund")
    follow_up = {"depends_on": ["billing_issue"], "ask_if": {"billing_issue": ["yes"]}}
    shown: list[Json] = [
        {"type": "text", "text": chat.state_text({"note": words["ticket"]})},
        {"type": "image_url", "image_url": {"url": picture}},
    ]

    def call(
        name: str, questions: list[Json], status: int = 200, parts: list[Json] | None = None, **more: object
    ) -> Call:
        schema = {"instructions": words["triage"], "samples": 1, "think": 0, "questions": questions} | more
        content = parts or chat.state_text({"ticket": words["ticket"]})
        return Call(name, chat.PATH, chat.envelope(present(**schema), content, target), status)

    image = call("image_s1", _schemas("has_button", "dominant_color"), parts=shown, instructions=words["picture"])
    return [
        call("triage_s1", triage),
        call("triage_s4", triage, samples=4),
        call("samples_string", triage, samples="4"),
        call("default_samples", triage, samples=None),
        call("mirror_s1", [*triage, *map(_mirrored, triage)]),
        call("think120", _schemas("department", "requires_new_category"), instructions=words["routing"], think=120),
        *([image] if target.takes_images else []),
        call("choice_26", _pick(26)),
        call("choice_27_error", _pick(27), 400),
        call("depends_on_2reads", [billing | {"id": "billing_issue"}, refund | follow_up]),
        call("unknown_type_error", [{"id": "a", "type": "banana", "instructions": "?"}], 400),
        call("empty_questions_error", [], 400),
        Call("invalid_json_error", chat.PATH, b"{not json", 400),
    ]


def calls(target: Target, picture: str) -> list[Call]:
    plain = Case("systemone", {"ticket": wording("ticket")["ticket"]}, ticket.questions("urgent", "billing"))
    direct = [
        Call(
            case.id,
            systemone.PATH,
            {"model": "dgemma"} | target.protocol.encode(case, target).body,
            labels={question.id: question.expected for question in case.questions if question.expected} or None,
        )
        for case in (plain, *ticket.multilingual())
    ]
    return [*_chat_calls(target, picture), *direct]
