"""Loopback stand-ins for the clouds, which their real SDKs are pointed at."""

import email
import json
import os
import shutil
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from places import CANARY


class Cloud:
    """`machines` maps the name of each live one to its time limit in seconds.

    A sandbox is a folder, and its commands run on this machine.
    """

    key = CANARY
    options: dict = {}

    def __init__(self, home):
        self.home, self.env = home, {}
        self.reset()

    def reset(self):
        self.machines, self.requests, self.full = {}, [], False
        self.before_start = lambda name: None

    def make(self, name, limit, request):
        self.before_start(name)
        self.machines[name] = limit
        self.requests.append(request)
        (self.home / name).mkdir()

    def remove(self, name):
        self.machines.pop(name, None)
        shutil.rmtree(self.home / name, ignore_errors=True)

    def run(self, name, argv, stdin=b""):
        env = {"PATH": os.environ["PATH"], "TMPDIR": str(self.home / name)}
        return subprocess.run(argv, input=stdin, capture_output=True, env=env)

    def close(self):
        pass


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def upload(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        boundary = email.message_from_bytes(head).get_boundary().encode()
        return self.body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--" + boundary)[0]


class HttpCloud(Cloud):
    """`route(request)` returns a status, a body and perhaps a content type."""

    def __init__(self, home, tls=None):
        super().__init__(home)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.route = self.route
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, query, self.headers, self._body())
        status, body, *kind = self.server.route(request)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind[0] if kind else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass
