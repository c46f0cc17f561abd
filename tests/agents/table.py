"""The tables in docs/real-agents.md."""

import importlib.metadata
import json
import re
from pathlib import Path

from clients.base import Apart, Library

HEADER = """\
| Client | Version | Own todo tool in use | Without plantail | With plantail \
| After compaction, without | After compaction, with |
|---|---|---|--:|--:|--:|--:|"""
HAND_OVER_HEADER = """\
| Takes over | Version | Own todo tool | Begun by | Ticks what it inherits with | The plan afterwards |
|---|---|---|---|---|---|"""


def row(client, todo_tool, without, through):
    """`without` and `through` hold every request of the client's scenarios."""
    tool = f"`{todo_tool}`" if todo_tool else "none"
    return _line([client.title, _version(client), tool], without, through)


def total(without, through):
    return _line(["**All**", "", ""], without, through)


def hand_over_row(hand_over, clients, is_right):
    (first, first_tool), (second, tool) = hand_over.first, hand_over.second
    cells = [_program(clients[second]), _version(clients[second]), f"`{tool}`"]
    cells += [f"{_program(clients[first])}, `{first_tool}`", f"`{hand_over.ticking_tool}`"]
    return f"| {' | '.join(cells)} | {'right' if is_right else '**wrong**'} |"


def _program(client):
    return client.title.partition(",")[0]


def _line(labels, without, through):
    cells = [*labels, _share(without), _share(through)]
    cells += (_share([seen for seen in run if seen.after_compaction]) for run in (without, through))
    return f"| {' | '.join(cells)} |"


def _share(requests):
    turns = [seen for seen in requests if seen.kind == "turn" and seen.open_items]
    return f"{sum(seen.has_plan for seen in turns)}/{len(turns)}" if turns else "-"


def _version(client):
    if issubclass(client, Apart):
        lock = Path(__file__).with_name("apart") / f"{client.environment}.in"
        return re.search(rf"^{client.package}==(.*)", lock.read_text(), re.MULTILINE)[1]
    if issubclass(client, Library):
        return importlib.metadata.version(client.package)
    return json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"][client.package]
