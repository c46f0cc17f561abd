"""Claude Code, by `claude -p`."""

from clients.base import NPM, Client, call, sections

SECTIONS = sections(
    "1. Primary Request and Intent:",
    "2. Key Technical Concepts:",
    "3. Files and Code Sections:",
    "4. Errors and fixes:",
    "5. Problem Solving:",
    "8. Current Work:",
)


class Claude(Client):
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    todo_tools = ("TodoWrite", "TaskCreate")
    summary_marker = "CRITICAL: Respond with TEXT ONLY"
    summary = "<analysis>\n{}\n{}\n</analysis>\n\n<summary>\n" + SECTIONS + "\n</summary>"
    side_markers = ("You are naming a coding session",)
    full = 985_000
    reasons = True
    todo_failure = "Task not found"  # a fork keeps the history but not the tasks
    tasks = ()  # their ids count up across a session and its sub-agents

    def configure(self, base_url):
        env = {
            "ANTHROPIC_BASE_URL": base_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        if self.todo_tool:
            env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
        if self.todo_tool == "TodoWrite":
            env["CLAUDE_CODE_ENABLE_TASKS"] = "0"
        return env

    def command(self, mode, prompt, headers):
        session = [] if mode == "new" else ["--resume", headers["x-claude-code-session-id"]]
        fork = ["--fork-session"] if mode == "fork" else []
        leave = ["--permission-mode", "acceptEdits"] if self.may_edit else []
        return [NPM / "node_modules/.bin/claude", *session, *fork, *leave, "-p", prompt]

    def keeps_prefix(self, tools, compacts_next):
        # Loading a tool changes `tools`, and compaction moves the last exchange behind the summary.
        return not (compacts_next or self.find_todo_tool(tools))

    def work(self, path):
        return call("Read", file_path=str(self.home / "project" / path))

    def overwrite(self, path, text):
        return call("Write", file_path=str(self.home / "project" / path), content=text)

    def find_todo_tool(self, tools):
        if self.todo_tool and self.todo_tool not in tools:
            wanted = "TodoWrite" if self.todo_tool == "TodoWrite" else "TaskCreate,TaskUpdate"
            return call("ToolSearch", query=f"select:{wanted}")
        return None

    def write_todos(self, todos):
        if self.todo_tool == "TodoWrite":
            return super().write_todos([todo | {"activeForm": "Working"} for todo in todos])
        started = [todo for todo in todos if todo["status"] != "pending"][-2:]
        created = self._create([todo["content"] for todo in todos])
        return created + [self._update(todo["content"], todo["status"]) for todo in started]

    def change_todos(self, before, after):
        if self.todo_tool == "TodoWrite":
            return super().change_todos(before, after)
        changes = {text: status for text, status in after.items() if status != before.get(text, "pending")}
        changes |= {text: "deleted" for text in before if text not in after}
        return self._create(after) + [self._update(text, status) for text, status in changes.items()]

    def _create(self, subjects):
        new = [subject for subject in subjects if subject not in self.tasks]
        self.tasks += tuple(new)
        return [call("TaskCreate", subject=subject, description="-") for subject in new]

    def _update(self, subject, status):
        return call("TaskUpdate", taskId=str(self.tasks.index(subject) + 1), status=status)

    def delegate(self, task):
        return [call("Agent", description="Survey tables", prompt=task, run_in_background=False)]
