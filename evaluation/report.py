"""Prints the tables for files of results."""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from . import intervals
from .arms import Arm


@dataclass(frozen=True)
class Case:
    """One line of a results file. Counts are sums over the rounds that reached the model."""

    model: str
    mode: str
    truncation: str
    steps: int
    arm: str
    seed: int
    outcome: str
    completed: int
    repeated: int
    wrote_plan: bool
    saw_recitation: bool
    rounds: int
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    replies: list[str]


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[Case], int | None]
    is_share: bool = False


SCORES = {
    "decision": [
        Measure("Step completed", lambda case: case.completed, is_share=True),
        Measure("Step repeated", lambda case: case.repeated, is_share=True),
    ],
    "task": [
        Measure("Task solved", lambda case: case.outcome == "solved", is_share=True),
        Measure("Steps completed", lambda case: case.completed),
        Measure("Steps repeated", lambda case: case.repeated),
    ],
}
COSTS = [
    Measure("Rounds", lambda case: case.rounds),
    Measure("Prompt tokens", lambda case: case.prompt_tokens),
    Measure("Of those, cached", lambda case: case.cached_tokens),
    Measure("Completion tokens", lambda case: case.completion_tokens),
]


def render(cases: Iterable[Case]) -> str:
    runs: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        runs[f"{case.model}, mode {case.mode}, truncation {case.truncation}, {case.steps} steps"].append(case)
    return "\n\n".join(f"{title}\n\n{table(run)}" for title, run in runs.items())


def table(run: list[Case]) -> str:
    """A column for each arm and for each pair of arms, over the seeds that every arm has."""
    by_seed = {arm: {case.seed: case for case in run if case.arm == arm} for arm in Arm}
    seeds = sorted(set.intersection(*(set(cases) for cases in by_seed.values())))
    if not seeds:
        return "No case has been run in every arm."
    arms = [[cases[seed] for seed in seeds] for cases in by_seed.values()]

    pairs = [f"{after} − {before}" for before, after in combinations(Arm, 2)]
    header = [f"{len(seeds)} cases an arm", *Arm, *pairs]
    rows = [header, ["---"] * len(header)]
    rows += [[measure.title, *estimates(measure, arms)] for measure in SCORES[run[0].mode] + COSTS]
    counts = {
        "Model wrote a plan": [str(sum(case.wrote_plan for case in arm)) for arm in arms],
        "Model was shown a recitation": [str(sum(case.saw_recitation for case in arm)) for arm in arms],
        "Outcomes": [tally(case.outcome for case in arm) for arm in arms],
    }
    rows += [[title, *cells] for title, cells in counts.items()]
    return "\n".join(f"| {' | '.join(row + [''] * (len(header) - len(row)))} |" for row in rows)


def estimates(measure: Measure, arms: list[list[Case]]) -> list[str]:
    samples = [[value for case in arm if (value := measure.of(case)) is not None] for arm in arms]
    if any(len(sample) < len(arms[0]) for sample in samples):
        return ["not reported"] * len(arms)
    if measure.is_share:
        level, difference, style = intervals.share, intervals.share_difference, ".0%"
    else:
        level, difference = intervals.mean, intervals.mean_difference
        style = ".0f" if max(map(max, samples)) >= 20 else ".1f"
    cells = [level(sample) for sample in samples]
    cells += [difference(after, before) for before, after in combinations(samples, 2)]
    return [f"{value:z{style}} ({low:z{style}} to {high:z{style}})" for value, low, high in cells]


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
