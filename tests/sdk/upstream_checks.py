"""What the upstream must see: a history that only grows, and that ends with the open items."""

import json

from conversation import PLAN_TOOL, Round
from harness import Json

OPENING, CLOSING = "<plan-status>", "</plan-status>"


def check_extends(before: Json, said: Round, after: Json) -> None:
    """`after` is `before`, then the model's reply just as it was given, then something new."""
    for fixed in ("tools", "system", "instructions", "systemInstruction"):
        assert after["body"].get(fixed) == before["body"].get(fixed)
    if "previous_response_id" not in after["body"]:
        history = {"responses": "input", "gemini": "contents"}.get(after["api"], "messages")
        assert after["body"][history][: len(before["body"][history])] == before["body"][history]

    known = len(before["context"])
    assert after["context"][:known] == before["context"]
    replayed = after["context"][known]
    if not said.parts:
        assert replayed["role"] == "user"
        return
    assert (replayed["role"], replayed["text"]) == ("assistant", said.joined("text"))
    assert [(call["name"], json.loads(call["arguments"])) for call in replayed["calls"]] == said.calls()
    # Chat clients keep little or none of the reasoning, and the proxy restores only what it had to change.
    if after["api"] != "chat" or any(name == PLAN_TOOL for name, _ in said.calls()):
        assert replayed["reasoning"] == said.joined("reasoning")


def check_ends_with_open_items(request: Json, open_items: list[str]) -> None:
    context = request["context"]
    ending = context[-1]["text"]
    if not open_items:
        assert OPENING not in ending
        return
    plan_calls = [call["id"] for message in context for call in message["calls"] if call["name"] == PLAN_TOOL]
    if context[-1]["call_id"] == plan_calls[-1]:
        assert OPENING not in ending, "the result already shows the list"
    else:
        assert ending.count(OPENING) == 1
        assert ending.rstrip().endswith(CLOSING)
        ending = ending.partition(OPENING)[2]
    in_progress, pending = open_items
    assert f"▶ {in_progress}" in ending
    assert f"☐ {pending}" in ending
