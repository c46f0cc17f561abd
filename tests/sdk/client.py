"""One SDK in a process of its own, stepped a turn at a time.

A driver keeps its history the way that SDK's users do. For each line it reads, `{"user": TEXT}` or
`{"results": [{"id", "output"}]}`, it makes one request and prints `{"events": [...], "reply": {...}}`:
the stream as the SDK yielded it, and the finished reply.
"""

import json
import os
import select
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import Json, clean_environment

LANGUAGES = ("python", "node")
APIS = ("chat", "responses", "responses-chained", "messages")
MODES = ("helper", "raw", "unstreamed")
# The API and the mode of each client that is run only in Python.
PYTHON_ONLY = (
    *(("gemini", mode) for mode in MODES),
    ("ollama", "raw"),
    ("ollama", "unstreamed"),
    ("azure-chat", "helper"),
    ("azure-chat", "unstreamed"),
    ("azure-responses-chained", "helper"),
)

TURN_SECONDS = 300


@dataclass
class Client:
    language: str
    api: str
    mode: str
    origin: str

    def __enter__(self) -> Self:
        if self.language == "python":
            driver = [sys.executable, str(Path(__file__).parent / "python" / "driver.py")]
        else:
            driver = ["node", os.environ["NODE_DRIVER"]]
        self._process = subprocess.Popen(
            [*driver, self.origin, self.api, self.mode],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=clean_environment(),
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate(timeout=TURN_SECONDS)

    def turn(self, step: Json) -> Json:
        assert self._process.stdout
        print(json.dumps(step), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], TURN_SECONDS)[0]:
            raise TimeoutError(f"no reply within {TURN_SECONDS} seconds")
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("the SDK raised an error: see its captured stderr")
        return json.loads(line)
