"""What the client must see of a turn: one well-formed reply, with nothing of the proxy's in it."""

import json
from dataclasses import dataclass

from conversation import ITEM_WORD, PLAN_TOOL, Turn
from harness import Json


@dataclass
class Reply:
    text: str
    # Id, name and arguments.
    calls: list[tuple[str, str, Json]]
    # Prompt and completion.
    tokens: tuple[int, int]


def check_turn(api: str, mode: str, turn: Turn, report: Json) -> Reply:
    everything = json.dumps(report)
    for hidden in (PLAN_TOOL, "plan-status", ITEM_WORD):
        assert hidden not in everything

    api = api.removeprefix("azure-").removesuffix("-chained")
    read, check_stream = _DIALECTS[api]
    reply = read(report["reply"])
    if mode != "unstreamed":
        check_stream(report["events"], reply)

    texts = [text for round_ in turn.rounds if (text := round_.joined("text"))]
    if api in ("chat", "gemini", "ollama"):
        assert reply.text == "\n\n".join(texts)
    else:
        # Separate blocks need no blank line between them.
        assert reply.text.replace("\n\n", "") == "".join(texts)
    last = turn.rounds[-1]
    assert [call[1:] for call in reply.calls] == [call for call in last.calls() if call[0] != PLAN_TOOL]
    assert reply.tokens == (last.prompt_tokens, sum(round_.completion_tokens for round_ in turn.rounds))
    return reply


def _read_chat(completion: Json) -> Reply:
    message, usage = completion["choices"][0]["message"], completion["usage"]
    assert message["role"] == "assistant"
    calls = [
        (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls") or []
    ]
    return Reply(message["content"] or "", calls, (usage["prompt_tokens"], usage["completion_tokens"]))


def _check_chat_stream(chunks: list[Json], reply: Reply) -> None:
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    assert len({chunk["id"] for chunk in chunks}) == 1
    assert [role for choice in choices if (role := choice["delta"].get("role"))] == ["assistant"]
    finishes = [finish for choice in choices if (finish := choice.get("finish_reason"))]
    assert finishes == ["tool_calls" if reply.calls else "stop"]


def _read_response(response: Json) -> Reply:
    output, usage = response["output"], response["usage"]
    assert response["status"] == "completed"
    text = "".join(part["text"] for item in _of_type("message", output) for part in item["content"])
    calls = [(c["call_id"], c["name"], json.loads(c["arguments"])) for c in _of_type("function_call", output)]
    return Reply(text, calls, (usage["input_tokens"], usage["output_tokens"]))


def _check_response_stream(events: list[Json], reply: Reply) -> None:
    assert _of_type("response.created", events) == events[:1]
    assert _of_type("response.completed", events) == events[-1:]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert len({event["response"]["id"] for event in events if "response" in event}) == 1
    output = list(enumerate(item["id"] for item in events[-1]["response"]["output"]))
    for kind in ("response.output_item.added", "response.output_item.done"):
        assert [(event["output_index"], event["item"]["id"]) for event in _of_type(kind, events)] == output
    assert "".join(event["delta"] for event in _of_type("response.output_text.delta", events)) == reply.text


def _read_message(message: Json) -> Reply:
    content, usage = message["content"], message["usage"]
    text = "".join(block["text"] for block in _of_type("text", content))
    calls = [(block["id"], block["name"], block["input"]) for block in _of_type("tool_use", content)]
    return Reply(text, calls, (usage["input_tokens"], usage["output_tokens"]))


def _check_message_stream(events: list[Json], reply: Reply) -> None:
    assert _of_type("message_start", events) == events[:1]
    assert _of_type("message_stop", events) == events[-1:]
    stop_reasons = [event["delta"]["stop_reason"] for event in _of_type("message_delta", events)]
    assert stop_reasons == ["tool_use" if reply.calls else "end_turn"]
    started = [event["index"] for event in _of_type("content_block_start", events)]
    stopped = [event["index"] for event in _of_type("content_block_stop", events)]
    assert started == stopped == list(range(len(started)))


def _read_gemini(reply: Json) -> Reply:
    parts, usage = reply["parts"], reply["usage"]
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    calls = [("", call["name"], call["args"]) for part in parts if (call := part.get("function_call"))]
    return Reply(text, calls, (usage["prompt_token_count"], usage["candidates_token_count"]))


def _check_gemini_stream(chunks: list[Json], _: Reply) -> None:
    assert len({chunk["response_id"] for chunk in chunks}) == 1
    finishes = [chunk["candidates"][0].get("finish_reason") for chunk in chunks]
    assert finishes == [None] * (len(chunks) - 1) + ["STOP"]


def _read_ollama(reply: Json) -> Reply:
    message, last = reply["message"], reply["last"]
    calls = [("", call["function"]["name"], call["function"]["arguments"]) for call in message["tool_calls"]]
    return Reply(message["content"], calls, (last["prompt_eval_count"], last["eval_count"]))


def _check_ollama_stream(chunks: list[Json], _: Reply) -> None:
    assert [chunk["done"] for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


def _of_type(kind: str, objects: list[Json]) -> list[Json]:
    return [candidate for candidate in objects if candidate["type"] == kind]


_DIALECTS = {
    "chat": (_read_chat, _check_chat_stream),
    "responses": (_read_response, _check_response_stream),
    "messages": (_read_message, _check_message_stream),
    "gemini": (_read_gemini, _check_gemini_stream),
    "ollama": (_read_ollama, _check_ollama_stream),
}
