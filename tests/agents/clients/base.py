"""What the scenario engine needs to know about a client."""

import shutil
import sys
from pathlib import Path

TARGET = Path(__file__).resolve().parents[3] / "target" / "agents"
NPM = TARGET / "npm"


def call(name, /, **arguments):
    return {"call": {"name": name, "arguments": arguments}}


def environment(home):
    """What every client starts with. Nothing of the caller's is in it."""
    return {
        "HOME": str(home),
        "PATH": f"{Path(shutil.which('node') or '/usr/bin/node').parent}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "NODE_COMPILE_CACHE": str(TARGET / "node-cache"),
    }


def sections(*headings):
    """A Markdown summary format."""
    return "\n\n".join(f"{heading}\n- {{}}" for heading in headings)


class Client:
    """One installation of a client, in a throwaway home."""

    title: str
    package: str
    imports = ()  # the Python modules that its program needs
    todo_tools = ()  # each is a variant to run, besides the one with none
    todo_failure = None  # in the result of a write that it refused
    summary = None  # the format it asks for, with {} for prose
    compacts = True
    uncompacted = ()  # scenarios in which it cannot be made to
    summary_marker = None
    summary_tokens = None  # prompt tokens to report with the summary
    side_markers = ()
    full = 190_000  # reported prompt tokens that make it compact
    delegate = None  # task -> the parts that run a sub-agent
    untraceable = ()  # scenarios in which compaction leaves no trace, so that only a name keeps the plan
    ambiguous = ()  # those in which its replies are word for word another scenario's, with the same effect
    works_in_text = False
    reasons = False  # whether replies carry signed reasoning, which the strict upstream checks
    goes_on_after_compacting = False  # even if the turn had ended
    compacts_on_refusal = False  # it goes on until the upstream says that the context is too long
    forks_by_copy = False  # it cannot fork, so its home is put back after a start that stands for one
    may_edit = False  # it is started with leave to change the project's files

    def __init__(self, home, todo_tool):
        self.home, self.todo_tool = home, todo_tool

    def configure(self, base_url):
        """Write its settings, and return its environment."""
        return {"OPENAI_BASE_URL": f"{base_url}/v1", "OPENAI_API_KEY": "dummy"}

    def command(self, mode, prompt, headers):
        """`headers` are those of the first turn, which name the session to resume or fork."""
        raise NotImplementedError

    def classify(self, request):
        prompts = "\n".join(m["text"] for m in request["context"] if not m.get("call_id"))
        if self.summary_marker and self.summary_marker in prompts:
            return "summary"
        return "side" if any(marker in prompts for marker in self.side_markers) else "turn"

    def is_sub_agent(self, request, task):
        return any(task in m["text"] for m in request["context"] if m["role"] == "user")

    def keeps_prefix(self, tools, compacts_next):
        """Whether it will replay this reply behind the same context, as signed reasoning demands."""
        return True

    def encode(self, request, reply):
        return reply

    def work(self, path):
        return call("read_notes", path=path)

    def overwrite(self, path, text):
        raise NotImplementedError

    def answer(self, text):
        return {"text": text}

    def find_todo_tool(self, tools):
        """The call that loads its todo tool, if that must come first."""

    def follow_up(self, request):
        """The call that the last result demands, such as waiting for a sub-agent."""

    def write_todos(self, todos):
        return [call(self.todo_tool, todos=todos)]

    def change_todos(self, before, after):
        """The calls that turn one list into another. Both have each entry's status, by its text."""
        return self.write_todos([{"content": text, "status": status} for text, status in after.items()])

    def write_file(self, path, text):
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


class Library(Client):
    """A Python library. Its module is also the program that uses it: see `program.py`."""

    def command(self, mode, prompt, headers):
        return [sys.executable, "-m", type(self).__module__, mode, prompt, self.todo_tool or ""]


class Apart(Client):
    """A Python program whose dependencies conflict with the others', so that it has its own environment."""

    environment: str  # the name of its lock file in `apart`
    forks_by_copy = True

    def configure(self, base_url):
        return super().configure(base_url) | {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "PYTHONPYCACHEPREFIX": str(TARGET / "pycache"),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "OTEL_SDK_DISABLED": "true",
        }

    def command(self, mode, prompt, headers):
        python = TARGET / "apart" / self.environment / "bin/python"
        return [python, "-m", type(self).__module__, mode, prompt, self.todo_tool or ""]
