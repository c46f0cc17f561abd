"""Runs the scripted upstream and the built proxy for suites that drive them from outside."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

Json = dict[str, Any]
Script = Callable[[Json], Json]

START_SECONDS = 60
STOP_SECONDS = 10
POLL_SECONDS = 0.02

_BUILD_DIR = Path(__file__).resolve().parents[2] / "target" / "debug"
PLANTAIL_BIN = Path(os.environ.get("PLANTAIL_BIN", _BUILD_DIR / "plantail"))
SCRIPTED_UPSTREAM_BIN = Path(os.environ.get("SCRIPTED_UPSTREAM_BIN", _BUILD_DIR / "scripted_upstream"))


class ScriptedUpstream:
    """A model server whose replies come from `script`; scripted_upstream.rs gives the shapes.

    `url` ends in /v1. If the script raises, the caller gets a 500 and leaving the block raises it again.
    """

    def __init__(self, script: Script, strict: bool = False) -> None:
        self.url = ""
        self.requests: list[Json] = []
        self.refusals: list[str] = []
        self._script = script
        self._flags = ["--strict"] if strict else []
        self._script_error: Exception | None = None
        self._started = threading.Event()
        self._reader = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [SCRIPTED_UPSTREAM_BIN, *self._flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._reader.start()
        self._started.wait(START_SECONDS)
        if not self.url:
            self.__exit__()
            raise RuntimeError(f"{SCRIPTED_UPSTREAM_BIN} did not announce its URL")
        return self

    def __exit__(self, *_: object) -> None:
        _stop(self._process)
        self._reader.join(STOP_SECONDS)
        if self._script_error:
            raise self._script_error

    def _serve(self) -> None:
        assert self._process.stdin
        assert self._process.stdout
        try:
            with self._process.stdin as replies, self._process.stdout as messages:
                for message in map(json.loads, messages):
                    if "url" in message:
                        self.url = message["url"]
                        self._started.set()
                    elif "refused" in message:
                        self.refusals.append(message["refused"])
                    else:
                        print(self._answer(message), file=replies, flush=True)
        except BrokenPipeError:
            pass  # The block was left with a request in flight.
        finally:
            self._started.set()

    def _answer(self, request: Json) -> str:
        self.requests.append(request)
        try:
            return json.dumps(self._script(request))
        except Exception as error:
            self._script_error = self._script_error or error
            return json.dumps({"status": 500, "body": json.dumps({"error": {"message": repr(error)}})})


class Proxy:
    """`plantail serve` on a free loopback port.

    `url` ends in /v1, as OpenAI's SDKs want it; `origin` does not, as Anthropic's and the plan API want it.
    What it prints goes to `log`, if that is given.
    """

    def __init__(
        self,
        upstream_url: str,
        data_dir: str | Path,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        log: IO[bytes] | None = None,
    ) -> None:
        self.address = address = f"127.0.0.1:{free_port()}"
        self.origin = f"http://{address}"
        self.url = f"{self.origin}/v1"
        self._command = [str(PLANTAIL_BIN), "serve", "--listen", address, "--upstream", upstream_url]
        self._command += ["--data-dir", str(data_dir), *flags]
        self._env = {**clean_environment(), **(env or {})}
        self._log = log

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        _stop(self._process)

    def kill(self) -> None:
        self._process.send_signal(signal.SIGKILL)
        self._process.wait(STOP_SECONDS)

    def kill_and_restart(self) -> None:
        """`kill -9`, then the same command again: the same port and the same data directory."""
        self.kill()
        self._start()

    def restart(self) -> int:
        """The same after SIGTERM. Gives the exit status."""
        self._process.terminate()
        status = self._process.wait(START_SECONDS)
        self._start()
        return status

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log
        )
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                _stop(self._process)
                raise RuntimeError(f"plantail never became ready (status {self._process.returncode})")
            time.sleep(POLL_SECONDS)

    def _is_ready(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"{self.origin}/readyz", timeout=1):
                return True
        except OSError:
            return False


def clean_environment() -> dict[str, str]:
    """This process's environment, less the settings, keys and HTTP proxies of whoever runs the tests."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PLANTAIL_", "OPENAI_", "ANTHROPIC_")) and not name.upper().endswith("_PROXY")
    }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _stop(process: subprocess.Popen[Any]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait(STOP_SECONDS)
