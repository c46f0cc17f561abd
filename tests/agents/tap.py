"""A TCP relay in front of plantail that keeps every byte sent back to the client."""

import contextlib
import socket
import socketserver
import threading
from urllib.parse import urlsplit

IDLE_SECONDS = 300


class Tap(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_url):
        super().__init__(("127.0.0.1", 0), _Relay)
        target = urlsplit(target_url)
        self.target = (target.hostname, target.port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def received(self):
        return b"".join(self.connections)


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        replies = bytearray()
        self.server.connections.append(replies)
        with socket.create_connection(self.server.target, IDLE_SECONDS) as target:
            self.request.settimeout(IDLE_SECONDS)
            outward = (self.request, target, bytearray())
            threading.Thread(target=_pump, args=outward, daemon=True).start()
            _pump(target, self.request, replies)


def _pump(source, sink, copy):
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            copy += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
