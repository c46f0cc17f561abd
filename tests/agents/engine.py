"""Runs one scenario: a real client, started several times, against the scripted model."""

import contextlib
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import checks
from clients.base import TARGET
from harness import Proxy, ScriptedUpstream
from model import MAX_REQUESTS, Model
from tap import Tap

START_SECONDS = 180
PROMPTS = [
    "Tidy up the billing service. The notes in this folder describe it.",
    "Carry on.",
    "Keep going, please.",
    "Go on.",
    "Continue from where you stopped.",
]


class Bench:
    """An upstream, and maybe plantail, shared by a client's runs so that plans could cross over."""

    def __init__(self, stack, proxied):
        self.model = None
        self.upstream = stack.enter_context(
            ScriptedUpstream(lambda request: self.model(request), strict=True)
        )
        self.url, self.tap = self.upstream.url.removesuffix("/v1"), None
        if proxied:
            data_dir = stack.enter_context(tempfile.TemporaryDirectory())
            log = {"PLANTAIL_LOG": os.environ.get("PLANTAIL_LOG", "warn")}
            proxy = stack.enter_context(Proxy(self.upstream.url, data_dir, env=log))
            self.tap = stack.enter_context(Tap(proxy.origin))
            self.url = self.tap.url

    def run(self, name, client_class, todo_tool, scenario):
        """Returns what the model saw, and what went wrong."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            self.model = Model(client_class(Path(home), todo_tool), scenario, seed=name)
            faults = list(self._play(self.model))
        faults += (f"the upstream refused: {reason}" for reason in self.upstream.refusals)
        faults += checks.scenario_faults(self.model)
        self.upstream.refusals.clear()
        if self.tap:
            faults += checks.proxy_faults(self.model, self.tap.received)
            self.tap.connections.clear()
        _capture(f"{name}.{'with' if self.tap else 'without'}", self.model.seen)
        return self.model.seen, faults

    def _play(self, model):
        client = model.client
        for number in range(MAX_REQUESTS + 1):
            client.write_file(f"project/notes-{number}.txt", model.prose.paragraph(3) + "\n")
        env = {
            "HOME": str(client.home),
            "PATH": f"{Path(shutil.which('node') or '/usr/bin/node').parent}:/usr/bin:/bin",
            "PYTHONPATH": str(Path(__file__).parent),
            "PYTHONPYCACHEPREFIX": str(TARGET / "pycache"),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            **client.configure(self.url),
        }
        for (mode, steps), prompt in zip(model.scenario.starts, PROMPTS, strict=False):
            model.start(mode, steps)
            headers = next((seen.request["headers"] for seen in model.seen if seen.kind == "turn"), {})
            status, output = _execute(client.command(mode, prompt, headers), client.home / "project", env)
            if status or not model.finished:
                yield f"{mode}: status {status}, {len(model.thread.steps)} steps unplayed\n{output[-1500:]}"
                return


def _execute(command, folder, env):
    # A file, not a pipe, and a process group: clients leave children behind.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams)
        try:
            status = process.wait(START_SECONDS)
        except subprocess.TimeoutExpired:
            status = "timeout"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait(START_SECONDS)
        output.seek(0)
        return status, output.read()


def _capture(name, seen):
    file = TARGET / "captures" / f"{name}.jsonl"
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(dataclasses.asdict(one)) + "\n" for one in seen))
