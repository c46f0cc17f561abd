"""The table in docs/clients.md."""

import importlib.metadata
import json
from pathlib import Path

from clients.base import Library

HEADER = """\
| Client | Version | Own todo tool in use | Without plantail | With plantail \
| After compaction, without | After compaction, with |
|---|---|---|--:|--:|--:|--:|"""


def row(client, todo_tool, without, through):
    """`without` and `through` hold every request of the client's scenarios."""
    tool = f"`{todo_tool}`" if todo_tool else "none"
    cells = [client.title, _version(client), tool, _share(without), _share(through)]
    cells += (_share([seen for seen in run if seen.after_compaction]) for run in (without, through))
    return f"| {' | '.join(cells)} |"


def _share(requests):
    turns = [seen for seen in requests if seen.kind == "turn" and seen.open_items]
    return f"{sum(seen.has_plan for seen in turns)}/{len(turns)}" if turns else "-"


def _version(client):
    if issubclass(client, Library):
        return importlib.metadata.version(client.package)
    return json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"][client.package]
