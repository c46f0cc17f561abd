"""Google's JavaScript SDK reads our Gemini streams, however the upstream cuts, delays or fails them."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from harness import Json, Proxy, clean_environment

# The second is the version that Gemini CLI bundles.
PACKAGES = ("@google/genai", "google-genai-1")
# Longer than the proxy waits before a keep-alive.
SILENCE_SECONDS = 6.0

# A status, and then the pieces of the body, with pauses in seconds among them.
Round = tuple[int, list[bytes | float]]

PLAN = {"functionCall": {"name": "todo_write", "args": {"todos": [{"content": "Port it"}]}}}
READ = {"functionCall": {"name": "read_file", "args": {}}}


def event(*parts: Json, finish: str | None = None) -> bytes:
    candidate = {"content": {"role": "model", "parts": parts}, **({"finishReason": finish} if finish else {})}
    return f"data: {json.dumps({'candidates': [candidate]})}\r\n\r\n".encode()


def error(code: int) -> bytes:
    return json.dumps(
        {"error": {"code": code, "message": "It failed.", "status": "FAILED"}}, indent=2
    ).encode()


SAY = event({"text": "Planning."})
WRITE = event(PLAN, finish="STOP")
ANSWER = event({"text": "Done."}, READ, finish="STOP")
WHOLE = {"text": "Planning.\n\nDone.", "calls": ["read_file"], "finishes": ["STOP"], "error": None}
FAILED = {"text": "Planning.", "calls": [], "finishes": []}

STREAMS: dict[str, tuple[list[Round], Json]] = {
    "hidden round": ([(200, [SAY, WRITE]), (200, [ANSWER])], WHOLE),
    "cut before a last byte": ([(200, [SAY[:-1], 0.2, SAY[-1:] + WRITE]), (200, [ANSWER])], WHOLE),
    "keep-alive": ([(200, [SAY, WRITE]), (200, [SILENCE_SECONDS, ANSWER])], WHOLE),
    "error in a later round": ([(200, [SAY, WRITE]), (401, [error(401)])], {**FAILED, "error": 401}),
    "error after a keep-alive": (
        [(200, [SAY, WRITE]), (200, [SILENCE_SECONDS, error(503)])],
        {**FAILED, "error": 503},
    ),
    "error within a stream": ([(200, [SAY, error(503)])], {**FAILED, "error": 503}),
    "stream that stops short": ([(200, [SAY])], {**FAILED, "error": 502}),
}


@pytest.mark.parametrize("package", PACKAGES)
@pytest.mark.parametrize("stream", STREAMS)
def test_the_sdk_reads_it(stream: str, package: str, tmp_path: Path) -> None:
    rounds, expected = STREAMS[stream]
    driver = Path(os.environ["NODE_DRIVER"]).with_name("gemini.js")
    with serving(rounds) as url, Proxy(url, tmp_path) as proxy:
        command = ["node", driver, package, proxy.origin]
        printed = subprocess.check_output(command, env=clean_environment(), timeout=120)
    assert json.loads(printed) == expected


@contextmanager
def serving(rounds: list[Round]) -> Iterator[str]:
    """The scripted upstream's program cannot pause within a body."""
    waiting = iter(rounds)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            status, pieces = next(waiting)
            self.send_response(status)
            self.send_header("content-type", "text/event-stream" if status == 200 else "application/json")
            self.end_headers()
            for piece in pieces:
                if isinstance(piece, bytes):
                    self.wfile.write(piece)
                else:
                    time.sleep(piece)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
