"""Qwen Code, headless."""

import json

from clients.base import NPM, Client, call

SESSION = "6f1c2a9e-3b7d-4c58-9a10-5d2e8b4f7c31"  # never sent upstream
TAGS = [
    "primary_request_and_intent",
    "key_technical_concepts",
    "files_and_code_sections",
    "errors_and_fixes",
    "problem_solving",
    "current_work",
    "next_step",
]


class Qwen(Client):
    title = "Qwen Code"
    package = "@qwen-code/qwen-code"
    todo_tools = ("todo_write",)
    summary_marker = "You are the component that summarizes"
    summary = (
        "<analysis>\n{}\n{}\n</analysis>\n\n<state_snapshot>\n"
        + "".join(f"    <{tag}>\n        {{}}\n    </{tag}>\n" for tag in TAGS)
        + "</state_snapshot>"
    )
    # It works out the new size from this figure, and gives up unless that is small.
    summary_tokens = 170_000
    side_markers = ("managed memory extraction subagent", "[SUGGESTION MODE:")

    def configure(self, base_url):
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"todoWrite": {"enabled": bool(self.todo_tool)}},
        }
        self.write_file(".qwen/settings.json", json.dumps(settings))
        return super().configure(base_url) | {"OPENAI_MODEL": "scripted"}

    def command(self, mode, prompt, headers):
        session = {
            "new": ["--session-id", SESSION],
            "resume": ["--resume", SESSION],
            "fork": ["--resume", SESSION, "--fork-session"],
        }[mode]
        qwen = NPM / "node_modules/.bin/qwen"
        return [qwen, "--auth-type", "openai", "--yolo", *session, "-p", prompt]

    def work(self, path):
        return call("read_file", file_path=str(self.home / "project" / path))

    def write_todos(self, todos):
        return super().write_todos([{"id": str(n), **todo} for n, todo in enumerate(todos, 1)])

    def delegate(self, task):
        return [
            call(
                "agent",
                description="Survey tables",
                prompt=task,
                subagent_type="general-purpose",
                run_in_background=False,
            )
        ]
