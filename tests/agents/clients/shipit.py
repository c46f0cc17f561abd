"""SHIPIT's `Agent`, with its file session store."""

from pathlib import Path

from clients import program
from clients.base import Library, call, sections


class Shipit(Library):
    title = "SHIPIT"
    package = "shipit-agent"
    imports = ("shipit_agent", "openai.resources")
    todo_tools = ("todo",)
    summary_marker = "You compress an agent conversation"
    summary = sections(
        "## Goal",
        "## Constraints & Preferences",
        "## Progress",
        "## Key Decisions",
        "## Next Steps",
        "## Critical Context",
    )
    # Its summariser is sent the user's words and the model's, but no call id.
    untraceable = ("terse",)

    def delegate(self, task):
        return [call("sub_agent", task=task)]


def main():
    from shipit_agent import Agent, FileSessionStore, FunctionTool
    from shipit_agent.llms import OpenAIChatLLM
    from shipit_agent.session_manager import SessionManager
    from shipit_agent.tools.sub_agent import SubAgentTool
    from shipit_agent.tools.todo import TodoTool

    mode, prompt, todo_tool = program.arguments()
    llm = OpenAIChatLLM(model="scripted")
    tools = [FunctionTool.from_callable(program.read_notes), *([TodoTool()] if todo_tool else [])]
    store = FileSessionStore(Path.home() / "sessions")
    agent = Agent(
        llm=llm,
        tools=[*tools, SubAgentTool(llm, tools=tools)],
        session_store=store,
        session_id="main",
        project_root=Path.cwd(),
        max_iterations=30,
        # It compacts by its own estimate of the context, not by reported usage.
        context_window_tokens=4500,
    )
    if mode == "fork":
        SessionManager(store).fork(agent, "main").send(prompt)
    else:
        agent.run(prompt)


if __name__ == "__main__":
    main()
