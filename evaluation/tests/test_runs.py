"""The command itself, through the built plantail, against scripted models on loopback."""

import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evaluation import report, wordings
from evaluation.chat import Json, reply_of
from evaluation.decision import Truncation, steps_before_decision
from evaluation.meter import serving
from evaluation.task import TOOL, Task

from . import models

ROOT = Path(__file__).resolve().parents[2]
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}


@dataclass
class Run:
    cases: list[report.Case]
    requests: list[Json]
    table: str

    def of(self, field: str) -> list[set[object]]:
        """The values that `field` took in each arm."""
        arms = ("direct", "tool", "recitation")
        return [{getattr(case, field) for case in self.cases if case.arm == arm} for arm in arms]


def command(endpoint: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, "-m", "evaluation", "--endpoint", endpoint, "--model", "scripted", *arguments]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=600)


def evaluate(model: Callable[[Json], Json], mode: str, truncation: str, usage: Json | None = USAGE) -> Run:
    requests = []

    def answer(request: Json) -> tuple[int, Json]:
        requests.append(request)
        return 200, reply_of(model(request)) | {"usage": usage}

    with serving(answer) as endpoint, tempfile.NamedTemporaryFile() as output:
        flags = ["--cases", "3", "--mode", mode, "--truncation", truncation, "--output", output.name]
        process = command(endpoint, *flags)
        assert process.returncode == 0, process.stderr
        return Run(report.read(Path(output.name)), requests, process.stdout)


class Decisions(unittest.TestCase):
    def test_every_arm_can_decide_when_the_task_is_kept(self) -> None:
        run = evaluate(models.reads_its_context, "decision", "middle")
        assert run.of("outcome") == [{"next"}] * 3
        assert run.of("saw_recitation") == [{False}, {False}, {True}]
        assert run.of("rounds") == [{1}] * 3
        assert [len(request["tools"]) for request in run.requests] == [1] * 3 + [2] * 6
        assert "| Of those, cached | 60 (60 to 60) |" in run.table
        assert run.table.strip() == report.render(run.cases)

    def test_only_the_recitation_can_decide_when_nothing_is_kept(self) -> None:
        run = evaluate(models.reads_its_context, "decision", "all")
        assert run.of("outcome") == [{"no call"}, {"no call"}, {"next"}]
        assert "| 100% (44% to 100%) | 0% (-56% to 56%) | 100% (21% to 100%) |" in run.table

    def test_the_wording_called_shipped_is_what_plantail_sends(self) -> None:
        for truncation in Truncation:
            sent = evaluate(models.reads_its_context, "decision", truncation).requests[-1]
            task = Task.seeded(2, 6)
            context = wordings.context(task, steps_before_decision(2, task), truncation, "shipped")
            assert models.text_of(sent) == models.text_of({"messages": context})
            assert sent["tools"] == [TOOL, wordings.todo_tool(wordings.DESCRIPTIONS["shipped"])]

    def test_hidden_rounds_are_counted_and_the_round_limit_is_a_result(self) -> None:
        run = evaluate(models.only_plans, "decision", "middle")
        assert run.of("outcome") == [{"bad call"}, {"no call"}, {"no call"}]
        assert run.of("rounds") == [{1}, {4}, {4}]
        assert run.of("prompt_tokens") == [{100}, {400}, {400}]


class WholeTasks(unittest.TestCase):
    def test_every_arm_can_finish_when_the_task_is_kept(self) -> None:
        run = evaluate(models.reads_its_context, "task", "middle", usage=None)
        assert run.of("outcome") == [{"solved"}] * 3
        assert [len(request["messages"]) for request in run.requests[:7]] == [1, 3, 5, 3, 5, 7, 3]
        assert "| Prompt tokens | not reported |" in run.table

    def test_only_the_recitation_gets_past_a_cut_that_keeps_nothing(self) -> None:
        run = evaluate(models.follows_its_plan, "task", "all")
        assert run.of("completed")[0] == {3}
        assert run.of("completed")[2] == {6}
        assert run.of("repeated")[2] == {0}
        assert run.of("wrote_plan") == [{False}, {True}, {True}]


class Failures(unittest.TestCase):
    def test_a_refusal_stops_the_run_even_if_the_fallback_would_hide_it(self) -> None:
        def refuses_our_tool(request: Json) -> tuple[int, Json]:
            if len(request["tools"]) > 1:
                return 400, {"error": {"message": "one tool at most"}}
            return 200, reply_of(models.reads_its_context(request))

        with serving(refuses_our_tool) as endpoint:
            process = command(endpoint, "--cases", "1")
        assert (process.returncode, process.stdout) == (1, "")
        assert "one tool at most" in process.stderr

    def test_bad_input_is_named(self) -> None:
        with serving(lambda _: (200, {"choices": []})) as endpoint:
            for arguments, cause in [
                ([], "did not send a chat completion"),
                (["--steps", "3"], "must be from 4 to 50"),
                (["--request", '{"stream": true}'], "must leave out stream"),
                (["--endpoint", "localhost:8080"], "must be an http:// or https:// URL"),
            ]:
                process = command(endpoint, *arguments)
                assert process.returncode != 0
                assert cause in process.stderr
                assert "Traceback" not in process.stderr
