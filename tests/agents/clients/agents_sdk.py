"""The OpenAI Agents SDK, with its history in a session that compacts, or kept by the upstream."""

import asyncio
import os

from clients import program
from clients.base import Library, call


class AgentsSdk(Library):
    title = "OpenAI Agents SDK, session"
    package = "openai-agents"
    imports = ("agents", "openai.resources")
    reasons = True

    def configure(self, base_url):
        return super().configure(base_url) | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}

    def delegate(self, task):
        return [call("researcher", input=task)]


class Chained(AgentsSdk):
    """Sends only what is new, with `previous_response_id`."""

    title = "OpenAI Agents SDK, `previous_response_id`"
    compacts = False

    def configure(self, base_url):
        return super().configure(base_url) | {"CHAINED": "1"}


async def main():
    import agents

    _, prompt, _ = program.arguments()
    tools = [agents.function_tool(program.read_notes)]
    researcher = agents.Agent("researcher", tools=tools).as_tool("researcher", "A sub-agent.")
    agent = agents.Agent("main", tools=[*tools, researcher])
    if "CHAINED" in os.environ:
        chain = {"previous_response_id": program.load(None), "auto_previous_response_id": True}
        result = await agents.Runner.run(agent, prompt, max_turns=30, **chain)
        program.save(result.last_response_id)
        return
    history = agents.SQLiteSession("main")
    await history.add_items(program.load([]))
    session = agents.OpenAIResponsesCompactionSession(
        "main",
        history,
        should_trigger_compaction=lambda run: len(run["compaction_candidate_items"]) >= 3,
    )
    await agents.Runner.run(agent, prompt, session=session, max_turns=30)
    program.save(await history.get_items())


if __name__ == "__main__":
    asyncio.run(main())
