"""Runs one scenario: a real client, started several times, against the scripted model."""

import contextlib
import dataclasses
import json
import shutil
import tempfile
from pathlib import Path

import checks
from clients.base import TARGET, environment
from harness import Proxy, ScriptedUpstream
from model import MAX_REQUESTS, Model
from process import execute
from tap import Tap

CAPTURES = TARGET / "captures"
PROMPTS = [
    "Tidy up the billing service. The notes in this folder describe it.",
    "Carry on.",
    "Keep going, please.",
    "Go on.",
    "Continue from where you stopped.",
]


class Bench:
    """An upstream, and maybe plantail, shared by a client's runs so that plans could cross over."""

    def __init__(self, stack, name, proxied, has_profiles, tool_when="auto"):
        self.model, self.has_profiles = None, has_profiles
        self.upstream = stack.enter_context(
            ScriptedUpstream(lambda request: self.model(request), strict=True)
        )
        self.url, self.tap = self.upstream.url.removesuffix("/v1"), None
        if proxied:
            data_dir = stack.enter_context(tempfile.TemporaryDirectory())
            log = stack.enter_context((CAPTURES / f"{name}.log").open("wb"))
            config = Path(data_dir) / "plantail.toml"
            settings = {"clients.built_in": has_profiles, "log.level": "debug", "tool.when": tool_when}
            config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
            proxy = Proxy(self.upstream.url, data_dir, flags=["--config", str(config)], log=log)
            stack.enter_context(proxy)
            self.tap = stack.enter_context(Tap(proxy.origin))
            self.url = self.tap.url

    def run(self, name, client_class, todo_tool, scenario, is_named=False):
        """Returns what the model saw, and what went wrong."""
        base_url = f"{self.url}/s/{name}" if is_named else self.url
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            self.model = Model(client_class(Path(home), todo_tool), scenario, seed=name)
            faults = list(self._play(self.model, base_url))
        faults += (f"the upstream refused: {reason}" for reason in self.upstream.refusals)
        faults += checks.scenario_faults(self.model)
        self.upstream.refusals.clear()
        if self.tap:
            faults += checks.proxy_faults(self.model, self.tap.received, is_named, self.has_profiles)
            self.tap.connections.clear()
        capture(f"{name}.{'with' if self.tap else 'without'}", self.model.seen)
        return self.model.seen, faults

    def _play(self, model, base_url):
        client = model.client
        for number in range(MAX_REQUESTS + 1):
            client.write_file(f"project/notes-{number}.txt", model.prose.paragraph(3) + "\n")
        env = environment(client.home) | client.configure(base_url)
        for (mode, steps), prompt in zip(model.scenario.starts, PROMPTS, strict=False):
            model.start(mode, steps)
            headers = next((seen.request["headers"] for seen in model.seen if seen.kind == "turn"), {})
            is_undone = mode == "fork" and client.forks_by_copy
            with _put_back(client.home) if is_undone else contextlib.nullcontext():
                status, output = execute(client.command(mode, prompt, headers), client.home / "project", env)
            if status or not model.finished:
                yield f"{mode}: status {status}, {len(model.thread.steps)} steps unplayed\n{output[-1500:]}"
                return


@contextlib.contextmanager
def _put_back(home):
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(home, copy, dirs_exist_ok=True)
        yield
        shutil.rmtree(home)
        shutil.copytree(copy, home)


def capture(name, seen):
    lines = (json.dumps(dataclasses.asdict(one)) + "\n" for one in seen)
    (CAPTURES / f"{name}.jsonl").write_text("".join(lines))
