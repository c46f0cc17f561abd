"""pi, by `pi -p`."""

import json

from clients.base import NPM, Client, call, sections


class Pi(Client):
    title = "pi"
    package = "@earendil-works/pi-coding-agent"
    summary_marker = "You are a context summarization assistant"
    summary = sections("## Goal", "## Progress", "## Key Decisions", "## Next Steps", "## Critical Context")
    forks_by_copy = True

    def configure(self, base_url):
        provider = {
            "baseUrl": f"{base_url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "scripted", "contextWindow": 200_000}],
        }
        self.write_file(".pi/agent/models.json", json.dumps({"providers": {"local": provider}}))
        self.write_file(".pi/agent/settings.json", json.dumps({"compaction": {"keepRecentTokens": 200}}))
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def command(self, mode, prompt, headers):
        session = [] if mode == "new" else ["--continue"]
        return [NPM / "node_modules/.bin/pi", "--model", "local/scripted", *session, "-p", prompt]

    def work(self, path):
        return call("read", path=path)
