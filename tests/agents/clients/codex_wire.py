"""Responses items that only Codex uses, and that the scripted upstream does not render."""

import json
import uuid


def compaction():
    return _streamed([{"type": "compaction", "id": _id("cmp"), "encrypted_content": _id("opaque")}], 1000)


def render(reply):
    """A reply as it is, unless it calls `exec` or a tool written `namespace.name`."""
    names = [part["call"]["name"] for part in reply["parts"] if "call" in part]
    if not any(name == "exec" or "." in name for name in names):
        return reply
    items = [_item(part) for part in reply["parts"] if "reasoning" not in part]
    return _streamed(items, reply.get("prompt_tokens") or 1000)


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _item(part):
    if "text" in part:
        content = [{"type": "output_text", "text": part["text"], "annotations": []}]
        return {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    namespace, _, name = part["call"]["name"].rpartition(".")
    arguments = part["call"]["arguments"]
    item = {"call_id": _id("call"), "name": name} | ({"namespace": namespace} if namespace else {})
    if name == "exec":
        return {"type": "custom_tool_call", "id": _id("ctc"), **item, **arguments}
    return {"type": "function_call", "id": _id("fc"), **item, "arguments": json.dumps(arguments)}


def _streamed(items, prompt_tokens):
    response = {"id": _id("resp"), "object": "response", "status": "in_progress", "output": []}
    usage = {"input_tokens": prompt_tokens, "output_tokens": 50, "total_tokens": prompt_tokens + 50}
    events = [
        {"type": "response.created", "response": response},
        *(
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for index, item in enumerate(items)
            for stage in ("added", "done")
        ),
        # Like Codex's own backend, this leaves the final `output` empty.
        {"type": "response.completed", "response": response | {"status": "completed", "usage": usage}},
    ]
    body = "".join(
        f"event: {event['type']}\ndata: {json.dumps(event | {'sequence_number': number})}\n\n"
        for number, event in enumerate(events)
    )
    return {"status": 200, "headers": [["content-type", "text/event-stream"]], "body": body}
