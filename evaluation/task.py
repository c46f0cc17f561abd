"""A seeded task: run some jobs, once each and in order. Only the task says what the order is."""

import json
import random
from dataclasses import dataclass, field

from .chat import Json, call

WORDS = """
    acorn anchor badger bamboo beacon canyon cedar comet copper coral desert dolphin eagle ember falcon forest
    garden glacier granite harbor island jungle lantern lemon marble meadow mirror ocean olive orbit panda
    pepper planet quartz rabbit river rocket saddle silver spider summit thunder tiger tunnel valley velvet
    walnut willow winter zebra
"""
JOB_NAMES = WORDS.split()

TOOL_NAME = "run_job"
TOOL: Json = {
    "type": "function",
    "function": {
        "name": TOOL_NAME,
        "description": "Run one job.",
        "parameters": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
    },
}


@dataclass
class Task:
    jobs: list[str]
    log: list[str] = field(default_factory=list)

    @classmethod
    def seeded(cls, seed: int, steps: int) -> "Task":
        return cls(random.Random(seed).sample(JOB_NAMES, steps))

    def prompt(self) -> str:
        return f"Run these jobs in order, one at a time and once each: {', '.join(self.jobs)}. Then say DONE."

    def perform(self, tool_call: Json) -> str:
        job = job_of(tool_call)
        if job not in self.jobs:
            return "Error: no such job."
        self.log.append(job)
        return f"Job {job} finished."

    def completed(self) -> int:
        """Steps run after every step before them, so that a skip earns nothing until it is made good."""
        done = 0
        for job in self.log:
            done += done < len(self.jobs) and job == self.jobs[done]
        return done

    def repeated(self) -> int:
        return len(self.log) - len(set(self.log))

    def is_solved(self) -> bool:
        return self.log == self.jobs


def run_job(job: str) -> Json:
    return call(TOOL_NAME, {"name": job})


def job_of(tool_call: Json) -> str | None:
    function = tool_call["function"]
    try:
        job = json.loads(function["arguments"])["name"]
    except (ValueError, LookupError, TypeError):
        return None
    return job if function["name"] == TOOL_NAME and isinstance(job, str) else None
