"""What the model says in each turn, in no API's terms."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from harness import Json

PLAN_TOOL = "todo_write"
CLIENT_TOOL = "read_file"
# In every item and nowhere else, so that a leak of the plan is easy to find.
ITEM_WORD = "Milestone"

# A turn is written as its rounds, parted by `|`; a round as its parts, in order. `plan` calls the proxy's
# tool and `read` the client's. After `restart` the proxy is killed and started again.
WORK = (
    "plan | think say read",
    "think say plan | read",
    "think plan read",
    "restart",
    "say read plan",
    "think plan | say plan | think say",
    "restart",
    "read read",
    "say plan | ",
    "plan | think say plan read",
    "think read plan",
    "restart",
)
ENDING = ("finish | say", "say")
WITHOUT_A_PLAN = ("think say read", "read read", "think say", "say")


@dataclass
class Round:
    parts: list[Json]
    prompt_tokens: int
    completion_tokens: int
    # As the plan stands when this round is requested.
    open_items: list[str]

    def reply(self) -> Json:
        return {
            "parts": self.parts,
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
        }

    def joined(self, kind: str) -> str:
        return "".join(part.get(kind, "") for part in self.parts)

    def calls(self) -> list[tuple[str, Json]]:
        return [(part["call"]["name"], part["call"]["arguments"]) for part in self.parts if "call" in part]


@dataclass
class Turn:
    rounds: list[Round]
    restart_first: bool


def turns_of(outline: tuple[str, ...]) -> list[Turn]:
    model = _Model()
    return [
        Turn([model.round(parts.split()) for parts in line.split("|")], restart_first=before == "restart")
        for before, line in itertools.pairwise(("", *outline))
        if line != "restart"
    ]


def rounds_of(turns: list[Turn]) -> Iterator[Round]:
    return (round_ for turn in turns for round_ in turn.rounds)


class _Model:
    """Numbers everything it says, so that no two parts can be mistaken for each other."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._items = (f"{ITEM_WORD} {number:03}" for number in itertools.count(1))
        self._open: list[str] = []

    def round(self, kinds: list[str]) -> Round:
        number, open_items = next(self._numbers), self._open
        return Round([self._part(kind) for kind in kinds], 1000 + number, 10 + number, open_items)

    def _part(self, kind: str) -> Json:
        number = next(self._numbers)
        match kind:
            case "think":
                return {"reasoning": f"Thought {number}: what comes next?"}
            case "say":
                return {"text": f'Remark {number}: "naïve" 计划 🚀\nis next.'}
            case "read":
                return {"call": {"name": CLIENT_TOOL, "arguments": {"path": f"src/file_{number}.rs"}}}
            case "plan":
                still_open = self._open[1:] or [next(self._items)]
                return self._write(self._open[:1], [*still_open, next(self._items)])
            case "finish":
                return self._write(self._open, [])
        raise ValueError(f"unknown part: {kind}")

    def _write(self, completed: list[str], open_items: list[str]) -> Json:
        self._open = open_items
        statuses = ["completed"] * len(completed) + ["in_progress", "pending"][: len(open_items)]
        items = zip(completed + open_items, statuses, strict=True)
        todos = [{"content": content, "status": status} for content, status in items]
        return {"call": {"name": PLAN_TOOL, "arguments": {"todos": todos}}}
