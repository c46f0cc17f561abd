"""Cline's command line, headless."""

import json

from clients.base import NPM, Client, call, sections


class Cline(Client):
    title = "Cline"
    package = "cline"
    summary_marker = "Summarize the provided coding session"
    summary = sections("## Goal", "## State", "## Highlights", "## Next", "## Files")
    compacts_on_refusal = True
    forks_by_copy = True

    def configure(self, base_url):
        name = "openai-compatible"
        settings = {"provider": name, "apiKey": "dummy", "model": "scripted", "baseUrl": f"{base_url}/v1"}
        provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
        providers = {"version": 1, "lastUsedProvider": name, "providers": {name: provider}}
        self.write_file(".cline/data/settings/providers.json", json.dumps(providers))
        return {
            "CLINE_TELEMETRY_DISABLED": "1",
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_SESSION_BACKEND_MODE": "local",
        }

    def command(self, mode, prompt, headers):
        sessions = sorted((self.home / ".cline/data/sessions").glob("*/"))
        session = [] if mode == "new" else ["--id", sessions[-1].name]
        return ["node", NPM / "node_modules/cline/bin/cline", *session, prompt]

    def work(self, path):
        return call("read_files", files=[{"path": str(self.home / "project" / path)}])

    def answer(self, text):
        return call("submit_and_exit", summary=text, verified=True)
