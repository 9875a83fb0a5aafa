"""Mocks of what hosted APIs and servers are reported to do. Each is a healthy model behind its provider's habits."""

import itertools
import json
import time
import uuid

from tests.support.scripted import chat_reply

KEY = "a-good-key-for-a-mock"
LIMITS = ("max_tokens", "max_completion_tokens")


def error(status, message, /, **more):
    return status, {"error": {"message": message} | more}


def said(body):
    """It adds one to a number, and answers A to a lettered choice."""
    text = body["messages"][-1]["content"]
    return str(int(text.split()[0]) + 1) if text.endswith(" + 1") else "A"


def stamped(reply):
    return reply | {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": "m"}


def plain(body):
    tokens = [{said(body): 0.9, "B": 0.1}] if body.get("logprobs") else None
    return 200, stamped(chat_reply(said(body), tokens))


def is_too_short_to_reason(body):
    return any(body.get(limit, 1000) < 100 for limit in LIMITS)


def openai_reasoning(body):
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens' is not supported with this model.", param="max_tokens")
    if body.get("temperature", 1) != 1:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if body.get("logprobs"):
        return error(403, "You are not allowed to request logprobs from this model")
    if body.get("max_completion_tokens") == 1:
        return error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    return (200, stamped(chat_reply("", finish="length"))) if is_too_short_to_reason(body) else plain(body)


def openai_reasoning_strict(body):
    """Some models refuse every limit that their reasoning does not fit in."""
    if "max_tokens" not in body and is_too_short_to_reason(body):
        return error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    return openai_reasoning(body)


def azure(body):
    if body.get("top_logprobs", 0) > 5:
        return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    return plain(body)


def anthropic(body):
    return plain(body | {"logprobs": False})


def openrouter():
    count = itertools.count()
    return lambda body: plain(body) if next(count) else (200, error(502, "Provider returned error", code=502)[1])


def vllm_reasoning(body):
    if is_too_short_to_reason(body):
        reply = chat_reply(None, finish="length")
    else:
        thought = [{"<think>": 1}, {"A": 0.6, "B": 0.4}, {"?": 1}, {"</think>": 1}]
        tokens = [*thought, {said(body): 0.9, "B": 0.1}, {"<|im_end|>": 1}]
        reply = chat_reply(said(body), tokens if body.get("logprobs") else None)
    reply["choices"][0]["message"]["reasoning_content"] = "A?"
    return 200, stamped(reply)


def tgi(body):
    if (asked := body.get("top_logprobs", 0)) > 5:
        words = f"Input validation error: `top_n_tokens` must be >= 0 and <= 5. Given: {asked}"
        return 422, {"error": words, "error_type": "validation"}
    return 200, plain(body)[1] | {"id": ""}


def mistral(body):
    if "logprobs" in body:
        return 422, {"object": "error", "message": {"detail": [{"type": "extra_forbidden", "loc": ["logprobs"]}]}}
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "B, or 0?"}]}
    if is_too_short_to_reason(body):
        return 200, stamped(chat_reply([thought], finish="length"))
    return 200, stamped(chat_reply([thought, {"type": "text", "text": said(body)}]))


def gemini(body):
    if "logprobs" in body:
        return 400, [error(400, 'Invalid JSON payload received. Unknown name "logprobs"', code=400)[1]]
    return plain(body)


def litellm(model=plain, header=True, obeys=True):
    kept = {}

    def answer(body):
        key = json.dumps({name: value for name, value in body.items() if name != "cache"})
        if key in kept and not (obeys and body.get("cache") == {"no-cache": True}):
            return *kept[key], {"x-litellm-cache-key": "586bf3f3"} if header else {}
        kept[key] = model(body)
        return kept[key]

    return answer


def ollama(body):
    """With a context of 2,048 tokens."""
    tokens = sum(len(message["content"]) for message in body["messages"]) // 4
    return 200, plain(body)[1] | {"usage": {"prompt_tokens": min(tokens, 2048), "completion_tokens": 1}}


def one_id(body):
    return 200, plain(body)[1] | {"id": "chatcmpl-1", "created": 1}


def hosted(answer, name=""):
    """A script that wants the key where that provider does."""

    def script(request):
        if name == "azure" and not request.path.endswith("/deployments/d/chat/completions?api-version=2024-10-21"):
            return error(404, "Resource not found")
        header, wanted = ("api-key", KEY) if name == "azure" else ("authorization", f"Bearer {KEY}")
        if request.headers[header] != wanted or (name == "anthropic" and request.method == "GET"):
            return error(401, "Invalid bearer token", type="authentication_error")
        return (200, {"data": [{"id": "m"}]}) if request.method == "GET" else answer(request.json)

    return script


def providers():
    """Fresh scripts, by name."""
    stateless = (openai_reasoning, openai_reasoning_strict, azure, anthropic, vllm_reasoning, tgi, mistral, gemini)
    answers = {answer.__name__: answer for answer in (plain, *stateless, ollama, one_id)}
    answers |= {"openrouter": openrouter(), "litellm": litellm()}
    return {name: hosted(answer, name) for name, answer in answers.items()}


def place(name, server):
    """With no option beyond the key and the model."""
    if name == "azure":
        return f"{server.url}/openai/deployments/d?api-version=2024-10-21#key_env=MOCK_KEY&key_header=api-key"
    return f"{server.url}#key_env=MOCK_KEY&model=m"
