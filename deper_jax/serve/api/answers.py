"""Completions and errors, in the forms that the protocol gives them."""

import re
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from deper_jax.models.vlm.describing import CountedDescription
from deper_jax.serve.api.questions import ApiError, Question

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def completion(question: Question, texts: Sequence[CountedDescription]) -> dict[str, Any]:
    choices = []
    for index, text in enumerate(texts):
        content, reason = _ended(text, question.stops)
        message = {"role": "assistant", "content": content, "refusal": None}
        choices.append(
            {"index": index, "message": message, "logprobs": None, "finish_reason": reason}
        )
    read, written = texts[0].prompt_tokens, sum(text.reply_tokens for text in texts)
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": question.model,
        "choices": choices,
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def events(question: Question, whole: dict[str, Any]) -> Iterator[bytes]:
    """A completion as server-sent events, with one for each word."""
    with_usage = bool(question.stream_options and question.stream_options.include_usage)
    head = {name: whole[name] for name in ("id", "created", "model")}
    head |= {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})

    def event(**fields: Any) -> bytes:
        return b"data: %b\n\n" % msgspec.json.encode(head | fields)

    for choice in whole["choices"]:
        words = re.findall(r"\s*\S+|\s+", choice["message"]["content"])
        part = {"index": choice["index"], "logprobs": None, "finish_reason": None}
        for delta in [{"role": "assistant", "content": ""}, *({"content": w} for w in words)]:
            yield event(choices=[part | {"delta": delta}])
        yield event(choices=[part | {"delta": {}, "finish_reason": choice["finish_reason"]}])
    if with_usage:
        yield event(choices=[], usage=whole["usage"])
    yield b"data: [DONE]\n\n"


def error_body(error: ApiError) -> dict[str, Any]:
    usual = "server_error" if error.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(error.status, usual)
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }


def _ended(text: CountedDescription, stops: Sequence[str]) -> tuple[str, str]:
    """The text up to any of `stops`, and the reason why it ends there."""
    if places := [text.index(stop) for stop in stops if stop in text]:
        return text[: min(places)], "stop"
    return str(text), "length" if text.truncated else "stop"
