"""Scores and intervals, against values worked out apart from the code."""

import unittest

from evaluation import intervals
from evaluation.chat import call, calling, saying
from evaluation.decision import Outcome, judge
from evaluation.task import Task, run_job


class Scores(unittest.TestCase):
    def test_a_seed_fixes_the_task(self) -> None:
        assert Task.seeded(1000, 5).jobs == ["zebra", "ocean", "tiger", "winter", "cedar"]

    def test_a_skip_earns_nothing_and_a_second_run_is_a_repeat(self) -> None:
        task = Task(["a", "b", "c", "d"])
        for job in ["a", "c", "a", "unknown", "b"]:
            task.perform(run_job(job))
        assert (task.completed(), task.repeated(), task.is_solved()) == (2, 1, False)

    def test_a_decision_is_judged_by_its_first_call(self) -> None:
        cut_off = run_job("c")
        cut_off["function"]["arguments"] = '{"name": "c'
        for message, outcome in [
            (calling(run_job("c"), run_job("a")), Outcome.NEXT),
            (calling(run_job("b"), run_job("c")), Outcome.REPEAT),
            (calling(run_job("d")), Outcome.SKIP),
            (calling(run_job("unknown")), Outcome.BAD_CALL),
            (calling(call("other", {"name": "c"})), Outcome.BAD_CALL),
            (calling(call("run_job", {"name": ["c"]})), Outcome.BAD_CALL),
            (calling(cut_off), Outcome.BAD_CALL),
            (saying("Job c finished."), Outcome.NO_CALL),
        ]:
            assert judge(message, Task(["a", "b", "c", "d"]), done=2) is outcome, message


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
