"""Codex with its own provider and default model, which differ from `codex.py` on the wire.

Tools sit in namespaces inside an input item, commands run through the free-form `exec` tool, and
compaction yields an opaque item. The scripted upstream renders none of these, so this file does.
"""

import json
import uuid

from clients.base import call
from clients.codex import SETTINGS, Codex


class CodexDefault(Codex):
    title = "Codex, default provider"
    todo_tools = ()

    def configure(self, base_url):
        self.write_file(".codex/config.toml", f'{SETTINGS}openai_base_url = "{base_url}/v1"\n')
        return {"CODEX_API_KEY": "dummy"}

    def classify(self, request):
        return "summary" if _wants_compaction(request) else "turn"

    def is_sub_agent(self, request, task):
        return "x-codex-parent-thread-id" in request["headers"]

    def work(self, path):
        arguments = json.dumps({"cmd": f"cat {path}", "login": False})
        return call("exec", input=f"text((await tools.exec_command({arguments})).output)")

    def delegate(self, task):
        spawn = call("collaboration.spawn_agent", task_name="survey", message=task, fork_turns="none")
        return [spawn, call("collaboration.wait_agent", timeout_ms=60_000)]

    def encode(self, request, reply):
        if _wants_compaction(request):
            items = [{"type": "compaction", "id": _id("cmp"), "encrypted_content": _id("opaque")}]
        elif any("call" in part for part in reply["parts"]):
            items = [_item(part) for part in reply["parts"] if "reasoning" not in part]
        else:
            return reply
        body = _stream(items, reply.get("prompt_tokens") or 1000)
        return {"status": 200, "headers": [["content-type", "text/event-stream"]], "body": body}


def _wants_compaction(request):
    return any(item.get("type") == "compaction_trigger" for item in request["body"]["input"])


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


def _stream(items, prompt_tokens):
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
    return "".join(
        f"event: {event['type']}\ndata: {json.dumps(event | {'sequence_number': number})}\n\n"
        for number, event in enumerate(events)
    )
