"""Real clients that keep only a window of their history. The scripted model needs the trail to finish.

It runs the first job that its context has no call for, so without plantail it begins again at every cut.
"""

import contextlib
import json
import os
import sys
import tempfile
from dataclasses import dataclass

import process
from clients.base import call, environment
from harness import Proxy, ScriptedUpstream

NAME = "windows"
JOBS = [f"job-{number}" for number in range(12)]
TASK = "Run every job."
KEPT_MESSAGES = 8
MAX_CALLS = 2 * len(JOBS)


def run_job(name: str) -> str:
    """Run one job."""
    return f"{name} finished."


def strands(origin):
    """Its default manager of conversations, which drops the task too."""
    from strands import Agent, tool
    from strands.agent.conversation_manager import SlidingWindowConversationManager
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client_args={"base_url": f"{origin}/v1", "api_key": "dummy"}, model_id="scripted")
    window = SlidingWindowConversationManager(window_size=KEPT_MESSAGES, per_turn=True)
    Agent(model=model, tools=[tool(run_job)], conversation_manager=window, callback_handler=None)(TASK)


def langchain(origin):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call
    from langchain_core.messages import trim_messages
    from langchain_openai import ChatOpenAI

    @wrap_model_call
    def trim(request, handler):
        task, *rest = request.messages
        kept = trim_messages(rest, max_tokens=KEPT_MESSAGES, token_counter=len, start_on="ai")
        return handler(request.override(messages=[task, *kept]))

    model = ChatOpenAI(model="scripted", base_url=f"{origin}/v1", api_key="dummy")
    create_agent(model, [run_job], middleware=[trim]).invoke({"messages": [("user", TASK)]})


def ollama(origin):
    """Ollama's own library, whose calls have no ids."""
    from ollama import Client

    client, history = Client(origin), []
    for _ in range(MAX_CALLS + 1):
        messages = [{"role": "user", "content": TASK}, *history[-KEPT_MESSAGES:]]
        reply = client.chat("scripted", messages, tools=[run_job]).message
        if not reply.tool_calls:
            return
        result = run_job(**reply.tool_calls[0].function.arguments)
        history += [reply, {"role": "tool", "tool_name": "run_job", "content": result}]


CLIENTS = {client.__name__: client for client in (strands, langchain, ollama)}


def jobs_run_by(client, has_plantail):
    """Also returns what went wrong on the way."""
    ran = []

    def model(request):
        calls = [call for message in request["context"] for call in message.get("calls", [])]
        seen = [json.loads(call["arguments"])["name"] for call in calls]
        left = [job for job in JOBS if job not in seen]
        if not left or len(ran) == MAX_CALLS:
            return {"parts": [{"text": "Done."}]}
        ran.append(left[0])
        return {"parts": [call("run_job", name=left[0])]}

    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        upstream = stack.enter_context(ScriptedUpstream(model, strict=True))
        origin = upstream.url.removesuffix("/v1")
        if has_plantail:
            log = stack.enter_context(open(os.devnull, "wb"))
            origin = stack.enter_context(Proxy(upstream.url, f"{home}/data", log=log)).origin
        env = environment(home) | {"OTEL_SDK_DISABLED": "true"}
        status, output = process.execute([sys.executable, "-m", __name__, client, origin], home, env)
    return ran, upstream.refusals + ([f"it ended with {status}: {output[-500:]}"] if status else [])


@dataclass(frozen=True)
class Window:
    client: str
    second = ("langchain",)  # all three are played when this client is chosen

    @property
    def label(self):
        return f"{NAME}.{self.client}"

    def play(self, _):
        """Returns the faults."""
        alone, faults = jobs_run_by(self.client, has_plantail=False)
        if alone == JOBS:
            faults.append("it finished without plantail, so its window cut nothing")
        ran, more = jobs_run_by(self.client, has_plantail=True)
        return faults + more + ([] if ran == JOBS else [f"with plantail it ran {ran}"])


WINDOWS = [Window(client) for client in CLIENTS]

if __name__ == "__main__":
    CLIENTS[sys.argv[1]](sys.argv[2])
