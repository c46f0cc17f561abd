"""The promises, checked against what the upstream and the client received."""

import re

from model import OUR_TOOL

OPEN_TAG, CLOSE_TAG = "<plan-status>", "</plan-status>"
ITEM = re.compile(r"^[▶☐] (.*?ticket \d+)", re.MULTILINE)


def scenario_faults(model):
    """Ways in which a run, with plantail or without, was not the scenario it claims to be."""
    kinds = [seen.kind for seen in model.seen]
    if "unscripted" in kinds:
        yield f"request {kinds.index('unscripted')}: a turn after the script's end"
    calls = {call["name"] for seen in model.seen for m in seen.request["context"] for call in m["calls"]}
    if model.client.todo_tool and model.client.todo_tool not in calls:
        yield "the client's todo tool was never used"
    must_compact = model.scenario.compacts and model.client.compacts
    must_compact &= model.scenario.name not in model.client.uncompacted
    if must_compact and not any(seen.after_compaction for seen in model.seen):
        yield "no turn followed a compaction"


def proxy_faults(model, client_received, is_named, has_profiles):
    """Broken promises in a run through plantail. Without profiles, a lost plan is only counted."""
    untraceable = model.scenario.name in model.client.untraceable and not is_named
    may_lose_plan = not has_profiles or (model.scenario.name in model.client.ambiguous and not is_named)
    recited = set()
    for number, seen in enumerate(model.seen):
        blocks = {_identity(m) for m in seen.request["context"] if OPEN_TAG in m["text"]}
        if seen.kind in ("summary", "side"):
            if blocks - recited and has_profiles:
                yield f"request {number}: a {seen.kind} request got a new recitation"
            continue
        recited |= blocks
        if seen.kind == "refused" or (may_lose_plan and not blocks):
            continue
        if untraceable and seen.after_compaction:
            fault = "a recitation in a conversation that cannot be traced" if blocks else None
        else:
            fault = _turn_fault(seen, model.client, blocks)
        if fault:
            yield f"request {number} ({seen.thread}): {fault}"
    secrets = [OPEN_TAG] if model.client.todo_tool == OUR_TOOL else [OPEN_TAG, OUR_TOOL]
    for secret in secrets:
        if secret.encode() in client_received:
            yield f"the client was sent {secret}"


def _identity(message):
    # Clients shorten old tool results, so those are known by their id.
    return message.get("call_id") or " ".join(message["text"].split())


def _turn_fault(seen, client, blocks):
    tools, context = seen.request["tools"], seen.request["context"]
    if tools.count(OUR_TOOL) > 1:
        return f"{OUR_TOOL} is declared twice"
    if not seen.open_items:
        return "a recitation before any plan was written" if blocks else None
    last = next(m for m in reversed(context) if m["role"] not in ("system", "developer"))
    text = last["text"].rstrip()
    if text.endswith(CLOSE_TAG):
        items = ITEM.findall(text.rpartition(OPEN_TAG)[2])
        return None if items == seen.open_items else f"recited {items}, not {seen.open_items}"
    names = {call["id"]: call["name"] for m in context for call in m["calls"]}
    is_todo_result = names.get(last.get("call_id"), "") in (OUR_TOOL, client.todo_tool)
    if is_todo_result and all(item in text for item in seen.open_items):
        return None
    return f"the context does not end with the open items: ...{text[-80:]!r}"
