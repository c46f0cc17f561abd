"""A scripted model that finishes a plan in two turns, an agent for it, and a webhook that hears of that."""

import base64
import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from harness import START_SECONDS

SHELL = {"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}
SECRET = "whsec_" + base64.b64encode(b"a key for signing the tests' events").decode()
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def model(request):
    """It ticks its item only if that is recited to it."""
    status = "completed" if "<plan-status>" in json.dumps(request["context"][-1]) else "in_progress"
    write = {"name": "todo_write", "arguments": {"todos": [{"id": "1", "content": "Ship", "status": status}]}}
    return {"parts": [{"call": write}, {"call": {"name": "shell", "arguments": {}}}]}


def send(url, key=None, body=None):
    headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    with _DIRECT.open(request, timeout=START_SECONDS) as reply:
        return reply.read().decode()


def do_job(origin, key, name):
    """Two streamed turns, each with no history but its task. Any failure raises."""
    for task in ["Begin", "Go on"]:
        body = {
            "model": "scripted",
            "stream": True,
            "tools": [SHELL],
            "messages": [{"role": "user", "content": task}],
        }
        stream = send(f"{origin}/s/{name}/v1/chat/completions", key, body)
        assert '"shell"' in stream
        assert stream.endswith("data: [DONE]\n\n")


class Receiver(ThreadingHTTPServer):
    """Keeps each event's id and session name, if Standard Webhooks' own library accepts its signature."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.events = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.config = f'[[webhooks]]\nurl = "http://127.0.0.1:{self.server_port}"\nsecret = "{SECRET}"\n'
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = Webhook(SECRET).verify(
            self.rfile.read(int(self.headers["content-length"])), dict(self.headers)
        )
        self.server.events.append((self.headers["webhook-id"], event["session"]["name"]))
        self.server.may_answer.wait(START_SECONDS)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass
