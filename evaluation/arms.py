"""The three arms, and the plantail process behind two of them."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from .chat import EvaluationError, opener_for

START_SECONDS = 60
POLL_SECONDS = 0.02


class Arm(StrEnum):
    DIRECT = "direct"
    TOOL = "tool"
    RECITATION = "recitation"


def plantail_binary() -> Path:
    default = Path(__file__).resolve().parents[1] / "target" / "release" / "plantail"
    binary = Path(os.environ.get("PLANTAIL_BIN", default))
    if not binary.is_file():
        raise EvaluationError(f"{binary} is missing: run `cargo build --release`, or set PLANTAIL_BIN")
    return binary


@contextmanager
def in_front_of(upstream: str, arm: Arm) -> Iterator[str]:
    """Yields the base URL that this arm's agent uses."""
    if arm is Arm.DIRECT:
        yield upstream
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory(prefix="plantail-evaluation-") as directory:
        config, log = Path(directory, "plantail.toml"), Path(directory, "log")
        config.write_text(f"[recitation]\nenabled = {'true' if arm is Arm.RECITATION else 'false'}\n")
        command = [str(plantail_binary()), "serve", "--listen", address, "--upstream", upstream]
        command += ["--config", str(config), "--data-dir", f"{directory}/data"]
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=_environment(), stdout=output, stderr=output) as process,
        ):
            try:
                if not _becomes_ready(f"http://{address}/readyz", process):
                    raise EvaluationError(f"plantail did not start: {log.read_text()[-500:]}")
                yield f"http://{address}/v1"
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
