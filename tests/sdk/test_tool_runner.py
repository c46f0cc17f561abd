"""Anthropic's own agent loop, with its defaults. It keeps the conversation upstream, in a thread."""

from pathlib import Path

import anthropic
import pytest

from harness import Json, Proxy, ScriptedUpstream


def plan(*statuses: str) -> Json:
    steps = zip(("Read the lexer", "Read the parser"), statuses, strict=True)
    todos = [{"content": content, "status": status} for content, status in steps]
    return {"call": {"name": "todo_write", "arguments": {"todos": todos}}}


def read(path: str) -> Json:
    return {"call": {"name": "read_file", "arguments": {"path": path}}}


THINK = {"reasoning": "Hmm."}
ROUNDS = [
    [THINK, plan("in_progress", "pending")],
    [THINK, read("lexer.rs")],
    [THINK, plan("completed", "in_progress"), read("parser.rs")],
    [THINK, read("parser_test.rs")],
    [THINK, {"text": "Both are read."}, plan("completed", "completed")],
    [{"text": "The bug is in the lexer."}],
]


@pytest.mark.parametrize("stream", [False, True])
def test_it_finishes_a_task_with_hidden_rounds_and_a_restart(stream: bool, tmp_path: Path) -> None:
    rounds = iter(ROUNDS)
    paths: list[str] = []
    with (
        ScriptedUpstream(lambda _request: {"parts": next(rounds)}, strict=True) as upstream,
        Proxy(upstream.url, tmp_path) as proxy,
    ):

        @anthropic.beta_tool
        def read_file(path: str) -> str:
            """Reads a file."""
            paths.append(path)
            if path == "parser.rs":
                proxy.kill_and_restart()
            return f"Contents of {path}"

        client = anthropic.Anthropic(base_url=proxy.origin, api_key="test-key")
        runner = client.beta.messages.tool_runner(
            model="scripted",
            max_tokens=1024,
            tools=[read_file],
            messages=[{"role": "user", "content": "Find the bug."}],
            stream=stream,
        )
        answer = runner.until_done()

    assert upstream.refusals == []
    assert paths == ["lexer.rs", "parser.rs", "parser_test.rs"]
    texts = [block.text for block in answer.content if block.type == "text"]
    assert "".join(texts) == "Both are read.\n\nThe bug is in the lexer."
    assert "todo_write" not in answer.to_json()

    threads = [request["body"]["thread"]["type"] for request in upstream.requests]
    assert threads == 2 * ["create"] + 4 * ["continue"]
    endings = [request["context"][-1]["text"] for request in upstream.requests]
    assert "<plan-status>\n▶ Read the lexer" in endings[2]
    assert "<plan-status>\n▶ Read the parser" in endings[3]
