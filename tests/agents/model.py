"""The scripted model: plays a scenario and records what it was sent."""

import json
from collections import deque
from dataclasses import dataclass, field

from clients.base import call
from prose import Prose
from scenarios import ANSWER, DELEGATE, FULL, PLAN, SUB_AGENT, TICK, WORK, Do

MAX_REQUESTS = 100
TOO_LONG = "This model's maximum context length is 128000 tokens."
OUR_TOOL = "todo_write"
SUB_TASK = "Survey the currency tables and report which of them are still read by anything."


@dataclass
class Thread:
    """One line of conversation: the main one, a fork of it, or a sub-agent's."""

    name: str
    steps: deque = field(default_factory=deque)
    items: list[str] = field(default_factory=list)
    done: int = 0
    just_ticked: bool = False
    in_hidden_round: bool = False

    @property
    def open_items(self):
        return self.items[self.done :]

    @property
    def todos(self):
        statuses = ["completed"] * self.done + ["in_progress"] + ["pending"] * len(self.items)
        return [{"content": c, "status": s} for c, s in zip(self.items, statuses, strict=False)]


@dataclass
class Seen:
    """One upstream request, with what the model knew to be true when it came."""

    request: dict
    kind: str  # turn, hidden, summary, side, refused or unscripted
    thread: str = ""
    open_items: list[str] = field(default_factory=list)
    after_compaction: bool = False
    reply: dict | None = None

    @property
    def has_plan(self):
        context = json.dumps(self.request["context"])
        return all(item in context for item in self.open_items)


def side_reply(kind, client, prose):
    """The reply to a request that is no turn. A summary never has the plan."""
    if kind == "summary":
        return {"parts": [{"text": prose.fill(client.summary)}], "prompt_tokens": client.summary_tokens}
    return {"parts": [{"text": "Billing service clean-up"}]}


class Model:
    """A script for the scripted upstream. It tells requests apart without plantail's help."""

    def __init__(self, client, scenario, seed):
        self.client, self.scenario, self.prose = client, scenario, Prose(seed)
        self.main = self.thread = Thread("main")
        self.child = Thread("sub-agent")
        self.seen = []
        self.compacted = self.is_full = False

    def start(self, mode, steps):
        main = self.main
        self.thread = Thread("fork", items=main.items, done=main.done) if mode == "fork" else main
        self.thread.steps = deque(steps)

    @property
    def finished(self):
        return not self.thread.steps and not self.child.steps

    def __call__(self, request):
        seen = Seen(request, self.client.classify(request))
        self.seen.append(seen)
        if seen.kind == "summary":
            self.compacted, self.is_full = True, False
        if seen.kind in ("summary", "side"):
            seen.reply = side_reply(seen.kind, self.client, self.prose)
        elif self.is_full and self.client.compacts_on_refusal:
            seen.kind, seen.reply = (
                "refused",
                {"status": 400, "body": json.dumps({"error": {"message": TOO_LONG}})},
            )
        else:
            seen.reply = self._turn(seen)
        return self.client.encode(request, seen.reply)

    def _turn(self, seen):
        is_child = self.child.steps and self.client.is_sub_agent(seen.request, SUB_TASK)
        thread = self.child if is_child else self.thread
        if thread.just_ticked and self._tick_failed(seen.request):
            thread.done -= 1
        thread.just_ticked = False
        seen.thread, seen.open_items = thread.name, thread.open_items
        # The upstream answers /responses/compact itself, so only the resulting item shows.
        self.compacted |= '"type": "compaction"' in json.dumps(seen.request["body"])
        seen.after_compaction = self.compacted
        if thread.in_hidden_round:
            seen.kind, thread.in_hidden_round = "hidden", False
        if not thread.steps or len(self.seen) > MAX_REQUESTS:
            seen.kind = "unscripted"
            return {"parts": [self.client.answer("Done.")]}
        if follow_up := self.client.follow_up(seen.request):
            return {"parts": [follow_up]}
        step = thread.steps.popleft()
        if step == ANSWER | FULL and self.client.goes_on_after_compacting:
            thread.steps.appendleft(ANSWER)
        self.is_full |= FULL in step
        parts = []
        # A model cannot update a plan that it has lost.
        if PLAN in step or (TICK in step and seen.has_plan):
            parts, step = self._write(thread, step, seen.request["tools"])
        parts = self._narration(step) + parts + self._action(step)
        if self.client.reasons and self.client.keeps_prefix(seen.request["tools"], FULL in step):
            parts.insert(0, {"reasoning": self.prose.paragraph(1)})
        return {"parts": parts} | ({"prompt_tokens": self.client.full} if FULL in step else {})

    def _tick_failed(self, request):
        failure = self.client.todo_failure
        return failure and any(failure in m["text"] for m in request["context"] if m["call_id"])

    def _write(self, thread, step, tools):
        """Record the plan by the best means on offer. Returns parts, and what else to do now."""
        if lookup := self.client.find_todo_tool(tools):
            thread.steps.appendleft(step)
            return [lookup], Do(0)
        if PLAN in step:
            thread.items = self.prose.plan()
        else:
            thread.done, thread.just_ticked = thread.done + 1, True
        if self.client.todo_tool in tools:
            return self.client.write_todos(thread.todos), step
        if OUR_TOOL not in tools:
            lines = [f"- {todo['content']} ({todo['status']})" for todo in thread.todos]
            text = {"text": "\n".join(["My plan:", *lines, "", ""])}
            return [text], thread.steps.popleft() if step == PLAN else step
        if WORK in step and self.client.works_in_text:
            thread.steps.appendleft(WORK)
            step = PLAN
        thread.in_hidden_round = step == PLAN
        return [call(OUR_TOOL, todos=thread.todos)], step

    def _narration(self, step):
        narrates = self.scenario.narrates and ANSWER not in step
        return [{"text": self.prose.paragraph(1) + "\n\n"}] if narrates else []

    def _action(self, step):
        if DELEGATE in step:
            self.child.steps = deque(SUB_AGENT)
            return self.client.delegate(SUB_TASK)
        if WORK in step:
            return [self.client.work(f"notes-{len(self.seen)}.txt")]
        if ANSWER in step:
            text = self.scenario.answer or self.prose.paragraph(3 if self.scenario.narrates else 1)
            return [self.client.answer(text)]
        return []
