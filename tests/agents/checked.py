"""A model ticks an item whose test fails. `--verify` tells it so, and it mends the code or never does."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from actor import Actor, Answer, OwnList, Read, Recall, Tick, WriteFile
from engine import CAPTURES, capture
from project import WORK_IS_LEFT, Project

NAME = "checked"
ITEM = "Make the test pass"
TASKS_MD = f"# Totals\n\n- [ ] {ITEM}\n"
WRONG, RIGHT = "def total(a, b):\n    return a - b\n", "def total(a, b):\n    return a + b\n"
TEST = "from totals import total\n\nassert total(4000, 242) == 4242, f'the total is {total(4000, 242)}'\n"
VERIFY = f"{sys.executable} -B test_totals.py"
FAILURE = ["exited with status 1", "AssertionError: the total is 3758"]


@dataclass(frozen=True)
class Checked:
    second: tuple[str, str | None]  # the client and its todo tool, under the name that a relay has for them
    mends: bool

    @property
    def label(self):
        client, todo_tool = self.second
        return ".".join([client, todo_tool or "plain", NAME, "mended" if self.mends else "unmended"])

    def play(self, clients):
        """Returns what went wrong. `clients` has their classes, by name."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            project = Project(Path(folder))
            for name, text in {"tasks.md": TASKS_MD, "totals.py": WRONG, "test_totals.py": TEST}.items():
                (project.folder / name).write_text(text)
            name, todo_tool = self.second
            client = clients[name](project.home, todo_tool)
            client.may_edit = True
            actor = Actor(client, self._steps(), seed=self.label)
            flags = ["--sync", "tasks.md", "--verify", VERIFY, "--check"]
            faults = project.run(actor, *flags, status=0 if self.mends else WORK_IS_LEFT)
            capture(self.label, actor.seen)
            (CAPTURES / f"{self.label}.log").write_text(project.log())
            return [*faults, *self._faults_in(project)]

    def _steps(self):
        def tick():
            return OwnList({ITEM: "completed"}, is_repeated=True) if self.second[1] else Tick([ITEM])

        if self.mends:
            mending = [Read("totals.py"), WriteFile("totals.py", RIGHT)]
            return [tick(), Recall(FAILURE), *mending, tick(), Answer()]
        # The first answer leaves the item open, so the model is reminded.
        told = [Recall([*FAILURE, "1 of 3 tries"]), Answer(), Recall(["The plan still has open items"])]
        again = [Read("totals.py"), tick(), Read("test_totals.py"), tick()]
        return [tick(), *told, *again, Recall(["until a person looks"]), Answer()]

    def _faults_in(self, project):
        box, verdict = ("[x]", "yes, by") if self.mends else ("[!]", "no, its check failed")
        if (text := (project.folder / "tasks.md").read_text()) != TASKS_MD.replace("[ ]", box):
            yield f"tasks.md has {text!r}"
        if (code := (project.folder / "totals.py").read_text()) != (RIGHT if self.mends else WRONG):
            yield f"totals.py has {code!r}"
        if verdict not in (receipt := project.receipt()):
            yield f"the receipt has {receipt!r}"


CLIENTS = [("claude", None), ("claude", "TodoWrite"), ("claude", "TaskCreate")]
CLIENTS += [("codex", None), ("codex", "update_plan")]
PAIRS = [Checked(client, mends) for client in CLIENTS for mends in (True, False)]
