"""Runs seeded tasks and plain questions: without plantail, with its defaults or its keeper, and never cut."""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Iterator
from functools import partial

from . import cuts
from .agent import Agent
from .arms import Arm, Gateway, in_front_of, plantail_binary
from .case import QUESTION, Case
from .chat import EvaluationError, Json, RefusedError, calls_of, complete, message_of, saying, user
from .families import SHORT, SUITES, family_of, task_of
from .meter import Meter, serving
from .options import api_key, model_parser, within
from .questions import REPORTED
from .report import render


def main() -> None:
    options = parse_options()
    if any(arm.has_plantail() for arm in options.arms):
        plantail_binary()  # Fails now, before the first arm has been paid for.
    cases = []
    with open(options.output, "a", encoding="utf-8") as output:
        for arm in options.arms:
            for case in run_arm(arm, options):
                print(f"{arm}, {case.family} {case.seed}: {case.outcome}", file=sys.stderr)
                print(json.dumps(dataclasses.asdict(case), ensure_ascii=False), file=output, flush=True)
                cases.append(case)
    print(render(cases))


def parse_options() -> argparse.Namespace:
    parser = model_parser("python3 -m evaluation", __doc__, first_seed=0, tasks=30)
    parser.add_argument("--arms", nargs="+", type=Arm, choices=Arm, default=list(Arm), help="default all")
    parser.add_argument("--suite", choices=SUITES, default=SHORT, help="of tasks; default %(default)s")
    most = len(REPORTED)
    parser.add_argument("--questions", type=within(0, most), default=most, help=f"default {most}")
    parser.add_argument(
        "--output", default=os.devnull, metavar="FILE", help="add each case as a line of JSON"
    )
    return parser.parse_args()


def run_arm(arm: Arm, options: argparse.Namespace) -> Iterator[Case]:
    """An arm's cases run together: one that followed the same case in another arm would find it cached."""
    meter = Meter(options.endpoint, api_key())
    settings = {"model": options.model} | options.request
    with serving(meter.answer) as upstream, in_front_of(upstream, arm) as gateway:
        for seed in range(options.first_seed, options.first_seed + options.tasks):
            task, session = task_of(seed, options.suite), f"task-{seed}"
            if task.plan_file:
                gateway.write_plan(session, task.plan_file)
            naming = {"x-plantail-session": session}
            ask = partial(reply_to, gateway, meter, naming, settings | {"tools": task.tools})
            cut = cuts.never if arm is Arm.UNCUT else task.cut
            agent = Agent(task, cut, ask, partial(gateway.ticked, session))
            case = Case(options.model, arm, family_of(seed, options.suite).__name__, seed, agent.work())
            case.add_work(agent)
            case.add_rounds(meter.take_rounds())
            case.has_plan = bool(gateway.items(session))
            yield case
        for number, question in enumerate(REPORTED[: options.questions]):
            history = [user(question.text)]
            reply = reply_to(gateway, meter, {}, settings, history)
            case = Case(options.model, arm, QUESTION, number, question.judge(reply["content"] or ""))
            rounds = meter.take_rounds()
            case.add_rounds(rounds)
            case.is_unchanged = [each.request for each in rounds] == [settings | {"messages": history}]
            yield case


def reply_to(gateway: Gateway, meter: Meter, headers: Json, settings: Json, history: list[Json]) -> Json:
    try:
        reply = complete(gateway.url, settings | {"messages": history}, headers)
        message = message_of(reply)
    except RefusedError as error:
        meter.check()
        if "plantail_round_limit" not in error.body:
            raise
        message = saying("")
    meter.check()
    return message if calls_of(message) else saying(message.get("content") or "(no reply)")


if __name__ == "__main__":
    try:
        main()
    except (EvaluationError, OSError) as error:
        sys.exit(f"error: {error}")
