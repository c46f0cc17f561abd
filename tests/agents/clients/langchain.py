"""LangChain's `create_agent`, with its summarisation and todo middleware."""

import os

from clients import program
from clients.base import Library, call, sections


class LangChain(Library):
    title = "LangChain"
    package = "langchain"
    imports = ("langchain.agents.middleware", "langchain_openai", "openai.resources")
    todo_tools = ("write_todos",)
    summary_marker = "Context Extraction Assistant"
    summary = sections("## SESSION INTENT", "## SUMMARY", "## ARTIFACTS", "## NEXT STEPS")

    def delegate(self, task):
        return [call("researcher", task=task)]


class Unprofiled(LangChain):
    """Its summariser has a prompt that `config/clients.toml` does not know."""

    title = "LangChain, own summary prompt"
    todo_tools = ()
    summary_marker = "Boil this log down to what a colleague would need"

    def configure(self, base_url):
        return super().configure(base_url) | {"SUMMARY_PROMPT": f"{self.summary_marker}:\n\n{{messages}}"}


def main():
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware, TodoListMiddleware
    from langchain_openai import ChatOpenAI

    _, prompt, todo_tool = program.arguments()
    model = ChatOpenAI(model="scripted")
    wording = {"summary_prompt": own} if (own := os.environ.get("SUMMARY_PROMPT")) else {}

    def agent(*tools):
        middleware = [
            SummarizationMiddleware(model, trigger=("tokens", 100_000), keep=("messages", 4), **wording),
            *([TodoListMiddleware()] if todo_tool else []),
        ]
        return create_agent(model, [program.read_notes, *tools], middleware=middleware)

    def researcher(task: str) -> str:
        """Hand a task to a sub-agent."""
        return agent().invoke({"messages": [("user", task)]})["messages"][-1].text

    state = program.load({"messages": []})
    state["messages"].append(("user", prompt))
    program.save(agent(researcher).invoke(state))


if __name__ == "__main__":
    main()
