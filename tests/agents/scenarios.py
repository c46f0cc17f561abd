"""What the scripted model does, step by step, in each start of a client."""

from dataclasses import dataclass
from enum import Flag, auto


class Do(Flag):
    """The contents of one reply."""

    PLAN = auto()  # write the plan
    TICK = auto()  # complete the item in progress
    WORK = auto()  # call one of the client's tools
    DELEGATE = auto()  # start a sub-agent, which follows SUB_AGENT
    ANSWER = auto()  # end the turn
    FULL = auto()  # report a nearly full context, so that the client compacts


PLAN, TICK, WORK, DELEGATE, ANSWER, FULL = Do


@dataclass(frozen=True)
class Scenario:
    """`starts` pairs a way to start the client (new, resume or fork) with the model's replies."""

    name: str
    starts: list[tuple[str, list[Do]]]
    narrates: bool = True  # says a sentence beside each call
    answer: str | None = None  # a stock answer, instead of fresh prose
    needs: str | None = None  # the attribute that a client must have set

    @property
    def compacts(self):
        return any(FULL in step for _, steps in self.starts for step in steps)


# Long enough that clients which keep their last few messages lose the write.
BUSY = [WORK] * 4
LONG_RUN = [
    ("new", [WORK, PLAN | WORK, WORK, TICK | WORK, *BUSY, WORK | FULL, WORK, WORK, ANSWER]),
    ("resume", [WORK, *BUSY, ANSWER | FULL]),
    ("resume", [WORK, TICK | WORK, WORK, ANSWER]),
]
SUB_AGENT = [WORK, PLAN | WORK, WORK, ANSWER]

SCENARIOS = [
    Scenario("compact", LONG_RUN),
    Scenario("silent", LONG_RUN, narrates=False),
    Scenario("terse", LONG_RUN, narrates=False, answer="Done."),
    # No call of the client's tools, so no id, ever ties the plan to a later request.
    Scenario(
        "text",
        [
            ("new", [PLAN, ANSWER]),
            ("resume", [ANSWER]),
            ("resume", [ANSWER | FULL]),
            ("resume", [WORK, ANSWER]),
            ("resume", [WORK, ANSWER]),
        ],
    ),
    Scenario(
        "sub-agent",
        [("new", [PLAN | WORK, DELEGATE, WORK, ANSWER]), ("resume", [WORK, ANSWER])],
        needs="delegate",
    ),
    # The fork ticks an item; the original, resumed afterwards, must not see that.
    Scenario(
        "fork",
        [
            ("new", [PLAN | WORK, WORK, ANSWER]),
            ("fork", [WORK, TICK | WORK, WORK, ANSWER]),
            ("resume", [WORK, ANSWER]),
        ],
    ),
]
