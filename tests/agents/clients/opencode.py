"""opencode, by `opencode run`."""

import json

from clients.base import NPM, Client, call, sections

DISABLED = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]


class Opencode(Client):
    title = "opencode"
    package = "opencode-ai"
    program = "opencode"
    todo_tools = ("todowrite",)
    summary_marker = "You are a context summarization agent"
    summary = sections(
        "## Objective",
        "## Important Details",
        "## Work State\n### Completed",
        "### Active",
        "### Blocked",
        "## Next Move",
        "## Relevant Files",
    )
    side_markers = ("You are a title generator",)
    goes_on_after_compacting = True

    def configure(self, base_url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{base_url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 128_000, "output": 8_000}}},
        }
        settings = {
            "model": "local/scripted",
            "provider": {"local": provider},
            "permission": {"todowrite": "allow" if self.todo_tool else "deny"},
        }
        self.write_file(f"project/{self.program}.json", json.dumps(settings))
        return {f"{self.program.upper()}_DISABLE_{name}": "1" for name in DISABLED}

    def command(self, mode, prompt, headers):
        session = [] if mode == "new" else ["--session", headers["x-session-id"]]
        fork = ["--fork"] if mode == "fork" else []
        return [NPM / "node_modules/.bin" / self.program, "run", *session, *fork, prompt]

    def work(self, path):
        return call("read", filePath=str(self.home / "project" / path))

    def write_todos(self, todos):
        return super().write_todos([todo | {"priority": "medium"} for todo in todos])

    def delegate(self, task):
        return [call("task", description="Survey tables", prompt=task, subagent_type="general")]
