"""Runs seeded tasks without plantail, with its tool alone, and with tool and recitation."""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Iterator

from .agent import Agent
from .arms import Arm, in_front_of, plantail_binary
from .chat import EvaluationError, Json, calls_of
from .decision import Truncation
from .meter import Meter, serving
from .options import api_key, model_parser
from .report import Case, render


def main() -> None:
    options = parse_options()
    plantail_binary()  # Fails now, before the first arm has been paid for.
    cases = []
    with open(options.output, "a", encoding="utf-8") as output:
        for arm in Arm:
            for case in run_arm(arm, options):
                print(f"{arm}, seed {case.seed}: {case.outcome}", file=sys.stderr)
                print(json.dumps(dataclasses.asdict(case)), file=output, flush=True)
                cases.append(case)
    print(render(cases))


def parse_options() -> argparse.Namespace:
    parser = model_parser("python3 -m evaluation", __doc__, first_seed=0, cases=30)
    parser.add_argument(
        "--mode",
        choices=["task", "decision"],
        default="task",
        help="whole tasks (default), or one decision after a scripted beginning",
    )
    parser.add_argument(
        "--truncation",
        type=Truncation,
        choices=Truncation,
        default=Truncation.MIDDLE,
        help="drop all but the task and the last exchange (default), or everything",
    )
    parser.add_argument(
        "--output", default=os.devnull, metavar="FILE", help="add each case as a line of JSON"
    )
    return parser.parse_args()


def run_arm(arm: Arm, options: argparse.Namespace) -> Iterator[Case]:
    """An arm's cases run together: one that followed the same case in another arm would find it cached."""
    meter = Meter(options.endpoint, api_key())
    with serving(meter.answer) as upstream, in_front_of(upstream, arm) as url:
        for seed in range(options.first_seed, options.first_seed + options.cases):
            agent = Agent(url, meter, {"model": options.model} | options.request, seed, options.steps)
            if options.mode == "task":
                score = agent.whole_task(options.truncation)
            else:
                score = agent.single_decision(options.truncation, plans=arm is not Arm.DIRECT)
            rounds = meter.take_rounds()
            calls = [call["function"]["name"] for each in rounds for call in calls_of(each.message)]
            yield Case(
                model=options.model,
                mode=options.mode,
                truncation=options.truncation,
                steps=options.steps,
                arm=arm,
                seed=seed,
                outcome=score.outcome,
                completed=score.completed,
                repeated=score.repeated,
                wrote_plan="todo_write" in calls,
                saw_recitation=any("</plan-status>" in str(each.request["messages"]) for each in rounds),
                rounds=len(rounds),
                prompt_tokens=total(each.prompt_tokens for each in rounds),
                cached_tokens=total(each.cached_tokens for each in rounds),
                completion_tokens=total(each.completion_tokens for each in rounds),
                replies=[transcribe(each.message) for each in rounds],
            )


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def transcribe(message: Json) -> str:
    calls = ("{name}({arguments})".format_map(call["function"]) for call in calls_of(message))
    return " ".join([message.get("content") or "", *calls]).strip()


if __name__ == "__main__":
    try:
        main()
    except (EvaluationError, OSError) as error:
        sys.exit(f"error: {error}")
