"""`wmo worker`: run shell commands for whoever has the token."""

import hmac
import json
import os
import socket
import ssl
import subprocess
from argparse import ArgumentParser, Namespace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from wmo_core import Context, Report, UsageError, Variables, describe, positive

FORMAT = 1
TOKEN = "WMO_WORKER_TOKEN"
_SHORTEST_TOKEN = 16


class Worker:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
        add("--port", type=int, default=8700, help="8700; 0 takes a free one")
        add("--slots", type=positive(int), default=8, metavar="N", help="leases at once (8)")
        add("--cert", type=Path, metavar="FILE", help="serve HTTPS: a certificate and its key")
        parser.epilog = f"The token is read from {TOKEN}."

    def run(self, args: Namespace) -> Report:
        token = os.environ.get(TOKEN, "").strip()
        if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise UsageError(
                f"{TOKEN} must hold a token of {_SHORTEST_TOKEN} or more plain characters. "
                f"Run: export {TOKEN}=$(openssl rand -hex 24)"
            )
        with _listen(args.host, args.port, args.cert) as server:
            server.token, server.slots = token, args.slots
            server.env = self._context.service(Variables).inherited()
            host = f"[{args.host}]" if ":" in args.host else args.host
            url = f"{'https' if args.cert else 'http'}://{host}:{server.server_address[1]}"
            if not args.cert and args.host not in ("127.0.0.1", "::1", "localhost"):
                self._context.log.warning("without --cert, the token and your code travel in clear")
            self._context.say(f"Listening. Use it with: --backend manual:{url}")
            server.serve_forever()
        return Report({})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    token: str
    slots: int
    env: dict[str, str]

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print nothing when a client hangs up, or does not speak TLS."""


def _listen(host: str, port: int, cert: Path | None) -> _Server:
    tls = _tls_context(cert) if cert else None
    try:
        server = _Server(host, port)
    except (OSError, OverflowError) as error:
        cause = describe(error)
        raise UsageError(
            f"cannot listen on {host}:{port} ({cause}). Try another --port."
        ) from error
    if tls:
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    return server


def _tls_context(cert: Path) -> ssl.SSLContext:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(cert)
    except OSError as error:
        raise UsageError(f"{cert} must hold a certificate and its key, as PEM.") from error
    return tls


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def parse_request(self) -> bool:
        """The token is asked for here, before any method, path or body is looked at."""
        if not super().parse_request():
            return False
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if hmac.compare_digest(given, f"Bearer {self.server.token}".encode()):
            return True
        self._send(HTTPStatus.UNAUTHORIZED)
        return False

    def handle_expect_100(self) -> bool:
        return True

    def do_GET(self) -> None:
        if self.path != "/v1/health":
            return self._send(HTTPStatus.NOT_FOUND)
        health = {"format": FORMAT, "slots": self.server.slots}
        return self._send(HTTPStatus.OK, json.dumps(health).encode())

    def do_POST(self) -> None:
        path, _, query = self.path.partition("?")
        if path != "/v1/run":
            return self._send(HTTPStatus.NOT_FOUND)
        try:
            parameters = parse_qs(query)
            [command] = parameters["command"]
            [timeout] = parameters["timeout"]
            seconds = float(timeout)
            size = max(0, int(self.headers.get("Content-Length", "")))
        except (KeyError, ValueError):
            return self._send(HTTPStatus.BAD_REQUEST)
        stdin = self.rfile.read(size)
        if len(stdin) < size:
            return self._send(HTTPStatus.BAD_REQUEST)
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", command],
                input=stdin,
                capture_output=True,
                env=self.server.env,
                timeout=seconds,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            return self._send(HTTPStatus.GATEWAY_TIMEOUT)
        return self._send(HTTPStatus.OK, done.stdout)

    def _send(self, status: HTTPStatus, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        if status != HTTPStatus.OK:
            self.send_header("Connection", "close")  # its body may be unread
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
