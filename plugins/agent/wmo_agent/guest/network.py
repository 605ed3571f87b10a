"""Give each episode a gateway of its own on loopback, and refuse every other connection."""

import os
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any

from .events import listen
from .world import GuestWorld

LOOPBACK = "127.0.0.1"
_PLACEHOLDER = "{address}"


class Network:
    """A client that is made at import keeps the address of that time, and all episodes inherit it.

    So that address is a port that nothing listens on, and an episode turns it into its own.
    """

    def __init__(self, variables: Mapping[str, str], world: GuestWorld, *, guarded: bool) -> None:
        self.blocked: list[str] = []
        self._variables, self._world = variables, world
        self._reserved = socket.socket()
        self._reserved.bind((LOOPBACK, 0))
        self._port = self._first_port = self._reserved.getsockname()[1]
        self.set_variables()
        if guarded:
            listen(["socket.getaddrinfo", "socket.connect"], self._guard)

    def set_variables(self) -> None:
        address = f"http://{LOOPBACK}:{self._port}"
        for name, value in self._variables.items():
            os.environ[name] = value.replace(_PLACEHOLDER, address)

    def open_gateway(self, *, keep_alive: bool) -> None:
        """A kept connection breaks if the agent's own code closes the loop that it is on."""
        server = _Server((LOOPBACK, 0), _Handler)
        server.world, server.keep_alive = self._world, keep_alive
        self._port = server.server_address[1]
        self.set_variables()
        for name in ("connect", "connect_ex"):
            setattr(socket.socket, name, self._redirected(getattr(socket.socket, name)))
        threading.Thread(target=server.serve_forever, args=(3600,), name="wmo", daemon=True).start()

    def _redirected(self, connect: Callable[..., Any]) -> Callable[..., Any]:
        def redirected(connection: socket.socket, address: Any) -> Any:
            if address == (LOOPBACK, self._first_port):
                address = (LOOPBACK, self._port)
            return connect(connection, address)

        return redirected

    def _guard(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            host, port = details[:2]
            host = host.decode() if isinstance(host, bytes) else host
            if host not in (None, LOOPBACK, socket.gethostname()):
                self._block(host, port)
        elif event == "socket.connect" and isinstance(details[1], tuple):
            host, port = details[1][:2]
            if (host, port) != (LOOPBACK, self._port):
                self._block(host, port)

    def _block(self, host: str, port: object) -> None:
        place = f"{host}:{port}" if port else host
        if place not in self.blocked:
            self.blocked.append(place)
        if self._world.channel:
            self._world.ask("blocked", place=place)
        raise ConnectionRefusedError(f"wmo lets an agent reach only its gateway, and not {place}")


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    world: GuestWorld
    keep_alive: bool


class _Handler(BaseHTTPRequestHandler):
    """It passes each request to wmo whole."""

    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # a response goes out in one piece

    def setup(self) -> None:
        threading.current_thread().name = "wmo"
        super().setup()

    def _relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self._body().decode(errors="replace")
        request = {"method": self.command, "path": self.path, "headers": headers, "body": body}
        response = self.server.world.ask("http", request=request)
        content = response["body"].encode(errors="replace")
        self.send_response(response["status"])
        self.send_header("Content-Type", response["content_type"])
        self.send_header("Content-Length", str(len(content)))
        if not self.server.keep_alive:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)
        self.wfile.flush()

    do_GET = do_POST = do_DELETE = _relay

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length") or 0))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def log_message(self, format: str, *args: object) -> None:
        """Nobody reads the guest's output."""
