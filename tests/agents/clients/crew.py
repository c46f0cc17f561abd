"""CrewAI's `Agent`, started anew with the messages that it ended with."""

from clients import program
from clients.base import Apart, sections


class CrewAi(Apart):
    title = "CrewAI"
    package = "crewai"
    environment = "crewai"
    summary_marker = "creates structured summaries of agent conversations"
    summary = (
        "<summary>\n" + sections("1. Task Overview", "2. Current State", "3. Next Steps") + "\n</summary>"
    )
    compacts_on_refusal = True

    def configure(self, base_url):
        quiet = {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}
        return super().configure(base_url) | quiet


def main():
    from crewai import LLM, Agent
    from crewai.tools import tool

    _, prompt, _ = program.arguments()
    agent = Agent(
        role="Engineer",
        goal="Keep the billing service in good order",
        backstory="Careful.",
        llm=LLM(model="openai/gpt-4o"),
        tools=[tool("read_notes")(program.read_notes)],
        max_iter=40,
    )
    output = agent.kickoff([*program.load([]), {"role": "user", "content": prompt}])
    program.save([message for message in output.messages if message["role"] != "system"])


if __name__ == "__main__":
    main()
