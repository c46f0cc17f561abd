"""pydantic-ai on Responses, compacting through `/responses/compact`."""

from clients import program
from clients.base import Library, call


class PydanticAi(Library):
    title = "pydantic-ai"
    package = "pydantic-ai-slim"
    imports = ("pydantic_ai.models.openai", "openai.resources")
    reasons = True

    def delegate(self, task):
        return [call("researcher", task=task)]


def is_full(messages):
    replies = [message for message in messages if message.kind == "response"]
    return bool(replies) and replies[-1].usage.input_tokens > 100_000


def main():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAICompaction

    _, prompt, _ = program.arguments()
    model = "openai:gpt-5.2"

    async def researcher(task: str) -> str:
        """Hand a task to a sub-agent."""
        return (await Agent(model, tools=[program.read_notes]).run(task)).output

    compaction = OpenAICompaction(trigger=is_full)
    agent = Agent(model, tools=[program.read_notes, researcher], capabilities=[compaction])
    program.save(agent.run_sync(prompt, message_history=program.load([])).all_messages())


if __name__ == "__main__":
    main()
