"""Scores and intervals, against values worked out apart from the code."""

import unittest

from evaluation import intervals
from evaluation.chat import call
from evaluation.families import task_of
from evaluation.questions import FOR_TUNING, FOR_TUNING_RESULTS, REPORTED
from evaluation.task import Step, Task

from .models import run_job


class Scores(unittest.TestCase):
    def test_a_seed_fixes_the_task(self) -> None:
        assert [task_of(seed) for seed in range(3)] == [task_of(seed) for seed in range(3)]
        assert len({task_of(seed).prompt for seed in range(30)}) == 30

    def test_the_right_calls_complete_a_task_of_any_family(self) -> None:
        for task in map(task_of, range(30)):
            for step in task.steps:
                assert not task.is_complete()
                for _ in step.results:
                    assert not task.may_tick(f"Do {step.name}")
                    task.perform(step.call())
                assert task.may_tick(f"Do {step.name}")
            assert (task.is_complete(), task.repeated()) == (True, 0)

    def test_a_skip_earns_nothing_and_a_second_run_is_a_repeat(self) -> None:
        task = Task("", [], [Step("run_job", name, ["ok"]) for name in "abcd"])
        for job in ["a", "c", "a", "unknown", "b"]:
            task.perform(run_job(job))
        assert (task.completed(), task.repeated(), task.is_complete()) == (2, 1, False)
        assert not task.may_tick("Say DONE")

    def test_a_bad_call_does_nothing(self) -> None:
        task = Task("", [], [Step("run_job", "a", ["ok"])])
        cut_off = run_job("a")
        cut_off["function"]["arguments"] = '{"name": "a'
        for bad in [cut_off, call("other", {"name": "a"}), call("run_job", {"job": "a"})]:
            assert task.perform(bad).startswith("Error")
        assert task.completed() == 0

    def test_a_right_answer_is_spoilt_by_talk_of_the_tool(self) -> None:
        replies = ["It is 82.", "It is 182.", "I need no tool for that: 82."]
        assert list(map(REPORTED[0].judge, replies)) == ["right", "wrong", "spoke of tools or plans"]

    def test_no_reported_question_is_used_for_tuning(self) -> None:
        assert not set(REPORTED) & set(FOR_TUNING + FOR_TUNING_RESULTS)


class Intervals(unittest.TestCase):
    def test_wilson(self) -> None:
        assert rounded(intervals.share([1] * 8 + [0] * 2)) == [0.8, 0.49, 0.943]
        assert rounded(intervals.share([0] * 30)) == [0, 0, 0.114]

    def test_a_difference_of_shares_is_never_certain(self) -> None:
        assert rounded(intervals.share_difference([1] * 30, [0] * 30)) == [1, 0.839, 1]
        same = intervals.share_difference([0, 1] * 15, [0, 1] * 15)
        assert same.low < -0.05 < 0.05 < same.high

    def test_the_bootstrap_agrees_with_the_standard_error(self) -> None:
        # 1 to 100 have a standard error of 2.887.
        value, low, high = intervals.mean(range(1, 101))
        assert value == 50.5
        assert abs(low - 44.84) < 0.3
        assert abs(high - 56.16) < 0.3

    def test_pairing_removes_what_the_arms_share(self) -> None:
        assert intervals.mean_difference([11, 51, 91], [10, 50, 90]) == (1, 1, 1)


def rounded(estimate: intervals.Estimate) -> list[float]:
    return [round(value, 3) for value in estimate]
