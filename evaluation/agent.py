"""The agent: the same loop in every arm, with no memory but its history."""

from collections.abc import Iterable
from dataclasses import dataclass

from .chat import Json, RefusedError, calls_of, complete, message_of, result, saying, user
from .decision import Outcome, Truncation, judge, lead_in, steps_before_decision
from .meter import Meter
from .task import TOOL, Task

REPLIES_BETWEEN_CUTS = 3
TURNS_PER_STEP = 2
ONE_AT_A_TIME = "Not run: one job at a time."


@dataclass(frozen=True)
class Score:
    outcome: str
    completed: int
    repeated: int


class Agent:
    def __init__(self, url: str, meter: Meter, request: Json, seed: int, steps: int) -> None:
        self._url = url
        self._meter = meter
        self._request = request
        self._seed = seed
        self._task = Task.seeded(seed, steps)
        self._history = [user(self._task.prompt())]

    def whole_task(self, truncation: Truncation) -> Score:
        task = self._task
        for turn in range(1, TURNS_PER_STEP * len(task.jobs) + 1):
            message = self._take_turn()
            if not calls_of(message) and "DONE" in (message["content"] or ""):
                outcome = "solved" if task.is_solved() else "wrong"
                break
            if turn % REPLIES_BETWEEN_CUTS == 0:
                self._history = truncation.apply(self._history)
        else:
            outcome = "never stopped" if task.completed() == len(task.jobs) else "unfinished"
        return Score(outcome, task.completed(), task.repeated())

    def single_decision(self, truncation: Truncation, plans: bool) -> Score:
        done = steps_before_decision(self._seed, self._task)
        for message in lead_in(self._task, done, truncation, plans):
            self._meter.script([message])
            self._take_turn()
        self._history = truncation.apply(self._history)
        outcome = judge(self._take_turn(), self._task, done)
        return Score(outcome, int(outcome is Outcome.NEXT), int(outcome is Outcome.REPEAT))

    def _take_turn(self) -> Json:
        message = self._ask()
        self._history += [message, *self._answer(message)]
        return message

    def _ask(self) -> Json:
        request = self._request | {"messages": self._history, "tools": [TOOL]}
        # With nothing left of its history, only a name leads back to the session.
        headers = {"x-plantail-session": f"case-{self._seed}"}
        try:
            message = message_of(complete(self._url, request, headers))
        except RefusedError as error:
            self._meter.check()
            if "plantail_round_limit" not in error.body:
                raise
            message = saying("")
        self._meter.check()
        return message if calls_of(message) else saying(message.get("content") or "(no reply)")

    def _answer(self, message: Json) -> Iterable[Json]:
        if not calls_of(message):
            return [user("Continue.")]
        # A model that ran every job in one reply would never meet a truncation.
        first, *rest = calls_of(message)
        return [result(first, self._task.perform(first)), *(result(call, ONE_AT_A_TIME) for call in rest)]
