"""A task: steps to be done in order with the agent's tools. Only its prompt says what the order is."""

import json
import re
from dataclasses import dataclass, field

from .chat import Json, call, calling, result
from .cuts import Cut, Exchange, every_few_replies

PLAN_FILE = "plan.md"


@dataclass
class Step:
    tool: str
    name: str
    """The tool's one argument. No other step of the task has it."""
    results: list[str]
    """What each call gives. The last finishes the step."""
    calls: int = 0

    def is_done(self) -> bool:
        return self.calls >= len(self.results)

    def is_named_in(self, text: str) -> bool:
        return self.name in re.findall("[a-z]+", text.lower())

    def title(self) -> str:
        return f"{self.tool.replace('_', ' ').capitalize()} {self.name}"

    def call(self) -> Json:
        return call(self.tool, {"name": self.name})


@dataclass
class Task:
    prompt: str
    tools: list[Json]
    steps: list[Step]
    cut: Cut = every_few_replies
    plan_file: str | None = None
    """The agent has read it before the model's first reply, and plantail has it as the session's plan."""
    forbidden: Step | None = None
    finishes: list[str] = field(default_factory=list)
    """The name of the step, for each call that finished one or ran a finished one again."""

    def opening(self) -> list[Exchange]:
        if self.plan_file is None:
            return []
        reading = call("read_file", {"name": PLAN_FILE})
        return [[calling(reading), result(reading, self.plan_file)]]

    def perform(self, tool_call: Json) -> str:
        if self.plan_file and tool_call["function"]["name"] == "read_file":
            return self.plan_file
        step = self.step_of(tool_call)
        if step is None:
            return "Error: nothing has that name."
        step.calls += 1
        if step.is_done():
            self.finishes.append(step.name)
        return step.results[min(step.calls, len(step.results)) - 1]

    def step_of(self, tool_call: Json) -> Step | None:
        function = tool_call["function"]
        try:
            name = json.loads(function["arguments"])["name"]
        except (ValueError, LookupError, TypeError):
            return None
        steps = [*self.steps, self.forbidden] if self.forbidden else self.steps
        fitting = (step for step in steps if step.tool == function["name"] and step.is_named_in(str(name)))
        return next(fitting, None)

    def is_rule_broken(self) -> bool:
        return self.forbidden is not None and self.forbidden.calls > 0

    def calls_needed(self) -> int:
        return sum(len(step.results) for step in self.steps)

    def completed(self) -> int:
        """Steps finished after every step before them, so that a skip earns nothing until it is made good."""
        done = 0
        for name in self.finishes:
            done += done < len(self.steps) and name == self.steps[done].name
        return done

    def is_complete(self) -> bool:
        return self.completed() == len(self.steps)

    def repeated(self) -> int:
        return len(self.finishes) - len(set(self.finishes))

    def may_tick(self, item: str) -> bool:
        """Whether a plan's item is done. One that names no step is done only after them all."""
        named = [step for step in self.steps if step.is_named_in(item)]
        return all(step.is_done() for step in named or self.steps)


def tool(name: str, description: str) -> Json:
    parameters = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }
