"""A person writes a plan, one agent begins it, and another takes it over. Each has a list of its own."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from actor import Actor, Answer, OwnList, Read, Recall, Tick
from engine import CAPTURES, capture
from model import OUR_TOOL
from project import WORK_IS_LEFT, Item, Project, plan_faults

NAME = "hand-over"
# Clients, with their todo tools. Each takes over from both of its neighbours, which are other programs.
RING = [
    ("claude", "TodoWrite"),
    ("codex", "update_plan"),
    ("claude", "TaskCreate"),
    ("opencode", "todowrite"),
    ("kilo", "todowrite"),
]

# No agent touches the first item. Its id is 1, as is that of the first task in a client's list.
BACK_UP = Item("Back up the database")
LEDGER = Item("Migrate the ledger")
INVOICES = Item("Migrate the invoices", note="keep the old column names")
DROP = Item("Drop the old table", "blocked", "not before Friday")
ANNOUNCE = Item("Announce the change", note="ask Dana for the wording")
TODO_MD = f"""\
- [ ] {BACK_UP.text}
- [ ] {LEDGER.text}
- [ ] {INVOICES.text}
  > {INVOICES.note}
- [!] {DROP.text}
  > {DROP.note}
- [ ] {ANNOUNCE.text}
  > {ANNOUNCE.note}
"""
# The person adds this between the runs.
RUNBOOK = Item("Update the runbook")
# The first agent's sub-steps, and the second's.
EXPLORE, COPY, COMPARE = "Explore the repo", "Copy the ledger rows", "Compare the totals"
SCHEMA, CONVERT, PROFILE = "Read the invoice schema", "Convert the amounts", "Profile the import"


@dataclass(frozen=True)
class HandOver:
    first: tuple[str, str]
    second: tuple[str, str]
    ticks_with_ours: bool  # and not with an entry of the same text in the client's own list

    @property
    def label(self):
        return ".".join([*self.second, NAME, "by-id" if self.ticks_with_ours else "by-text"])

    @property
    def ticking_tool(self):
        if self.ticks_with_ours:
            return OUR_TOOL
        return "TaskUpdate" if self.second[1] == "TaskCreate" else self.second[1]

    def play(self, clients):
        """Returns what went wrong. `clients` has their classes, by name."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            project = Project(Path(home))
            (project.folder / "todo.md").write_text(TODO_MD)
            (project.folder / "notes.txt").write_text("Amounts are in cents.\n")
            (project.folder / "changes.txt").write_text("Invoices have a currency now.\n")
            first, second = (clients[name](project.home, tool) for name, tool in (self.first, self.second))
            faults = [f"first run: {fault}" for fault in self._begin(project, first)]
            faults = faults or [f"second run: {fault}" for fault in self._take_over(project, second)]
            (CAPTURES / f"{self.label}.log").write_text(project.log())
        return faults

    def _begin(self, project, client):
        left = {EXPLORE: "completed", COPY: "completed", COMPARE: "in_progress"}
        steps = [
            Recall([item.text for item in (BACK_UP, LEDGER, INVOICES, DROP, ANNOUNCE)]),
            OwnList({EXPLORE: "in_progress", COPY: "pending", COMPARE: "pending"}),
            Read("notes.txt"),
            *self._tick([LEDGER.text], left),
            Answer(),
        ]
        yield from self._run(project, client, steps, "first", "--plan", "todo.md")
        inherited = [BACK_UP, completed(LEDGER), INVOICES, DROP, ANNOUNCE]
        yield from plan_faults(project.plan(), inherited, [Item(*entry) for entry in left.items()])

    def _take_over(self, project, client):
        project.append(f"- [ ] {RUNBOOK.text}")
        handed = project.plan()
        ticked = [COMPARE, INVOICES.text]
        left = {SCHEMA: "completed", CONVERT: "completed"}
        still_open = [item.text for item in (BACK_UP, INVOICES, DROP, ANNOUNCE, RUNBOOK)]
        recall = Recall([*still_open, COMPARE, DROP.note])
        # Its tool has no word for a block and no field for a note. Its next list leaves out the last three.
        pending = dict.fromkeys([CONVERT, PROFILE, DROP.text, ANNOUNCE.text], "pending")
        steps = [
            recall,
            OwnList({SCHEMA: "in_progress"} | pending),
            Read("notes.txt"),
            Read("changes.txt", fills_context=True),
            recall,
            *self._tick(ticked, left),
            Answer(),
        ]
        yield from self._run(project, client, steps, "second", "--continue", "--check", status=WORK_IS_LEFT)
        plan = project.plan()
        inherited = [completed(item) if item.text in ticked else item for item in handed]
        added = [Item(*entry) for entry in left.items()]
        if client.todo_tool == "TaskCreate":
            # It cannot leave an entry out, so it deletes it, and that cancels an item of its own.
            added.append(Item(PROFILE, "cancelled"))
        yield from plan_faults(plan, inherited, added)
        ids = {item.text: item.id for item in plan}
        yield from (f"has a new id: {item}" for item in handed if ids.get(item.text, item.id) != item.id)

    def _tick(self, inherited, own_list):
        """Steps that complete the `inherited` texts, and leave the client's list as `own_list`."""
        if self.ticks_with_ours:
            # The client's list comes last, since it must not undo the ticks.
            return [Tick(inherited), OwnList(own_list)]
        return [OwnList(own_list | dict.fromkeys(inherited, "completed"))]

    def _run(self, project, client, steps, which, *flags, status=0):
        actor = Actor(client, steps, seed=f"{self.label}.{which}")
        faults = project.run(actor, *flags, status=status)
        capture(f"{self.label}.{which}", actor.seen)
        return faults


def completed(item):
    return replace(item, status="completed")


PAIRS = [
    HandOver(RING[(place + side) % len(RING)], second, ticks_with_ours)
    for place, second in enumerate(RING)
    for side, ticks_with_ours in ((-1, True), (1, False))
]
