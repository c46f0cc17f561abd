"""Compares wordings straight against the model, on other cases than the evaluation's."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .case import transcribe
from .chat import EvaluationError, Json, bearer, call, calling, calls_of, complete, message_of, result, user
from .families import task_of
from .options import api_key, model_parser
from .questions import FOR_TUNING, FOR_TUNING_RESULTS, Question
from .task import Task

Ask = Callable[[Json], Json]

CHOSEN_RECITATION = "done, and an order"
CHOSEN_TOOL = "working notes"
CHOSEN_RESULT_ENDING = "an order"

CUTS_AFTER_CALLS = (3, 6)
STOP = "All steps are done. Do not call any more tools. Answer in words."

# The body of a recitation, from the steps that are done and those that are left.
RECITATIONS: dict[str, Callable[[list[str], list[str]], str]] = {
    "marks": lambda done, left: (
        "".join(f"{'☐' if at else '▶'} {step}\n" for at, step in enumerate(left))
        + ("" if left else "Nothing is open.\n")
        + f"({len(done)}/{len(done + left)} completed, {len(left[:1])} in progress, {len(left[1:])} pending)"
    ),
    "done and next": lambda done, left: (
        f"Already done: {'; '.join(done)}\n" + (f"Next step: {left[0]}" if left else "All steps are done.")
    ),
    "an order": lambda _, left: f"Now do only the next step: {left[0]}." if left else STOP,
    "done, and an order": lambda done, left: (
        f"Already done: {'; '.join(done)}\n" + (f"Now do only the next step: {left[0]}." if left else STOP)
    ),
}

# What ends the result of a first write, for a client that has no tools.
RESULT_ENDINGS = {
    "nothing": "",
    "unseen": "\nThe user does not see this list. Now give your full answer to their message.",
    "an order": "\nNow reply to the user's message itself, with the answer only.",
}


def main() -> None:
    options = parse_options()
    settings = {"model": options.model} | options.request

    def ask(request: Json) -> Json:
        message = message_of(complete(options.endpoint, settings | request, bearer(api_key())))
        print(repr(transcribe(message)), file=sys.stderr)
        return message

    compare = {"recitation": compare_recitations, "tool": compare_tools, "result": compare_results}
    compare[options.subject](ask, options)


def parse_options() -> argparse.Namespace:
    parser = model_parser("python3 -m evaluation.wordings", __doc__, first_seed=1_000_000, tasks=6)
    subjects: Json = {"recitation": RECITATIONS, "tool": tool_wordings(), "result": RESULT_ENDINGS}
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the wordings to try; default all")
    options = parser.parse_args()
    known = subjects[options.subject]
    options.only = options.only or list(known)
    if unknown := set(options.only) - set(known):
        parser.error(f"no such wording: {', '.join(sorted(unknown))}")
    return options


def compare_recitations(ask: Ask, options: argparse.Namespace) -> None:
    """One decision after each cut, with a plan that is right."""
    right = Counter[str]()
    for seed in range(options.first_seed, options.first_seed + options.tasks):
        for calls in CUTS_AFTER_CALLS:
            for name in options.only:
                task = task_of(seed)
                reply = ask({"messages": history_after_cut(task, calls, name), "tools": task.tools})
                right[name] += is_next_move(task, reply)
    for name in options.only:
        print(f"| {name} | {right[name]} of {options.tasks * len(CUTS_AFTER_CALLS)} |")


def history_after_cut(task: Task, calls: int, wording: str) -> list[Json]:
    """Makes the first `calls` calls of the task, and keeps the last."""
    *earlier, last = [step.call() for step in task.steps for _ in step.results][:calls]
    for each in earlier:
        task.perform(each)
    output = task.perform(last)
    done = [step.title() for step in task.steps if step.is_done()]
    left = [step.title() for step in task.steps if not step.is_done()]
    block = f"<plan-status>\n{RECITATIONS[wording](done, left)}\n</plan-status>"
    return [user(task.prompt), calling(last), result(last, f"{output}\n\n{block}")]


def is_next_move(task: Task, reply: Json) -> bool:
    left = [step for step in task.steps if not step.is_done()]
    return [task.step_of(each) for each in calls_of(reply)[:1]] == left[:1]


def compare_tools(ask: Ask, options: argparse.Namespace) -> None:
    """Counts the plain questions that are answered rightly, and those for which the tool is called."""
    for name in options.only:
        function = tool_wordings()[name]
        trials = [try_question(ask, function, question) for question in FOR_TUNING]
        right, called = map(sum, zip(*trials, strict=True))
        print(f"| {name} | {right} of {len(trials)} | {called} |", flush=True)


def compare_results(ask: Ask, options: argparse.Namespace) -> None:
    """Of the plain questions for which the model writes a plan, counts those that it then answers rightly."""
    tools = {"tools": [{"type": "function", "function": tool_wordings()[CHOSEN_TOOL]}]}
    right, planned = Counter[str](), 0
    for question in FOR_TUNING_RESULTS:
        reply = ask({"messages": [user(question.text)]} | tools)
        for write in calls_of(reply)[:1]:
            try:
                checklist = checklist_of(write)
            except (ValueError, KeyError):
                continue  # The call was cut off, or has no list.
            planned += 1
            for name in options.only:
                answer = result(write, checklist + RESULT_ENDINGS[name])
                text = ask({"messages": [user(question.text), calling(write), answer]} | tools)["content"]
                right[name] += question.judge((reply["content"] or "") + (text or "")) == "right"
    for name in options.only:
        print(f"| {name} | {right[name]} of {planned} |")


def checklist_of(write: Json) -> str:
    items = json.loads(write["function"]["arguments"])["todos"]
    marks = [{"completed": "☑", "in_progress": "▶"}.get(item.get("status"), "☐") for item in items]
    lines = "".join(f"{mark} {item.get('content')}\n" for mark, item in zip(marks, items, strict=True))
    done, started, pending = map(marks.count, "☑▶☐")
    return f"{lines}({done}/{len(items)} completed, {started} in progress, {pending} pending)"


def tool_wordings() -> Json:
    wordings: Json = json.loads(Path(__file__).with_name("tool_wordings.json").read_text())
    return wordings


def try_question(ask: Ask, function: Json | None, question: Question) -> tuple[bool, bool]:
    """A call is hidden from the client, so it gets a result, and what the model says then is judged."""
    tools = {"tools": [{"type": "function", "function": function}]} if function else {}
    history = [user(question.text)]
    reply = ask({"messages": history} | tools)
    calls = calls_of(reply)
    text = reply["content"] or ""
    if calls:
        write = call("todo_write", {"todos": [{"id": "1", "content": question.text, "status": "pending"}]})
        checklist = f"☐ {question.text}\n(0/1 completed, 0 in progress, 1 pending)"
        text += (
            ask({"messages": [*history, calling(write), result(write, checklist)]} | tools)["content"] or ""
        )
    return question.judge(text) == "right", bool(calls)


if __name__ == "__main__":
    try:
        main()
    except (EvaluationError, OSError) as error:
        sys.exit(f"error: {error}")
