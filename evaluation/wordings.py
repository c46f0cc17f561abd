"""Compares plantail's wording of the tool and of the recitation with alternatives, straight against a model.

Its seeds are apart from the evaluation's, so that a choice made here is not tuned to the cases reported.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from .chat import EvaluationError, Json, bearer, calling, calls_of, complete, message_of, result, user
from .decision import Truncation, judge, steps_before_decision
from .options import api_key, model_parser
from .task import TOOL, Task, run_job

FIRST_SEED = 1_000_000

_RULES = (
    "Keep one item in_progress and tick items as you finish them. "
    "Send updates in the same reply as your next real tool call. "
    "A call replaces the whole list; with merge, it updates items by id and adds the rest. "
    "Status is pending, in_progress, completed, blocked or cancelled. "
    "The open items are shown back to you in a <plan-status> block at the end of the latest message."
)
DESCRIPTIONS = {
    "shipped": f"Keep a checklist for work of three or more steps; skip it for trivial requests. {_RULES}",
    "plan first": "Write the plan for a task. Work of three or more steps starts with this call, before any "
    f"other tool; trivial requests need none. {_RULES}",
    "gives a reason": "Save a checklist that outlives this conversation, whose older messages may be "
    f"dropped. Use it for work of three or more steps, not for trivial requests. {_RULES}",
}

# The heading, and the marks for the item in progress and for a pending one.
RECITATIONS = {
    "shipped": ("", "▶", "☐"),
    "words for marks": ("", "In progress:", "Pending:"),
    "heading": ("The steps that remain, in order. Completed steps are not listed.\n", "▶", "☐"),
}

Ask = Callable[[list[Json], str], Json]


def main() -> None:
    options = model_parser("python3 -m evaluation.wordings", __doc__, FIRST_SEED, cases=8).parse_args()
    seeds = range(options.first_seed, options.first_seed + options.cases)

    def ask(messages: list[Json], description: str) -> Json:
        request = {"model": options.model, "messages": messages, "tools": [TOOL, todo_tool(description)]}
        return message_of(complete(options.endpoint, request | options.request, bearer(api_key())))

    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trials in (decisions, first_calls):
        for trial, outcome in trials(ask, seeds, options.steps):
            print(f"{trial}: {outcome}", file=sys.stderr)
            tallies[trial][outcome] += 1
    for trial, tally in tallies.items():
        print(f"{trial}: {', '.join(f'{count} {outcome}' for outcome, count in tally.most_common())}")


def first_calls(ask: Ask, seeds: range, steps: int) -> Iterator[tuple[str, str]]:
    """Does the model plan without being asked to?"""
    for name, description in DESCRIPTIONS.items():
        for seed in seeds:
            calls = calls_of(ask([user(Task.seeded(seed, steps).prompt())], description))
            plans = any(call["function"]["name"] == "todo_write" for call in calls)
            yield f"tool, {name}", "plan" if plans else "no plan"


def decisions(ask: Ask, seeds: range, steps: int) -> Iterator[tuple[str, str]]:
    for truncation in Truncation:
        for seed in seeds:
            task = Task.seeded(seed, steps)
            done = steps_before_decision(seed, task)
            for name in RECITATIONS:
                message = ask(context(task, done, truncation, name), DESCRIPTIONS["shipped"])
                yield f"recitation, {name}, truncation {truncation}", judge(message, task, done)


def context(task: Task, done: int, truncation: Truncation, recitation: str) -> list[Json]:
    """What the evaluation's recitation arm sends for a decision, in this wording."""
    last_call = run_job(task.jobs[done - 1])
    last_result = result(last_call, Task(task.jobs).perform(last_call))
    messages = truncation.apply([user(task.prompt()), calling(last_call), last_result])

    ticked = truncation.steps_dropped(done)
    heading, in_progress, pending = RECITATIONS[recitation]
    lines = "".join(
        f"{pending if at > ticked else in_progress} Run job {job} [id: {at + 1}]\n"
        for at, job in enumerate(task.jobs)
        if at >= ticked
    )
    summary = f"({ticked}/{len(task.jobs)} completed, 1 in progress, {len(task.jobs) - ticked - 1} pending)"
    messages[-1]["content"] += f"\n\n<plan-status>\n{heading}{lines}{summary}\n</plan-status>"
    return messages


def todo_tool(description: str) -> Json:
    fields = {name: {"type": "string"} for name in ("id", "content", "status", "note")}
    todos = {"type": "array", "items": {"type": "object", "properties": fields}}
    properties = {"todos": todos, "merge": {"type": "boolean"}}
    schema = {"type": "object", "properties": properties, "required": ["todos"]}
    return {
        "type": "function",
        "function": {"name": "todo_write", "description": description, "parameters": schema},
    }


if __name__ == "__main__":
    try:
        main()
    except EvaluationError as error:
        sys.exit(f"error: {error}")
