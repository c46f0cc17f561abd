"""The little of Chat Completions that the evaluation speaks."""

import json
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any

Json = dict[str, Any]

MAX_BODY_BYTES = 16 << 20
REPLY_SECONDS = 1800


class EvaluationError(Exception):
    """The run cannot go on. A model's mistake is a result, never this."""


class RefusedError(EvaluationError):
    def __init__(self, url: str, status: int, body: str) -> None:
        super().__init__(f"{url} answered {status}: {body[:500]}")
        self.status = status
        self.body = body


def complete(base_url: str, request: Json, headers: Mapping[str, str]) -> Json:
    url = f"{base_url.rstrip('/')}/chat/completions"
    post = urllib.request.Request(url, json.dumps(request).encode(), {"Content-Type": "application/json"})
    for name, value in headers.items():
        post.add_unredirected_header(name, value)
    try:
        with opener_for(url).open(post, timeout=REPLY_SECONDS) as response:
            body = response.read(MAX_BODY_BYTES)
    except urllib.error.HTTPError as error:
        with error:
            raise RefusedError(url, error.code, error.read(MAX_BODY_BYTES).decode(errors="replace")) from None
    except (OSError, HTTPException) as error:
        raise EvaluationError(f"no reply from {url}: {error}") from None
    try:
        reply: Json = json.loads(body)
        message_of(reply)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EvaluationError(f"{url} did not send a chat completion: {body[:200]!r}") from None
    return reply


def opener_for(url: str) -> urllib.request.OpenerDirector:
    is_local = urllib.parse.urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
    return urllib.request.build_opener(urllib.request.ProxyHandler({} if is_local else None))


def bearer(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def message_of(reply: Json) -> Json:
    """The reply as it goes back into a history."""
    message = reply["choices"][0]["message"]
    return {name: value for name, value in message.items() if value or name == "content"}


def reply_of(message: Json) -> Json:
    finish = "tool_calls" if calls_of(message) else "stop"
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }


def calls_of(message: Json) -> list[Json]:
    return message.get("tool_calls") or []


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def result(tool_call: Json, text: str) -> Json:
    return {"role": "tool", "tool_call_id": tool_call["id"], "content": text}


def saying(text: str) -> Json:
    return {"role": "assistant", "content": text}


def calling(*calls: Json) -> Json:
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def call(name: str, arguments: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
