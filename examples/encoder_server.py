"""A /v1/systemone server on a real sentence encoder: it picks the option whose text is most like the state."""

import argparse
import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
import onnxruntime
from aiohttp import web
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from pydantic import BaseModel, Field, JsonValue, ValidationError
from tokenizers import Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
MAX_OPTIONS = 255
MAX_QUESTIONS = 64
CACHED_OPTIONS = 20_000
TEMPERATURE = 0.04  # cosines lie close together; this spreads them into usable probabilities
RELATED = 0.3  # the cosine above which a yes/no question without descriptions is answered yes

Vector = NDArray[np.float64]


class Noul(BaseModel):
    type: Literal["noul"]
    instructions: JsonValue = None
    criteria: dict[str, JsonValue] | None = None


class Choice(BaseModel):
    type: Literal["choice"]
    criteria: dict[str, JsonValue] = Field(min_length=2, max_length=MAX_OPTIONS)


class Score(BaseModel):
    type: Literal["score"]
    criteria: list[JsonValue] = Field(min_length=2, max_length=MAX_OPTIONS)


class Decision(BaseModel):
    state: str | dict[str, JsonValue] | list[JsonValue] | float | bool
    questions: dict[str, Annotated[Noul | Choice | Score, Field(discriminator="type")]] = Field(
        min_length=1, max_length=MAX_QUESTIONS
    )


def text_of(value: object) -> str:
    """The values of a JSON document as running text, without its keys."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return " ".join(map(text_of, value))
    return "" if value is None else str(value)


class Encoder:
    """Embeds one text at a time, so that an answer never depends on what else was in a batch."""

    def __init__(self, onnx_file: str, threads: int) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            hf_hub_download(MODEL, onnx_file), options, providers=["CPUExecutionProvider"]
        )

    def embed(self, text: str) -> Vector:
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS))
        ids = np.array([tokens.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Vector = self._session.run(None, feed)[0][0].mean(axis=0, dtype=np.float64)
        return mean / np.linalg.norm(mean)


class Decider:
    def __init__(self, encoder: Encoder, truncate: int | None, noise: float) -> None:
        self._encoder = encoder
        self._embed_option = lru_cache(CACHED_OPTIONS)(encoder.embed)
        self._truncate = truncate
        self._noise = noise
        self._random = np.random.default_rng()

    def decide(self, decision: Decision) -> dict[str, Any]:
        state = self._encoder.embed(" ".join(text_of(decision.state).split()[: self._truncate]))
        return {name: self._answer(state, question) for name, question in decision.questions.items()}

    def _answer(self, state: Vector, question: Noul | Choice | Score) -> dict[str, Any]:
        cosines = self._cosines(state, question)
        logits = self._random.normal(list(cosines.values()), self._noise) / TEMPERATURE
        weights = np.exp(logits - logits.max())
        shares: dict[str, float] = dict(zip(cosines, (weights / weights.sum()).tolist(), strict=True))
        top = max(shares, key=shares.__getitem__)
        answer = {"type": question.type, "probabilities": shares, "confidence": shares[top]}
        if isinstance(question, Noul):
            return answer | {"noul": shares["true"]}
        if isinstance(question, Choice):
            return answer | {"choice": top}
        expected_level = sum(int(level) * share for level, share in shares.items())
        return answer | {"score": expected_level, "legend": dict(zip(shares, question.criteria, strict=True))}

    def _cosines(self, state: Vector, question: Noul | Choice | Score) -> dict[str, float]:
        def cosine(value: object) -> float:
            return float(state @ self._embed_option(text_of(value)))

        if isinstance(question, Choice):
            return {name: cosine([name.replace("_", " "), about]) for name, about in question.criteria.items()}
        if isinstance(question, Score):
            return {str(level): cosine(about) for level, about in enumerate(question.criteria)}
        sides = question.criteria or {}
        return {
            "true": cosine(sides.get("true") or question.instructions),
            "false": cosine(sides["false"]) if sides.get("false") else RELATED,
        }


def make_app(decider: Decider) -> web.Application:
    worker = ThreadPoolExecutor(max_workers=1)

    async def systemone(request: web.Request) -> web.Response:
        try:
            decision = Decision.model_validate_json(await request.read())
        except ValidationError as error:
            fault = error.errors()[0]
            message = f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}"
            return web.json_response({"error": {"message": message, "type": "validation_error"}}, status=422)
        answers = await asyncio.get_running_loop().run_in_executor(worker, decider.decide, decision)
        return web.json_response({"model": MODEL, "answers": answers})

    app = web.Application()
    app.router.add_post("/v1/systemone", systemone)
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--truncate", type=int, metavar="N", help="read only the first N words of the state")
    parser.add_argument("--onnx-file", default="onnx/model.onnx", help="or, say, onnx/model_quantized.onnx")
    parser.add_argument("--noise", type=float, default=0.0, help="standard deviation of noise added to each cosine")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for the model; default: %(default)s")
    args = parser.parse_args()
    if not (0 <= args.noise <= 1 and args.threads >= 1 and (args.truncate or 0) >= 0):
        parser.error("--noise takes 0 to 1, --threads 1 or more, and --truncate 0 or more")
    try:
        listener = socket.create_server((args.host, args.port))
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on {args.host}:{args.port}: {error}")

    app = make_app(Decider(Encoder(args.onnx_file, args.threads), args.truncate, args.noise))
    print(f"{MODEL} is ready at http://{args.host}:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


if __name__ == "__main__":
    main()
