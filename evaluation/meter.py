"""A loopback relay in front of the endpoint. Every arm goes through it, so all are counted alike."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from .chat import MAX_BODY_BYTES, EvaluationError, Json, RefusedError, bearer, complete, message_of

RETRY_PAUSES = (1, 4, 16)
BUSY_STATUSES = (429, 502, 503, 504)


@dataclass(frozen=True)
class Round:
    """One call that reached the model. A count that the endpoint does not report is None."""

    request: Json
    message: Json
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None


class Meter:
    def __init__(self, endpoint: str, key: str | None) -> None:
        self._endpoint = endpoint
        self._headers = bearer(key)
        self._rounds: list[Round] = []
        self._failure: EvaluationError | None = None

    def take_rounds(self) -> list[Round]:
        rounds, self._rounds = self._rounds, []
        return rounds

    def check(self) -> None:
        """After a turn. plantail hides a refusal behind its fallback, which would change the arm unseen."""
        if self._failure:
            raise self._failure

    def answer(self, request: Json) -> tuple[int, Json]:
        if self._failure is None:
            try:
                return 200, self._ask(request)
            except EvaluationError as error:
                self._failure = error
        return 424, {"error": {"message": str(self._failure)}}

    def _ask(self, request: Json) -> Json:
        reply = self._complete_patiently(request)
        usage = reply.get("usage") or {}
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        self._rounds.append(
            Round(
                request, message_of(reply), usage.get("prompt_tokens"), cached, usage.get("completion_tokens")
            )
        )
        return reply

    def _complete_patiently(self, request: Json) -> Json:
        for pause in RETRY_PAUSES:
            try:
                return complete(self._endpoint, request, self._headers)
            except RefusedError as error:
                if error.status not in BUSY_STATUSES:
                    raise
                time.sleep(pause)
        return complete(self._endpoint, request, self._headers)


@contextmanager
def serving(answer: Callable[[Json], tuple[int, Json]]) -> Iterator[str]:
    """Serves `answer` on a free loopback port, one request at a time. Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_POST(self) -> None:
            length = min(int(self.headers["Content-Length"]), MAX_BODY_BYTES)
            status, reply = answer(json.loads(self.rfile.read(length)))
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
