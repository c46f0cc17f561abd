"""Gemini CLI, headless."""

import json

from clients.base import NPM, Client, call

TAGS = ["overall_goal", "key_knowledge"]


class Gemini(Client):
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    todo_tools = ("write_todos",)
    summary_marker = "system component responsible for distilling"
    summary = (
        "<state_snapshot>\n" + "".join(f"<{tag}>\n{{}}\n</{tag}>\n" for tag in TAGS) + "</state_snapshot>"
    )
    reasons = True
    forks_by_copy = True

    def configure(self, base_url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            # About 200 tokens. It then compacts whenever it is resumed, by its own count of the history.
            "model": {"compressionThreshold": 0.0002},
            "useWriteTodos": bool(self.todo_tool),
        }
        self.write_file(".gemini/settings.json", json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": base_url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def command(self, mode, prompt, headers):
        session = [] if mode == "new" else ["--resume", "latest"]
        flags = ["--model", "gemini-2.5-pro", "--yolo", "--skip-trust"]
        return [NPM / "node_modules/.bin/gemini", *flags, *session, "-p", prompt]

    def encode(self, request, reply):
        return reply | {"prompt_tokens": 100}

    def work(self, path):
        return call("read_file", file_path=path)

    def write_todos(self, todos):
        return super().write_todos([{"description": it["content"], "status": it["status"]} for it in todos])
