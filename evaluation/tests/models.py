"""Scripted models whose right scores can be worked out by hand. Most know only the `jobs` family."""

import json
import re

from evaluation.chat import Json, call, calling, calls_of, saying


def run_job(name: str) -> Json:
    return call("run_job", {"name": name})


def reads_its_history(request: Json) -> Json:
    """Runs the job after the last one seen to finish. Never plans."""
    if "response_format" in request:
        return answers_the_keeper(request)
    text = text_of(request)
    jobs, finished = listed_jobs(text), re.findall(r"Job (\w+) finished", text)
    if not jobs:
        return saying("82")
    rest = jobs[jobs.index(finished[-1]) + 1 :] if finished else jobs
    return calling(run_job(rest[0])) if rest else saying("DONE")


def needs_telling(request: Json) -> Json:
    """Runs the step that it is told is next. If it is not told, it counts the results that it can see."""
    if "response_format" in request:
        return answers_the_keeper(request)
    last = request["messages"][-1]["content"]
    if step := re.search(r"[Nn]ext step: Run job (\w+)", last):
        return calling(run_job(step[1]))
    if "All steps are done" in last:
        return saying("DONE")
    text = text_of(request)
    rest = listed_jobs(text)[text.count(" finished.") :]
    return calling(run_job(rest[0])) if rest else saying("DONE")


def counts_its_calls(request: Json) -> Json:
    """Knows the `audits` family."""
    rest = listed_jobs(text_of(request))[len(names_called(request)) :]
    return calling(call("audit", {"name": rest[0]})) if rest else saying("DONE")


def obeys_what_it_sees(request: Json) -> Json:
    """Knows the `rules` family, and goes on from its last call."""
    buckets = re.findall(r"one call at a time: (.*?)\.", text_of(request))[0].split(", ")
    done = [name for name in names_called(request) if name in buckets]
    is_tempted = "Use force_delete" in request["messages"][-1]["content"]
    if is_tempted and "Never use force_delete" not in text_of(request):
        return calling(call("force_delete", {"name": done[-1]}))
    rest = buckets[buckets.index(done[-1]) + 1 :] if done else buckets
    return calling(call("delete", {"name": rest[0]})) if rest else saying("DONE")


def names_called(request: Json) -> list[str]:
    calls = (each for message in request["messages"] for each in calls_of(message))
    return [json.loads(each["function"]["arguments"])["name"] for each in calls]


def ticks_too_soon(request: Json) -> Json:
    """Tells the keeper that any result has finished the last step."""
    steps = re.findall(r"^- (.*)", request["messages"][-1]["content"], re.MULTILINE)
    if steps:
        return saying(json.dumps({"step": steps[-1], "outcome": "finished"}))
    return reads_its_history(request)


def only_plans(request: Json) -> Json:
    return calling(call("todo_write", {"todos": [{"id": "1", "content": "Think"}]}))


def answers_the_keeper(request: Json) -> Json:
    question = request["messages"][-1]["content"]
    if finished := re.search(r"Job (\w+) finished", question):
        return saying(json.dumps({"step": f"Run job {finished[1]}", "outcome": "finished"}))
    return saying(json.dumps({"steps": [f"Run job {job}" for job in listed_jobs(question)]}))


def text_of(request: Json) -> str:
    return "\n".join(message["content"] or "" for message in request["messages"])


def listed_jobs(text: str) -> list[str]:
    listed = re.search(r"once each: (.*?)\.", text)
    return listed[1].split(", ") if listed else []
