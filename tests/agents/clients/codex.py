"""Codex, by `codex exec`, with a provider of its own."""

import json
import re
import shlex

from clients import codex_wire
from clients.base import NPM, Client, call, sections

SETTINGS = """\
model_auto_compact_token_limit = 100000
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
analytics.enabled = false
"""
PROVIDER = """\
model = "scripted"
model_provider = "local"
tools.update_plan.enabled = {todo}

[model_providers.local]
name = "local"
base_url = "{base_url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


class Codex(Client):
    title = "Codex, custom provider"
    package = "@openai/codex"
    reasons = True
    todo_tools = ("update_plan",)
    summary_marker = "CONTEXT CHECKPOINT COMPACTION"
    summary = sections("**Progress**", "**Decisions**", "**Constraints**", "**References**")

    def configure(self, base_url):
        config = SETTINGS + PROVIDER.format(base_url=base_url, todo=json.dumps(bool(self.todo_tool)))
        self.write_file(".codex/config.toml", config)
        return {"OPENAI_API_KEY": "dummy"}

    def command(self, mode, prompt, headers):
        session = [] if mode == "new" else [mode, headers["thread-id"]]
        return [NPM / "node_modules/.bin/codex", "exec", "--skip-git-repo-check", *session, prompt]

    def work(self, path):
        return call("exec_command", cmd=f"cat {path}", login=False)

    def overwrite(self, path, text):
        return call("exec_command", cmd=f"printf %s {shlex.quote(text)} > {path}", login=False)

    def write_todos(self, todos):
        plan = [{"step": todo["content"], "status": todo["status"]} for todo in todos]
        return [call("update_plan", plan=plan)]

    def delegate(self, task):
        return [call("multi_agent_v1.spawn_agent", message=task)]

    def follow_up(self, request):
        spawned = re.search(r'"agent_id":\s*"([^"]+)"', request["context"][-1]["text"])
        return spawned and call("multi_agent_v1.wait_agent", targets=[spawned[1]], timeout_ms=60_000)

    def is_sub_agent(self, request, task):
        return "x-codex-parent-thread-id" in request["headers"]

    def encode(self, request, reply):
        return codex_wire.render(reply)
