"""`plantail run -- AGENT` alone, from a home folder that is already set up for another base URL."""

import base64
import json
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from clients import codex, codex_wire, kilo, opencode
from clients.base import NPM, TARGET, call, environment
from harness import PLANTAIL_BIN, ScriptedUpstream
from model import OUR_TOOL
from process import execute
from project import PROMPT, Project

NAME = "configured"
# These play no other scenario, and this is what each needs installed.
OTHER_CLIENTS = {"crush": "crush", "continue": "node"}
ITEM = "Survey the ledger"
TODO = {"content": ITEM, "status": "pending"}
# The arguments that write a plan of that item, for our tool and for the agents' own.
WRITES = {
    OUR_TOOL: {"todos": [TODO]},
    "todowrite": {"todos": [TODO | {"priority": "low"}]},
    "todos": {"todos": [TODO | {"active_form": "Surveying"}]},
    "Checklist": {"checklist": f"- [ ] {ITEM}"},
}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "KILO_TELEMETRY_LEVEL": "off",
    "CRUSH_DISABLE_METRICS": "1",
    "CRUSH_DISABLE_PROVIDER_AUTO_UPDATE": "1",
    "CONTINUE_METRICS_ENABLED": "0",
    "CONTINUE_CLI_ENABLE_TELEMETRY": "0",
    **{f"{program}_DISABLE_{name}": "1" for program in ("OPENCODE", "KILO") for name in opencode.DISABLED},
    **{f"KILO_DISABLE_{name}": "1" for name in kilo.DISABLED},
}


@dataclass
class SetUp:
    """`@URL` in a file, an argument or a variable stands for the scripted model's address."""

    client: str
    variant: str
    command: list[str]
    files: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "."  # within the project
    token: str | None = None  # that the model must be sent

    @property
    def label(self):
        return f"{self.client}.{NAME}.{self.variant}"

    @property
    def second(self):
        return (self.client,)

    def play(self, _clients):
        """Returns what went wrong."""
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
            ScriptedUpstream(self._reply) as upstream,
            Accounts() as accounts,
        ):

            def filled(text):
                text = text.replace("@ACCOUNTS", accounts.url)
                return text.replace("@URL", upstream.url.removesuffix("/v1"))

            project = Project(Path(home))
            project.git("init", "--quiet")
            folder = project.folder / self.folder
            folder.mkdir(exist_ok=True)
            files = {project.home / path: filled(text) for path, text in self.files.items()}
            for file, text in files.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
            env = environment(project.home) | QUIET | {k: filled(v) for k, v in self.variables.items()}
            env["PATH"] = f"{NPM}/node_modules/.bin:{TARGET}/crush/bin:{env['PATH']}"
            agent = [*map(filled, self.command), PROMPT]

            status, said = execute([PLANTAIL_BIN, "doctor", "--", *agent], folder, env)
            faults = [f"doctor: status {status}\n{said}"] if status or upstream.requests else []
            status, said = execute([PLANTAIL_BIN, "run", "--", *agent], folder, env)
            if status or f"0 of 1 done; next: {ITEM}" not in said or said.count("plantail:") != 1:
                faults.append(f"status {status}, {len(upstream.requests)} requests\n{said[-1500:]}")
            faults += (f"changed: {file}" for file, text in files.items() if file.read_text() != text)
            for request in upstream.requests:
                if "plantail" not in request["headers"].get("via", ""):
                    faults.append(f"went round plantail: {request['path']}")
                if self.token and request["headers"].get("authorization") != f"Bearer {self.token}":
                    faults.append(f"lost its token: {request['path']}")
            return faults

    def _reply(self, request):
        """Writes a plan, once, and otherwise answers."""
        has_plan = ITEM in json.dumps(request["context"])
        tool = next((name for name in request["tools"] if name in WRITES), None)
        reply = {"parts": [call(tool, **WRITES[tool]) if tool and not has_plan else {"text": "Done."}]}
        return codex_wire.render(reply) if self.client == "codex" else reply


class Accounts(ThreadingHTTPServer):
    """Stands for ChatGPT's list of workspaces, which Codex asks for before its first turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            routing = {
                "workspace_backend_origin": "https://localhost",
                "account_routing_override": "NO_CONSTRAINT",
            }
            body = json.dumps({"accounts": [{"id": "account", **routing}]}).encode()
            self.send_response(200 if self.path.endswith("/accounts/check") else 404)
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _made_up_token(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return ".".join(part.decode().rstrip("=") for part in parts) + ".unsigned"


CLAUDE = ["claude", "-p"]
CLAUDE_URL = json.dumps({"env": {"ANTHROPIC_BASE_URL": "@URL"}})
CLAUDE_KEY = {"ANTHROPIC_API_KEY": "dummy"}
CLAUDE_TOKEN = "sk-ant-oat01-dummy"

CODEX_HOUSE = codex.SETTINGS + (
    'model = "scripted"\n[model_providers.house]\nname = "House"\n'
    'base_url = "@URL/v1"\nwire_api = "responses"\n'
)
CHATGPT_ACCOUNT = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account", "chatgpt_user_id": "user"}
CHATGPT_TOKEN = _made_up_token({"exp": 4_000_000_000, "https://api.openai.com/auth": CHATGPT_ACCOUNT})
CHATGPT_TOKENS = {"id_token": CHATGPT_TOKEN, "access_token": CHATGPT_TOKEN, "refresh_token": "dummy"}
CHATGPT_LOGIN = {
    "auth_mode": "chatgpt",
    "tokens": CHATGPT_TOKENS | {"account_id": "account"},
    "last_refresh": "2096-01-01T00:00:00Z",
}
CHATGPT_SETTINGS = codex.SETTINGS + (
    'model = "scripted"\nopenai_base_url = "@URL/backend-api/codex"\n'
    'chatgpt_base_url = "@ACCOUNTS/backend-api/"\n'
)

GEMINI_SETTINGS = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
GEMINI = ["gemini", "--model", "gemini-2.5-pro", "--skip-trust", "-p"]


def _opencode_settings(url, schema="https://opencode.ai/config.json"):
    """With or without plantail, opencode adds a schema to a file that has none, and Kilo a rule for bash."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "dummy"},
        "models": {"scripted": {}},
    }
    settings = {"$schema": schema, "model": "house/scripted", "provider": {"house": provider}}
    settings["permission"] = {"bash": "ask"}
    return "// the server downstairs\n" + json.dumps(settings)


