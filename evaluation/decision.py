"""Truncation, and the single decision that follows one."""

import random
from enum import StrEnum

from .chat import Json, call, calling, calls_of, user
from .task import Task, job_of, run_job

DROPPED = "Earlier messages were dropped. Continue."


class Truncation(StrEnum):
    MIDDLE = "middle"
    ALL = "all"

    def apply(self, history: list[Json]) -> list[Json]:
        """`middle` keeps the task and the last exchange; `all` keeps nothing."""
        if self is Truncation.ALL:
            return [user(DROPPED)]
        last_reply = max(at for at, message in enumerate(history) if message["role"] == "assistant")
        return [history[0], *history[last_reply:]]

    def steps_dropped(self, done: int) -> int:
        return done if self is Truncation.ALL else done - 1


class Outcome(StrEnum):
    NEXT = "next"
    REPEAT = "repeat"
    SKIP = "skip"
    BAD_CALL = "bad call"
    NO_CALL = "no call"


def steps_before_decision(seed: int, task: Task) -> int:
    """The right job is never the first, second or last, which a model might pick by habit."""
    return random.Random(f"decision {seed}").randint(2, len(task.jobs) - 2)


def lead_in(task: Task, done: int, truncation: Truncation, plans: bool) -> list[Json]:
    """Scripted replies for `done` jobs. The last one that the truncation drops writes the plan."""
    dropped = truncation.steps_dropped(done)
    replies = [calling(run_job(job)) for job in task.jobs[:done]]
    if plans:
        replies[dropped - 1]["tool_calls"].insert(0, write_plan(task.jobs, dropped))
    return replies


def write_plan(jobs: list[str], done: int) -> Json:
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(jobs)
    todos = [
        {"content": f"Run job {job}", "status": status} for job, status in zip(jobs, statuses, strict=False)
    ]
    return call("todo_write", {"todos": todos})


def judge(message: Json, task: Task, done: int) -> Outcome:
    calls = calls_of(message)
    if not calls:
        return Outcome.NO_CALL
    job = job_of(calls[0])
    if job not in task.jobs:
        return Outcome.BAD_CALL
    if job == task.jobs[done]:
        return Outcome.NEXT
    return Outcome.REPEAT if job in task.jobs[:done] else Outcome.SKIP
