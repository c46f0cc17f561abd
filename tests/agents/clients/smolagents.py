"""smolagents' two agents. Both flatten tool history into text, and neither compacts."""

import os

from clients import program
from clients.base import Library, call


class ToolCalling(Library):
    title = "smolagents, ToolCallingAgent"
    package = "smolagents"
    imports = ("smolagents", "openai.resources")
    agent_class = "ToolCallingAgent"
    compacts = False

    def configure(self, base_url):
        return super().configure(base_url) | {"AGENT_CLASS": self.agent_class}

    def answer(self, text):
        return call("final_answer", answer=text)

    def delegate(self, task):
        return [call("researcher", task=task)]


class Code(ToolCalling):
    """Sends no tools: the model acts by writing Python."""

    title = "smolagents, CodeAgent"
    agent_class = "CodeAgent"
    works_in_text = True

    def work(self, path):
        return {"text": f"<code>\nprint(read_notes({path!r}))\n</code>"}

    def answer(self, text):
        return {"text": f"<code>\nfinal_answer({text!r})\n</code>"}

    def delegate(self, task):
        return [{"text": f"<code>\nprint(researcher(task={task!r}))\n</code>"}]


def main():
    import smolagents

    _, prompt, _ = program.arguments()
    agent_class = getattr(smolagents, os.environ["AGENT_CLASS"])
    shared = {
        "tools": [smolagents.tool(program.read_notes)],
        "model": smolagents.OpenAIModel("scripted"),
    }
    researcher = agent_class(**shared, name="researcher", description="A sub-agent.")
    agent = agent_class(**shared, managed_agents=[researcher])
    agent.memory.steps = program.load([])
    agent.run(prompt, reset=False)
    program.save(agent.memory.steps)


if __name__ == "__main__":
    main()
