"""Scripted models whose right scores can be worked out by hand."""

import re

from evaluation.chat import Json, calling, saying
from evaluation.decision import write_plan
from evaluation.task import run_job


def reads_its_context(request: Json) -> Json:
    """Runs the job after the last one seen to finish, else the one in progress. Never plans."""
    text = text_of(request)
    jobs = listed_jobs(text)
    finished = re.findall(r"Job (\w+) finished", text)
    if not jobs:
        in_progress = re.findall(r"▶ Run job (\w+)", text)
        return calling(run_job(in_progress[-1])) if in_progress else saying("Continue with what?")
    rest = jobs[jobs.index(finished[-1]) + 1 :] if finished else jobs
    return calling(run_job(rest[0])) if rest else saying("DONE")


def follows_its_plan(request: Json) -> Json:
    """Ticks each job in the reply that runs it, and so never needs more than the latest listing."""
    if len(request["tools"]) == 1:
        return reads_its_context(request)
    text = text_of(request)
    last_message = request["messages"][-1]["content"]
    jobs = listed_jobs(last_message) or re.findall(r"[▶☐] Run job (\w+)", last_message)
    if jobs:
        return calling(write_plan(jobs, done=1), run_job(jobs[0]))
    return saying("DONE" if "finished" in text else "Continue with what?")


def only_plans(request: Json) -> Json:
    return calling(write_plan(["acorn"], done=0))


def text_of(request: Json) -> str:
    return "\n".join(message["content"] or "" for message in request["messages"])


def listed_jobs(text: str) -> list[str]:
    listed = re.search(r"once each: (.*?)\.", text)
    return listed[1].split(", ") if listed else []
