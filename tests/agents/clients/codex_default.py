"""Codex with its own provider and default model, which differ from `codex.py` on the wire.

Tools sit in namespaces inside an input item, commands run through the free-form `exec` tool, and
compaction yields an opaque item.
"""

import json

from clients import codex_wire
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

    def work(self, path):
        arguments = json.dumps({"cmd": f"cat {path}", "login": False})
        return call("exec", input=f"text((await tools.exec_command({arguments})).output)")

    def delegate(self, task):
        spawn = call("collaboration.spawn_agent", task_name="survey", message=task, fork_turns="none")
        return [spawn, call("collaboration.wait_agent", timeout_ms=60_000)]

    def follow_up(self, request):
        return None

    def encode(self, request, reply):
        return codex_wire.compaction() if _wants_compaction(request) else codex_wire.render(reply)


def _wants_compaction(request):
    return any(item.get("type") == "compaction_trigger" for item in request["body"]["input"])
