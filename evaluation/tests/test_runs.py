"""The command itself, through the built plantail, against scripted models on loopback."""

import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evaluation import report, wordings
from evaluation.arms import Arm, in_front_of
from evaluation.case import Case
from evaluation.chat import Json, complete, reply_of, saying, user
from evaluation.families import task_of
from evaluation.meter import serving

from . import models

ROOT = Path(__file__).resolve().parents[2]
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}


@dataclass
class Run:
    cases: list[Case]
    requests: list[Json]
    table: str

    def of(self, field: str) -> list[object]:
        return [getattr(case, field) for case in self.cases]


def command(endpoint: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, "-m", "evaluation", "--endpoint", endpoint, "--model", "scripted", *arguments]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=600)


def evaluate(model: Callable[[Json], Json], *flags: str, usage: Json | None = USAGE) -> Run:
    """One task in each arm, unless `flags` say otherwise."""
    requests = []

    def answer(request: Json) -> tuple[int, Json]:
        requests.append(request)
        return 200, reply_of(model(request)) | {"usage": usage}

    with serving(answer) as endpoint, tempfile.NamedTemporaryFile() as output:
        process = command(endpoint, "--tasks", "1", "--questions", "0", "--output", output.name, *flags)
        assert process.returncode == 0, process.stderr
        return Run(report.read(Path(output.name)), requests, process.stdout)


class Tasks(unittest.TestCase):
    def test_every_call_to_the_model_is_counted(self) -> None:
        run = evaluate(models.reads_its_history)
        assert run.of("outcome") == ["solved"] * 4
        assert run.of("has_plan") == [False, False, True, False]
        # The keeper asks once for the steps, and once about each of six results.
        assert run.of("rounds") == [7, 7, 14, 7]
        assert run.of("wrong_ticks") == [0, 0, 0, 0]
        assert "| All tokens | 749 (749 to 749) | 749 (749 to 749) | 1498 (1498 to 1498) |" in run.table
        assert run.table.strip() == report.render(run.cases)

    def test_a_cut_leaves_the_task_and_the_last_exchange(self) -> None:
        run = evaluate(models.reads_its_history, "--arms", Arm.DIRECT, usage=None)
        assert [len(request["messages"]) for request in run.requests] == [1, 3, 5, 3, 5, 7, 3]
        assert "| All tokens | not reported |" in run.table

    def test_the_keeper_takes_a_forgetful_model_past_the_cuts(self) -> None:
        run = evaluate(models.needs_telling)
        assert run.of("outcome") == ["ran out of turns", "ran out of turns", "solved", "solved"]
        assert run.of("completed") == [4, 4, 6, 6]
        assert run.of("repeated") == [8, 8, 0, 0]

    def test_the_trail_takes_a_model_that_goes_by_its_calls_through_a_window_of_tokens(self) -> None:
        run = evaluate(models.counts_its_calls, "--suite", "audits", "--arms", "direct", "default", "uncut")
        assert run.of("outcome") == ["ran out of turns", "solved", "solved"]

    def test_a_rule_is_broken_by_a_model_that_no_longer_sees_it(self) -> None:
        run = evaluate(models.obeys_what_it_sees, "--suite", "rules", "--arms", "direct", "default", "uncut")
        assert run.of("outcome") == ["broke the rule", "solved", "solved"]

    def test_a_tick_before_the_work_is_wrong(self) -> None:
        assert evaluate(models.ticks_too_soon, "--arms", Arm.KEEPER).of("wrong_ticks") == [1]

    def test_the_round_limit_is_a_result(self) -> None:
        run = evaluate(models.only_plans, "--arms", Arm.DEFAULT)
        assert run.of("outcome") == ["stopped short"]
        assert run.of("rounds") == [12]


class Questions(unittest.TestCase):
    def test_each_arm_is_judged_on_the_same_ones(self) -> None:
        run = evaluate(models.reads_its_history, "--tasks", "0", "--questions", "2")
        assert run.of("outcome") == ["right", "wrong"] * 4
        assert run.of("is_unchanged") == [True] * 4 + [False] * 2 + [True] * 2


class Wordings(unittest.TestCase):
    def test_the_chosen_recitation_is_what_the_keeper_sends(self) -> None:
        run = evaluate(models.needs_telling, "--arms", Arm.KEEPER)
        sent = [request["messages"][-1]["content"] for request in run.requests if "tools" in request]
        for calls in wordings.CUTS_AFTER_CALLS:
            tried = wordings.history_after_cut(task_of(0), calls, wordings.CHOSEN_RECITATION)
            assert sent[calls] == tried[-1]["content"]

    def test_the_chosen_tool_is_what_plantail_offers(self) -> None:
        run = evaluate(models.reads_its_history, "--arms", Arm.DEFAULT)
        assert run.requests[0]["tools"][-1]["function"] == wordings.tool_wordings()[wordings.CHOSEN_TOOL]

    def test_the_chosen_ending_is_what_a_named_question_gets(self) -> None:
        requests = []

        def answer(request: Json) -> tuple[int, Json]:
            requests.append(request)
            return 200, reply_of(models.only_plans(request) if len(requests) == 1 else saying("82"))

        with serving(answer) as endpoint, in_front_of(endpoint, Arm.DEFAULT) as gateway:
            question = {"model": "scripted", "messages": [user("What is 64 + 18?")]}
            complete(gateway.url, question, {"x-plantail-session": "named"})
        *_, write, result = requests[1]["messages"]
        ending = wordings.RESULT_ENDINGS[wordings.CHOSEN_RESULT_ENDING]
        assert result["content"] == wordings.checklist_of(write["tool_calls"][0]) + ending


class Failures(unittest.TestCase):
    def test_a_refusal_stops_the_run_even_if_the_fallback_would_hide_it(self) -> None:
        def refuses_our_tool(request: Json) -> tuple[int, Json]:
            if len(request.get("tools", [])) > 1:
                return 400, {"error": {"message": "one tool at most"}}
            return 200, reply_of(models.reads_its_history(request))

        with serving(refuses_our_tool) as endpoint:
            process = command(endpoint, "--tasks", "1", "--questions", "0")
        assert (process.returncode, process.stdout) == (1, "")
        assert "one tool at most" in process.stderr

    def test_bad_input_is_named(self) -> None:
        with serving(lambda _: (200, {"choices": []})) as endpoint:
            for arguments, cause in [
                ([], "did not send a chat completion"),
                (["--questions", "21"], "must be from 0 to 20"),
                (["--request", '{"stream": true}'], "must leave out stream"),
                (["--endpoint", "localhost:8080"], "must be an http:// or https:// URL"),
            ]:
                process = command(endpoint, *arguments)
                assert process.returncode != 0
                assert cause in process.stderr
                assert "Traceback" not in process.stderr
