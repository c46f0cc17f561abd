"""Two agents work one tasks.md on two days. The second has only a clone of the first one's repository."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from actor import Actor, Answer, Find, OwnList, Read, Recall, Tick
from engine import CAPTURES, capture
from project import WORK_IS_LEFT, Project

NAME = "two-days"
FILE = "tasks.md"

RULE = "Never touch the migrations."
LEDGER_TEXT, INVOICES_TEXT = "The ledger is append-only.", "Do NOT start before the totals agree."
COPY, COMPARE = "T001 Copy the rows in `src/ledger_v2.py`", "T002 [P] Compare the totals"
CONVERT, ANNOUNCE = "T003 Convert the amounts", "T004 Announce the change"
TASKS_MD = f"""\
# Tasks: billing clean-up

**Goal**: one currency column. {RULE}

## Phase 1: Ledger

{LEDGER_TEXT}

* [ ] {COPY}
* [ ] {COMPARE}

## Phase 2: Invoices

{INVOICES_TEXT}

* [ ] {CONVERT}
* [ ] {ANNOUNCE}

| Owner | Reviewer |
|-------|----------|
| Dana  | Lee      |
"""
CURSOR, ROUNDING = "The cursor dies after 30 s", "Refunds round half to even"
STEP = "Read the invoice schema"


@dataclass(frozen=True)
class TwoDays:
    first: tuple[str, str]
    second: tuple[str, str]

    @property
    def label(self):
        return ".".join([*self.second, NAME])

    def play(self, clients):
        """Returns what went wrong. `clients` has their classes, by name."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            monday, tuesday = Project(Path(folder, "monday")), Project(Path(folder, "tuesday"))
            (monday.folder / FILE).write_text(TASKS_MD)
            (monday.folder / "notes.txt").write_text("Amounts are in cents.\n")
            (monday.folder / "changes.txt").write_text("Invoices have a currency now.\n")
            monday.git("init", "--quiet")
            monday.commit()
            if faults := [f"first day: {fault}" for fault in self._first_day(monday, clients)]:
                return faults
            monday.commit()
            tuesday.git("clone", "--quiet", monday.folder, ".")
            return [f"second day: {fault}" for fault in self._second_day(tuesday, clients)]

    def _first_day(self, project, clients):
        steps = [
            Recall([RULE, LEDGER_TEXT, COPY, ANNOUNCE]),
            Find([CURSOR]),
            Tick([COPY]),
            *compaction(),
            Recall([RULE, LEDGER_TEXT, told(CURSOR), COMPARE]),
            Tick([COMPARE]),
            Recall([INVOICES_TEXT]),
            Answer(),
        ]
        yield from self._run(project, clients, "first", steps)
        yield from diff_faults(project, ticked=[COPY, COMPARE], added=["## Findings", f"* {CURSOR}"])

    def _second_day(self, project, clients):
        steps = [
            Recall([RULE, INVOICES_TEXT, told(CURSOR), CONVERT]),
            OwnList({CONVERT: "in_progress"}),
            OwnList({CONVERT: "in_progress", STEP: "pending"}),
            Find([ROUNDING]),
            *compaction(),
            Recall([RULE, INVOICES_TEXT, told(CURSOR), told(ROUNDING), STEP]),
            OwnList({CONVERT: "completed", STEP: "completed"}),
            Answer(),
        ]
        yield from self._run(project, clients, "second", steps)
        yield from diff_faults(project, ticked=[CONVERT], added=[f"  * [x] {STEP}", f"* {ROUNDING}"])

    def _run(self, project, clients, day, steps):
        name, todo_tool = getattr(self, day)
        label = f"{self.label}.{day}"
        actor = Actor(clients[name](project.home, todo_tool), steps, seed=label)
        faults = project.run(actor, "--sync", FILE, "--check", status=WORK_IS_LEFT)
        capture(label, actor.seen)
        (CAPTURES / f"{label}.log").write_text(project.log())
        (CAPTURES / f"{label}.diff").write_text(project.git("diff"))
        return faults


def compaction():
    return [Read("notes.txt"), Read("changes.txt", fills_context=True)]


def told(finding):
    """As plantail words it, so that the model's own call does not count."""
    return f"Finding: {finding}"


def diff_faults(project, ticked, added):
    """The working tree must differ in the boxes of `ticked`, and by the `added` lines and blank ones."""
    if (status := project.git("status", "--porcelain")) != f" M {FILE}\n":
        yield f"git status has {status!r}"
    hunks = project.git("diff", "--unified=0").partition("\n@@")[2].split("\n")
    changed = [line for line in hunks if line.startswith("-") or (line.startswith("+") and line != "+")]
    expected = [f"{start} {text}" for text in ticked for start in ("-* [ ]", "+* [x]")]
    expected += [f"+{line}" for line in added]
    if sorted(changed) != sorted(expected):
        yield f"git diff has {changed}, and not {expected}"


CLAUDE, CLAUDE_TASKS, CODEX = ("claude", "TodoWrite"), ("claude", "TaskCreate"), ("codex", "update_plan")
PAIRS = [TwoDays(CLAUDE, CODEX), TwoDays(CODEX, CLAUDE), TwoDays(CODEX, CLAUDE_TASKS)]
