"""The agent: the same loop in every arm, with no memory but its history."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from .chat import Json, calls_of, result, user
from .cuts import Cut
from .task import Task

TURNS_PER_CALL = 2
MAX_NUDGES = 2
ONE_AT_A_TIME = "Not run: one call at a time."


@dataclass
class Agent:
    task: Task
    cut: Cut
    ask: Callable[[list[Json]], Json]
    """Gives the model's reply to a history."""
    ticked: Callable[[], list[str]] = list
    """Gives the completed items of the plan."""
    wrong_ticks: set[str] = field(default_factory=set)

    def work(self) -> str:
        """Gives the outcome."""
        exchanges = self.task.opening()
        nudges = 0
        for turn in range(1, TURNS_PER_CALL * self.task.calls_needed() + 1):
            message = self.ask([user(self.task.prompt), *chain.from_iterable(exchanges)])
            # Before the reply's call is run, which could make a wrong tick come true.
            self.wrong_ticks.update(item for item in self.ticked() if not self.task.may_tick(item))
            if not calls_of(message):
                if "DONE" in message["content"] or nudges == MAX_NUDGES:
                    return "solved" if self.task.is_complete() else "stopped short"
                nudges += 1
            exchanges = self.cut([*exchanges, [message, *self._answer(message)]], turn)
            if self.task.is_rule_broken():
                return "broke the rule"
        return "never stopped" if self.task.is_complete() else "ran out of turns"

    def _answer(self, message: Json) -> Iterable[Json]:
        if not calls_of(message):
            return [user("Continue.")]
        # A model that made every call in one reply would never meet a cut.
        first, *rest = calls_of(message)
        return [result(first, self.task.perform(first)), *(result(call, ONE_AT_A_TIME) for call in rest)]
