"""An agent on the official Python SDKs: `driver.py ORIGIN API MODE`. ../client.py describes the protocol."""

import json
import sys
from typing import Any

import anthropic
import openai
from other_apis import Gemini, Ollama
from shared import MODEL, SCHEMA, SYSTEM, TOOL, Json

# A retry would hide a failed turn.
OPTIONS: Json = {"api_key": "test-key", "max_retries": 0, "timeout": 30}


class Agent:
    history: list[Any]

    def add_user(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})


class Chat(Agent):
    def __init__(self, client: openai.OpenAI) -> None:
        self.api = client.chat.completions
        self.history: list[Any] = [{"role": "system", "content": SYSTEM}]

    def add_results(self, results: list[Json]) -> None:
        self.history += [{"role": "tool", "tool_call_id": r["id"], "content": r["output"]} for r in results]

    def turn(self, mode: str) -> tuple[list[Any], Any]:
        tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
        request: Json = {"model": MODEL, "messages": self.history, "tools": tools}
        with_usage = {**request, "stream_options": {"include_usage": True}}
        if mode == "raw":
            chunks = list(self.api.create(**with_usage, stream=True))
            message = self.assemble(chunks)
            self.history.append(message)
            return chunks, {"choices": [{"message": message}], "usage": chunks[-1].usage}
        if mode == "helper":
            with self.api.stream(**with_usage) as stream:
                chunks = [event.chunk for event in stream if event.type == "chunk"]
                completion = stream.get_final_completion()
        else:
            chunks, completion = [], self.api.create(**request)
        self.history.append(completion.choices[0].message)
        return chunks, completion

    @staticmethod
    def assemble(chunks: list[Any]) -> Json:
        text = ""
        calls: list[Json] = []
        for delta in (choice.delta for chunk in chunks for choice in chunk.choices):
            text += delta.content or ""
            for piece in delta.tool_calls or []:
                if piece.index == len(calls):
                    function = {"name": piece.function.name, "arguments": ""}
                    calls.append({"id": piece.id, "type": "function", "function": function})
                calls[piece.index]["function"]["arguments"] += piece.function.arguments or ""
        return {"role": "assistant", "content": text or None, **({"tool_calls": calls} if calls else {})}


class Responses(Agent):
    def __init__(self, client: openai.OpenAI, chained: bool) -> None:
        self.api = client.responses
        self.chained = chained
        self.state: Json = {} if chained else {"store": False, "include": ["reasoning.encrypted_content"]}
        self.history: list[Any] = []

    def add_results(self, results: list[Json]) -> None:
        for result in results:
            item = {"type": "function_call_output", "call_id": result["id"], "output": result["output"]}
            self.history.append(item)

    def turn(self, mode: str) -> tuple[list[Any], Any]:
        tools = [{"type": "function", **TOOL, "parameters": SCHEMA, "strict": False}]
        request = {
            "model": MODEL,
            "instructions": SYSTEM,
            "input": self.history,
            "tools": tools,
            **self.state,
        }
        if mode == "helper":
            with self.api.stream(**request) as stream:
                events, response = list(stream), stream.get_final_response()
        elif mode == "raw":
            events = list(self.api.create(**request, stream=True))
            response = events[-1].response
        else:
            events, response = [], self.api.create(**request)
        if self.chained:
            self.state, self.history = {"previous_response_id": response.id}, []
        else:
            self.history += response.output
        return events, response


class Messages(Agent):
    def __init__(self, origin: str) -> None:
        self.api = anthropic.Anthropic(base_url=origin, **OPTIONS).messages
        self.history: list[Any] = []

    def add_results(self, results: list[Json]) -> None:
        blocks = [{"type": "tool_result", "tool_use_id": r["id"], "content": r["output"]} for r in results]
        self.history.append({"role": "user", "content": blocks})

    def turn(self, mode: str) -> tuple[list[Any], Any]:
        request: Json = {"model": MODEL, "max_tokens": 4096, "system": SYSTEM, "messages": self.history}
        request["tools"] = [{**TOOL, "input_schema": SCHEMA}]
        if mode == "raw":
            events = list(self.api.create(**request, stream=True))
            content = self.assemble(events)
            self.history.append({"role": "assistant", "content": content})
            opening, ending = events[0].message.usage, events[-2].usage
            usage = {**opening.to_dict(exclude_none=True), **ending.to_dict(exclude_none=True)}
            return events, {"content": content, "usage": usage}
        if mode == "helper":
            with self.api.stream(**request) as stream:
                # The helper keeps changing the message inside its first event.
                events = [plain(event) for event in stream]
                message = stream.get_final_message()
        else:
            events, message = [], self.api.create(**request)
        self.history.append({"role": "assistant", "content": message.content})
        return events, message

    @staticmethod
    def assemble(events: list[Any]) -> list[Json]:
        blocks: list[Json] = []
        for event in events:
            if event.type == "content_block_start":
                blocks.append(event.content_block.to_dict())
            elif event.type == "content_block_delta":
                block = blocks[event.index]
                for field, piece in event.delta.to_dict().items():
                    if field != "type":
                        block[field] = block.get(field, "") + piece
        for block in blocks:
            if arguments := block.pop("partial_json", ""):
                block["input"] = json.loads(arguments)
        return blocks


def plain(model: Any) -> Json:
    if not hasattr(model, "to_dict"):
        return model.model_dump(mode="json", exclude_none=True)
    return model.to_dict(mode="json", warnings=False)


def main() -> None:
    origin, api, mode = sys.argv[1:]
    if api.startswith("azure-"):
        client = openai.AzureOpenAI(azure_endpoint=origin, api_version="2025-04-01-preview", **OPTIONS)
    else:
        client = openai.OpenAI(base_url=f"{origin}/v1", **OPTIONS)
    agent = {
        "chat": lambda: Chat(client),
        "responses": lambda: Responses(client, chained=False),
        "responses-chained": lambda: Responses(client, chained=True),
        "messages": lambda: Messages(origin),
        "gemini": lambda: Gemini(origin),
        "ollama": lambda: Ollama(origin),
    }[api.removeprefix("azure-")]()
    for step in map(json.loads, sys.stdin):
        if "user" in step:
            agent.add_user(step["user"])
        else:
            agent.add_results(step["results"])
        events, reply = agent.turn(mode)
        print(json.dumps({"events": events, "reply": reply}, default=plain), flush=True)


if __name__ == "__main__":
    main()
