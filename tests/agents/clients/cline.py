"""Cline's command line: headless at first, and then as an editor drives it, since only that can resume."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

from clients import program
from clients.base import NPM, Client, call, sections

PROVIDER = "openai-compatible"
SHORTEST_SUMMARY = 10
CLINE = ["node", NPM / "node_modules/cline/bin/cline"]


class Cline(Client):
    title = "Cline"
    package = "cline"
    imports = ("clients.cline",)
    summary_marker = "Summarize the provided coding session"
    summary = sections("## Goal", "## State", "## Highlights", "## Next", "## Files")
    uncompacted = ("text",)  # it does not compact for an editor
    forks_by_copy = True
    is_headless = True

    def configure(self, base_url):
        settings = {"provider": PROVIDER, "apiKey": "dummy", "model": "scripted", "baseUrl": f"{base_url}/v1"}
        # It trusts reported usage only up to a few times its own estimate, so its window has to be small.
        settings["contextWindow"] = 16_000
        provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
        providers = {"version": 1, "lastUsedProvider": PROVIDER, "providers": {PROVIDER: provider}}
        self.write_file(".cline/data/settings/providers.json", json.dumps(providers))
        return {
            "CLINE_PROVIDER": PROVIDER,
            "CLINE_MODEL": "scripted",
            "CLINE_API_KEY": "dummy",
            "CLINE_TELEMETRY_DISABLED": "1",
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_SESSION_BACKEND_MODE": "local",
        }

    def command(self, mode, prompt, headers):
        self.is_headless = mode == "new"
        return [*CLINE, prompt] if self.is_headless else [sys.executable, "-m", __name__, mode, prompt, ""]

    def work(self, path):
        return call("read_files", files=[{"path": str(self.home / "project" / path)}])

    def answer(self, text):
        if not self.is_headless:
            return {"text": text}
        return call("submit_and_exit", summary=text.ljust(SHORTEST_SUMMARY, "."), verified=True)


class Editor:
    """Speaks the Agent Client Protocol: JSON-RPC, a message to a line."""

    def __init__(self):
        command = [*CLINE, "--acp", "--auto-approve", "true"]
        self.cline = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ids = itertools.count()

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        print(json.dumps(request), file=self.cline.stdin, flush=True)
        for line in self.cline.stdout:
            print(line, end="")
            message = json.loads(line)
            if "method" not in message and message["id"] == request["id"]:
                return message["result"]
        raise EOFError(f"Cline did not answer {method}")


def main():
    _, prompt, _ = program.arguments()
    session = max((Path.home() / ".cline/data/sessions").glob("*/")).name
    editor = Editor()
    editor.ask("initialize", protocolVersion=1)
    editor.ask("session/load", sessionId=session, cwd=str(Path.cwd()), mcpServers=[])
    editor.ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": prompt}])


if __name__ == "__main__":
    main()
