"""A person's project folder, and the commands that they type in it."""

import json
import subprocess
from dataclasses import dataclass, field

from clients.base import environment
from harness import PLANTAIL_BIN, ScriptedUpstream
from process import execute

COMMAND_SECONDS = 60
PROMPT = "Work through the plan."
WORK_IS_LEFT = 3  # the exit status of `--check`


@dataclass(frozen=True)
class Item:
    text: str
    status: str = "pending"
    note: str | None = None
    id: str | None = field(default=None, compare=False)


class Project:
    """Its agents share one home, and so one store, but each `run` has a proxy of its own."""

    def __init__(self, home):
        self.home, self.folder = home, home / "project"
        self.folder.mkdir(parents=True)

    def run(self, actor, *flags, status=0):
        """`plantail run FLAGS -- AGENT`, with `actor` as the model. Returns what went wrong."""
        client = actor.client
        with ScriptedUpstream(actor, strict=True) as upstream:
            base_url = upstream.url.removesuffix("/v1")
            env = environment(self.home) | client.configure(base_url) | {"PLANTAIL_LOG": "debug"}
            agent = client.command("new", PROMPT, {})
            command = [PLANTAIL_BIN, "run", "--upstream", upstream.url, *flags, "--", *agent]
            exited_with, output = execute(command, self.folder, env)
        faults = [*actor.faults, *(f"the upstream refused: {reason}" for reason in upstream.refusals)]
        if exited_with != status or actor.steps:
            faults.append(f"status {exited_with}, {len(actor.steps)} steps unplayed\n{output[-1500:]}")
        return faults

    def append(self, line):
        """`plantail edit`, with an editor that adds `line` at the end."""
        editor = self.home / "editor"
        editor.write_text('#!/bin/sh\nprintf "%s\\n" "$LINE" >> "$1"\n')
        editor.chmod(0o755)
        self._plantail("edit", EDITOR=str(editor), LINE=line)

    def plan(self):
        todos = json.loads(self._plantail("show", "--json"))["todos"]
        return [Item(todo["content"], todo["status"], todo.get("note"), todo["id"]) for todo in todos]

    def receipt(self):
        return self._plantail("report")

    def log(self):
        """What the proxies of its runs logged."""
        file = self.home / ".local/share/plantail/run.log"
        return file.read_text() if file.exists() else ""

    def git(self, *arguments):
        return self._output(["git", *arguments])

    def commit(self):
        self.git("add", "--all")
        self.git("-c", "user.name=Dana", "-c", "user.email=dana@example.com", "commit", "--message=Work")

    def _plantail(self, *arguments, **variables):
        return self._output([PLANTAIL_BIN, *arguments], **variables)

    def _output(self, command, **variables):
        return subprocess.check_output(
            command,
            cwd=self.folder,
            env=environment(self.home) | variables,
            text=True,
            timeout=COMMAND_SECONDS,
        )


def plan_faults(plan, inherited, added):
    """How `plan` differs from these two lists. Each must keep its order, but they may be interleaved."""
    expected = [*inherited, *added]
    yield from (f"missing: {item}" for item in expected if item not in plan)
    yield from (f"unexpected: {item}" for item in plan if item not in expected)
    for items in (inherited, added):
        found = [item for item in plan if item in items]
        if found != [item for item in items if item in plan]:
            yield f"out of order, or twice: {[item.text for item in found]}"
