"""A scripted model that works on a plan which it did not write. It knows only what it is sent."""

import json
import re
from collections import deque
from dataclasses import dataclass

from clients.base import call
from model import MAX_REQUESTS, OUR_TOOL, Seen, side_reply
from prose import Prose


@dataclass
class OwnList:
    """Makes the client's own todo list this one."""

    statuses: dict[str, str]  # by the entry's text
    is_repeated: bool = False  # each status is sent, even if the list has it


@dataclass
class Tick:
    """Completes these items with our tool, by the ids that were recited."""

    texts: list[str]


@dataclass
class Find:
    """Adds these findings with our tool."""

    texts: list[str]


@dataclass
class Read:
    """Reads a file of the project with the client's tool."""

    path: str
    fills_context: bool = False  # so that the client compacts


@dataclass
class WriteFile:
    """Replaces a file of the project with the client's tool, once the client has read it."""

    path: str
    text: str


@dataclass
class Recall:
    """Is no reply: the context must have these texts when the next step is taken."""

    texts: list[str]


class Answer:
    """Ends the turn."""


class Actor:
    """A script for the scripted upstream: one conversation of `client`, with a step in each reply."""

    def __init__(self, client, steps, seed):
        self.client, self.steps, self.prose = client, deque(steps), Prose(seed)
        self.own_list, self.must_compact = {}, False
        self.seen, self.faults = [], []

    def __call__(self, request):
        seen = Seen(request, self.client.classify(request))
        self.seen.append(seen)
        self.must_compact &= seen.kind != "summary"
        is_turn = seen.kind == "turn"
        seen.reply = self._turn(request) if is_turn else side_reply(seen.kind, self.client, self.prose)
        return self.client.encode(request, seen.reply)

    def _turn(self, request):
        tools = request["tools"]
        if tools.count(OUR_TOOL) != 1:
            self._fault(f"{OUR_TOOL} is declared {tools.count(OUR_TOOL)} times")
        if self.must_compact:
            self._fault("the client did not compact")
        while self.steps and isinstance(self.steps[0], Recall):
            context = json.dumps(request["context"])
            if lost := [text for text in self.steps.popleft().texts if text not in context]:
                self._fault(f"the model was not told of {lost}")
        if not self.steps or len(self.seen) > MAX_REQUESTS:
            self._fault("a turn after the script's end")
            return {"parts": [self.client.answer("Done.")]}
        step = self.steps[0]
        if isinstance(step, OwnList) and (lookup := self.client.find_todo_tool(tools)):
            return {"parts": [lookup]}
        self.steps.popleft()
        self.must_compact = is_full = isinstance(step, Read) and step.fills_context
        parts = self._play(step, request)
        if self.client.reasons and self.client.keeps_prefix(tools, is_full):
            parts.insert(0, {"reasoning": self.prose.paragraph(1)})
        return {"parts": parts} | ({"prompt_tokens": self.client.full} if is_full else {})

    def _play(self, step, request):
        match step:
            case OwnList(statuses, is_repeated):
                before, self.own_list = {} if is_repeated else self.own_list, statuses
                return self.client.change_todos(before, statuses)
            case Tick(texts):
                todos = [{"id": self._recited_id(text, request), "status": "completed"} for text in texts]
                return [call(OUR_TOOL, merge=True, todos=todos)]
            case Find(texts):
                return [call(OUR_TOOL, merge=True, todos=[], findings=texts)]
            case Read(path):
                return [self.client.work(path)]
            case WriteFile(path, text):
                return [self.client.overwrite(path, text)]
            case Answer():
                return [self.client.answer(self.prose.paragraph(1))]

    def _recited_id(self, text, request):
        context = "\n".join(message["text"] for message in request["context"])
        ids = re.findall(rf"{re.escape(text)} \[id: ([^\]]+)\]", context)
        if not ids:
            self._fault(f"no id was recited for {text!r}")
        return ids[-1] if ids else "unknown"

    def _fault(self, text):
        self.faults.append(f"request {len(self.seen) - 1}: {text}")