PI_PROVIDER = {
    "baseUrl": "@URL/v1",
    "api": "openai-completions",
    "apiKey": "dummy",
    "models": [{"id": "scripted"}],
}
CRUSH_MODEL = {"id": "scripted", "name": "Scripted", "context_window": 128_000, "default_max_tokens": 4_000}
CRUSH_SETTINGS = {
    "providers": {
        "house": {"type": "openai-compat", "base_url": "@URL/v1", "api_key": "dummy", "models": [CRUSH_MODEL]}
    },
    "models": {size: {"provider": "house", "model": "scripted"} for size in ("large", "small")},
}
CONTINUE_SETTINGS = """\
name: Mine
version: 1.0.0
schema: v1
models:
  - name: House  # the server downstairs
    provider: openai
    model: scripted
    apiBase: "@URL/v1"
    apiKey: ${{ secrets.HOUSE_KEY }}
"""

SET_UPS = [
    SetUp("claude", "user", CLAUDE, {".claude/settings.json": CLAUDE_URL}, CLAUDE_KEY),
    SetUp("claude", "project", CLAUDE, {"project/.claude/settings.json": CLAUDE_URL}, CLAUDE_KEY),
    SetUp("claude", "local", CLAUDE, {"project/.claude/settings.local.json": CLAUDE_URL}, CLAUDE_KEY, "src"),
    SetUp("claude", "flag", [*CLAUDE, "--settings", "ci.json"], {"project/ci.json": CLAUDE_URL}, CLAUDE_KEY),
    SetUp(
        "claude",
        "subscription",
        CLAUDE,
        {".claude/settings.json": CLAUDE_URL},
        {"CLAUDE_CODE_OAUTH_TOKEN": CLAUDE_TOKEN},
        token=CLAUDE_TOKEN,
    ),
    SetUp(
        "codex",
        "profile",
        ["codex", "exec", "--profile", "work"],
        {".codex/config.toml": CODEX_HOUSE, ".codex/work.config.toml": 'model_provider = "house"\n'},
    ),
    SetUp(
        "codex", "flag", ["codex", "exec", "-c", "model_provider=house"], {".codex/config.toml": CODEX_HOUSE}
    ),
    SetUp(
        "codex",
        "subscription",
        ["codex", "exec"],
        {".codex/config.toml": CHATGPT_SETTINGS, ".codex/auth.json": json.dumps(CHATGPT_LOGIN)},
        token=CHATGPT_TOKEN,
    ),
    SetUp(
        "gemini",
        "dotenv",
        GEMINI,
        {
            ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
            ".gemini/.env": "GOOGLE_GEMINI_BASE_URL=@URL\n",
        },
        {"GEMINI_API_KEY": "dummy"},
    ),
    SetUp(
        "opencode",
        "jsonc",
        ["opencode", "run"],
        {".config/opencode/opencode.jsonc": _opencode_settings("@URL/v1")},
    ),
    SetUp(
        "opencode",
        "subfolder",
        ["opencode", "run"],
        {"project/opencode.json": _opencode_settings("{env:HOUSE}/v1")},
        {"HOUSE": "@URL"},
        "src",
    ),
    SetUp(
        "kilo",
        "jsonc",
        ["kilo", "run"],
        {".config/kilo/kilo.jsonc": _opencode_settings("@URL/v1", "https://app.kilo.ai/config.json")},
    ),
    SetUp(
        "pi",
        "comments",
        ["pi", "--model", "house/scripted", "-p"],
        {
            ".pi/agent/models.json": "// the server downstairs\n"
            + json.dumps({"providers": {"house": PI_PROVIDER}})
        },
    ),
    SetUp("crush", "global", ["crush", "run"], {".config/crush/crush.json": json.dumps(CRUSH_SETTINGS)}),
    SetUp(
        "continue",
        "yaml",
        ["cn", "-p"],
        {".continue/config.yaml": CONTINUE_SETTINGS, ".continue/.env": "HOUSE_KEY=house-key\n"},
        token="house-key",
    ),
]
