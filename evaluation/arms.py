"""The arms, and the plantail process behind two of them."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from .chat import EvaluationError, Json, bearer, opener_for

START_SECONDS = 60
POLL_SECONDS = 0.02
# The time limit is raised so that the result does not depend on how fast the machine is.
KEEPER_CONFIG = 'keeper = "proxy"\nlimits.keeper_time = "10m"\n'


class Arm(StrEnum):
    DIRECT = "direct"
    DEFAULT = "default"
    KEEPER = "keeper"
    UNCUT = "uncut"

    def has_plantail(self) -> bool:
        return self in (Arm.DEFAULT, Arm.KEEPER)


@dataclass(frozen=True)
class Gateway:
    """What an arm's agent talks to. Without plantail it has no plans."""

    url: str
    admin_token: str | None = None

    def items(self, session: str) -> list[Json]:
        if self.admin_token is None:
            return []
        items: list[Json] = json.loads(self._call("GET", session))["todos"]
        return items

    def write_plan(self, session: str, markdown: str) -> None:
        if self.admin_token is not None:
            self._call("PUT", f"{session}/todo.md", markdown.encode())

    def _call(self, method: str, path: str, body: bytes | None = None) -> bytes:
        url = f"{self.url.removesuffix('/v1')}/plantail/api/sessions/{path}"
        request = urllib.request.Request(url, body, bearer(self.admin_token), method=method)
        with opener_for(url).open(request, timeout=START_SECONDS) as reply:
            text: bytes = reply.read()
        return text

    def ticked(self, session: str) -> list[str]:
        return [item["content"] for item in self.items(session) if item["status"] == "completed"]


def plantail_binary() -> Path:
    default = Path(__file__).resolve().parents[1] / "target" / "release" / "plantail"
    binary = Path(os.environ.get("PLANTAIL_BIN", default))
    if not binary.is_file():
        raise EvaluationError(f"{binary} is missing: run `cargo build --release`, or set PLANTAIL_BIN")
    return binary


@contextmanager
def in_front_of(upstream: str, arm: Arm) -> Iterator[Gateway]:
    if not arm.has_plantail():
        yield Gateway(upstream)
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory(prefix="plantail-evaluation-") as directory:
        log, token = Path(directory, "log"), secrets.token_hex()
        environment = _environment() | {"PLANTAIL_ADMIN_TOKEN": token}
        command = [str(plantail_binary()), "serve", "--listen", address, "--upstream", upstream]
        config = Path(directory, "plantail.toml")
        config.write_text(KEEPER_CONFIG if arm is Arm.KEEPER else "")
        command += ["--data-dir", f"{directory}/data", "--config", str(config)]
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
        ):
            try:
                if not _becomes_ready(f"http://{address}/readyz", process):
                    raise EvaluationError(f"plantail did not start: {log.read_text()[-500:]}")
                yield Gateway(f"http://{address}/v1", token)
            finally:
                process.kill()


def _environment() -> dict[str, str]:
    """The caller's own settings must not change an arm."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PLANTAIL_") and not name.upper().endswith("_PROXY")
    }


def _becomes_ready(url: str, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            with opener_for(url).open(url, timeout=1):
                return True
        except OSError:
            time.sleep(POLL_SECONDS)
    return False
