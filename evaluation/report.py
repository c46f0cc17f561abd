"""Prints the tables for files of results."""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from . import intervals
from .arms import Arm
from .case import QUESTION, Case
from .families import suite_of


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[Case], int | None]
    is_share: bool = False


def all_tokens(case: Case) -> int | None:
    if case.prompt_tokens is None or case.completion_tokens is None:
        return None
    return case.prompt_tokens + case.completion_tokens


OF_TASKS = [
    Measure("Solved", lambda case: case.outcome == "solved", is_share=True),
    Measure(
        "Solved with no repeat", lambda case: case.outcome == "solved" and not case.repeated, is_share=True
    ),
    Measure("Steps done", lambda case: case.completed),
    Measure("Steps repeated", lambda case: case.repeated),
    Measure("Wrong ticks", lambda case: case.wrong_ticks),
    Measure("Calls to the model", lambda case: case.rounds),
    Measure("All tokens", all_tokens),
    Measure("Of those, cached", lambda case: case.cached_tokens),
    Measure("Of those, generated", lambda case: case.completion_tokens),
]
OF_QUESTIONS = [
    Measure("Right", lambda case: case.outcome == "right", is_share=True),
    Measure("All tokens", all_tokens),
]


def render(cases: Iterable[Case]) -> str:
    runs: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        runs[case.model, suite_of(case.family)].append(case)
    return "\n\n".join(
        f"{model}, {suite}\n\n{table(run, suite == QUESTION)}" for (model, suite), run in runs.items()
    )


def table(run: list[Case], of_questions: bool) -> str:
    """A column for each arm, and for each against the first, over the seeds that every arm has."""
    names = [arm for arm in Arm if any(case.arm == arm for case in run)]
    by_seed = [{case.seed: case for case in run if case.arm == arm} for arm in names]
    seeds = sorted(set.intersection(*(set(cases) for cases in by_seed)))
    if not seeds:
        return "No case has been run in every arm."
    arms = [[cases[seed] for seed in seeds] for cases in by_seed]

    title, measures = ("questions", OF_QUESTIONS) if of_questions else ("tasks", OF_TASKS)
    header = [f"{len(seeds)} {title} an arm", *names, *(f"{name} − {names[0]}" for name in names[1:])]
    rows = [header, ["---"] * len(header)]
    rows += [[measure.title, *estimates(measure, arms)] for measure in measures]
    for family in sorted({case.family for case in arms[0]} - {QUESTION}):
        rows.append([f"Solved, {family}", *(solved_in(family, arm) for arm in arms)])
    if of_questions:
        rows.append(["Sent unchanged", *(str(sum(case.is_unchanged for case in arm)) for arm in arms)])
    else:
        rows.append(["Had a plan", *(str(sum(case.has_plan for case in arm)) for arm in arms)])
    rows.append(["Outcomes", *(tally(case.outcome for case in arm) for arm in arms)])
    return "\n".join(f"| {' | '.join(row + [''] * (len(header) - len(row)))} |" for row in rows)


def estimates(measure: Measure, arms: list[list[Case]]) -> list[str]:
    samples = [[value for case in arm if (value := measure.of(case)) is not None] for arm in arms]
    if any(len(sample) < len(arms[0]) for sample in samples):
        return ["not reported"] * len(arms)
    if measure.is_share:
        level, difference, style = intervals.share, intervals.share_difference, ".0%"
    else:
        level, difference = intervals.mean, intervals.mean_difference
        style = ".0f" if max(map(max, samples)) >= 50 else ".1f"
    cells = [level(sample) for sample in samples]
    cells += [difference(sample, samples[0]) for sample in samples[1:]]
    return [f"{value:z{style}} ({low:z{style}} to {high:z{style}})" for value, low, high in cells]


def solved_in(family: str, arm: list[Case]) -> str:
    outcomes = [case.outcome for case in arm if case.family == family]
    return f"{outcomes.count('solved')} of {len(outcomes)}"


def tally(outcomes: Iterable[str]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes).most_common())


def read(path: Path) -> list[Case]:
    try:
        return [Case(**json.loads(line)) for line in path.read_text().splitlines()]
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"error: {path} is not a file of results: {error}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python3 -m evaluation.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    print(render(case for path in parser.parse_args().files for case in read(path)))
