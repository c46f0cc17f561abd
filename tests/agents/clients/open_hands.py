"""The OpenHands SDK, with its summarising condenser and a conversation that it keeps on disk."""

import os
import uuid
from pathlib import Path

from clients import program
from clients.base import Apart, call

STATUSES = {"pending": "todo", "in_progress": "in_progress", "completed": "done"}


class OpenHands(Apart):
    title = "OpenHands"
    package = "openhands-sdk"
    environment = "openhands"
    todo_tools = ("task_tracker",)
    summary_marker = "You are maintaining a context-aware state summary"
    summary = "USER_CONTEXT: {}\n\nCOMPLETED: {}\n\nCURRENT_STATE: {}\n\nCODE_STATE: {}"
    uncompacted = ("text",)  # it has too few events

    def work(self, path):
        return call("file_editor", command="view", path=str(self.home / "project" / path))

    def write_todos(self, todos):
        tasks = [{"title": todo["content"], "status": STATUSES[todo["status"]]} for todo in todos]
        return [call("task_tracker", command="plan", task_list=tasks)]


def main():
    from openhands.sdk import LLM, Agent, Conversation, LLMSummarizingCondenser, Tool
    from openhands.tools.file_editor import FileEditorTool
    from openhands.tools.task_tracker import TaskTrackerTool

    _, prompt, todo_tool = program.arguments()
    llm = LLM(model="openai/scripted", api_key="dummy", base_url=os.environ["OPENAI_BASE_URL"])
    tools = [Tool(name=tool.name) for tool in (FileEditorTool, *([TaskTrackerTool] if todo_tool else []))]
    # It compacts by its count of events, not by reported usage.
    condenser = LLMSummarizingCondenser(llm=llm.model_copy(update={"usage_id": "condenser"}), max_size=16)
    conversation_id = program.load(uuid.uuid4())
    program.save(conversation_id)
    conversation = Conversation(
        Agent(llm=llm, tools=tools, condenser=condenser),
        workspace=Path.cwd(),
        persistence_dir=Path.home() / "conversations",
        conversation_id=conversation_id,
        visualizer=None,
        delete_on_close=False,
    )
    conversation.send_message(prompt)
    conversation.run()


if __name__ == "__main__":
    main()
