"""What every agent asks with."""

from typing import Any

Json = dict[str, Any]

MODEL = "scripted"
SYSTEM = "You are a careful engineer."
TOOL = {"name": "read_file", "description": "Reads a file."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
