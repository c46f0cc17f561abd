"""One line of a results file: a task or a question, in one arm."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .agent import Agent
from .chat import Json, calls_of
from .meter import Round

QUESTION = "question"


@dataclass
class Case:
    model: str
    arm: str
    family: str
    seed: int
    outcome: str
    completed: int = 0
    repeated: int = 0
    wrong_ticks: int = 0
    has_plan: bool = False
    # Of a question: the model got the agent's request as it was, and nothing else.
    is_unchanged: bool = False
    # The rest are over every call that reached the model: hidden rounds and the keeper's too.
    rounds: int = 0
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    replies: list[str] = field(default_factory=list)

    def add_work(self, agent: Agent) -> None:
        self.completed = agent.task.completed()
        self.repeated = agent.task.repeated()
        self.wrong_ticks = len(agent.wrong_ticks)

    def add_rounds(self, rounds: list[Round]) -> None:
        self.rounds = len(rounds)
        self.prompt_tokens = _total(each.prompt_tokens for each in rounds)
        self.cached_tokens = _total(each.cached_tokens for each in rounds)
        self.completion_tokens = _total(each.completion_tokens for each in rounds)
        self.replies = [transcribe(each.message) for each in rounds]


def transcribe(message: Json) -> str:
    calls = ("{name}({arguments})".format_map(call["function"]) for call in calls_of(message))
    return " ".join([message.get("content") or "", *calls]).strip()


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
