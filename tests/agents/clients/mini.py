"""mini-swe-agent, with its one tool and without. It never compacts."""

import contextlib
import os

from clients import program
from clients.base import Apart, call

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
MAX_STEPS = 50


class WithTool(Apart):
    title = "mini-swe-agent"
    package = "mini-swe-agent"
    environment = "mini"
    compacts = False
    config = "mini"

    def configure(self, base_url):
        return super().configure(base_url) | {"CONFIG": self.config, "MSWEA_COST_TRACKING": "ignore_errors"}

    def run(self, command):
        return call("bash", command=command)

    def work(self, path):
        return self.run(f"cat {path}")

    def answer(self, text):
        return self.run(f"{SUBMIT}; echo {text!r}")


class InText(WithTool):
    title = "mini-swe-agent, text mode"
    config = "mini_textbased"
    works_in_text = True

    def run(self, command):
        return {"text": f"```mswea_bash_command\n{command}\n```"}


def main():
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.config import get_config_from_spec
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.exceptions import Submitted
    from minisweagent.models import get_model

    _, prompt, _ = program.arguments()
    config = get_config_from_spec(os.environ["CONFIG"])
    model_class = "litellm_textbased" if os.environ["CONFIG"] == InText.config else "litellm"
    model = get_model("openai/scripted", config["model"] | {"model_class": model_class})
    agent = DefaultAgent(model, LocalEnvironment(), **config["agent"])
    if history := program.load([]):
        # It has no way to resume, so this answers its last action and steps it on.
        output = {"output": "", "returncode": 0, "exception_info": ""}
        agent.messages = history
        agent.add_messages(
            *model.format_observation_messages(history[-1], [output], agent.get_template_vars())
        )
        agent.add_messages(model.format_message(role="user", content=prompt))
        with contextlib.suppress(Submitted):
            for _ in range(MAX_STEPS):
                agent.step()
    else:
        agent.run(prompt)
    program.save([message for message in agent.messages if message["role"] != "exit"])


if __name__ == "__main__":
    main()
