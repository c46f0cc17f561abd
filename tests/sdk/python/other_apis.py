"""Agents on the official clients of Gemini's and Ollama's APIs. Each imports its SDK only when it starts."""

from typing import Any

from shared import MODEL, SCHEMA, SYSTEM, TOOL, Json


class Gemini:
    """`helper` is the SDK's chat, which keeps the history itself."""

    def __init__(self, origin: str) -> None:
        from google import genai

        self.client = genai.Client(api_key="test-key", http_options={"base_url": origin})
        tools = [{"function_declarations": [{**TOOL, "parameters_json_schema": SCHEMA}]}]
        self.config = {"system_instruction": SYSTEM, "tools": tools}
        self.chat = self.client.chats.create(model=MODEL, config=self.config)
        self.part = genai.types.Part
        self.history: list[Any] = []

    def add_user(self, text: str) -> None:
        self.history.append({"role": "user", "parts": [{"text": text}]})

    def add_results(self, results: list[Json]) -> None:
        responses = [{"name": TOOL["name"], "response": {"output": result["output"]}} for result in results]
        self.history.append({"role": "user", "parts": [{"function_response": it} for it in responses]})

    def turn(self, mode: str) -> tuple[list[Any], Any]:
        request = {"model": MODEL, "contents": self.history, "config": self.config}
        if mode == "helper":
            message = [self.part(**part) for part in self.history.pop()["parts"]]
            chunks = list(self.chat.send_message_stream(message))
        elif mode == "raw":
            chunks = list(self.client.models.generate_content_stream(**request))
        else:
            chunks = [self.client.models.generate_content(**request)]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        self.history.append({"role": "model", "parts": parts})
        return chunks, {"parts": parts, "usage": chunks[-1].usage_metadata}


class Ollama:
    def __init__(self, origin: str) -> None:
        import ollama

        self.client = ollama.Client(host=origin, timeout=30)
        self.history: list[Any] = [{"role": "system", "content": SYSTEM}]

    def add_user(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})

    def add_results(self, results: list[Json]) -> None:
        self.history += [{"role": "tool", "tool_name": TOOL["name"], "content": r["output"]} for r in results]

    def turn(self, mode: str) -> tuple[list[Any], Any]:
        tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
        reply = self.client.chat(MODEL, self.history, tools=tools, stream=mode != "unstreamed")
        chunks = [reply] if mode == "unstreamed" else list(reply)
        message = {
            "role": "assistant",
            "content": "".join(chunk.message.content for chunk in chunks),
            "thinking": "".join(chunk.message.thinking or "" for chunk in chunks),
            "tool_calls": [call for chunk in chunks for call in chunk.message.tool_calls or []],
        }
        self.history.append(message)
        return chunks, {"message": message, "last": chunks[-1]}
