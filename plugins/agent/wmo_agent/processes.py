"""A candidate's process as wmo sees it, and the connection to each copy that it forks."""

import json
import secrets
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from wmo_agent.launch import Launch
from wmo_core import (
    Candidate,
    CandidateError,
    Context,
    InfrastructureError,
    Json,
    OwnAgent,
    Process,
)

_SECONDS_TO_IMPORT = 300
_SECONDS_FOR_AN_ORDER = 120
_SECONDS_TO_END = 5
# Nobody tells a cluster's worker that a run is over.
_IDLE_SECONDS, _IDLE_SECONDS_ON_A_WORKER = 900, 15
_SECONDS_TO_KEEP_FORKS = 5
_POLL_SECONDS = 0.2
_LONGEST_MESSAGE = 64 << 20


class Connection:
    """The line to one fork. That process asks, and wmo answers."""

    def __init__(self, connection: socket.socket, end: Callable[[], int]) -> None:
        self._connection, self._end = connection, end
        self.is_waiting = False  # whether it has asked for its next order
        self.is_clean = False  # whether it can play another episode
        self._received = bytearray()
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def receive(self, silence: float, check: Callable[[], None]) -> Json:
        """Its next message. `check` is called while that takes, and may raise."""
        deadline = time.monotonic() + silence
        while not self._received.endswith(b"\n"):
            if self._poll.poll(_POLL_SECONDS * 1000):
                self._receive_more()
            elif time.monotonic() > deadline:
                raise CandidateError(
                    f"the agent hung: for {silence:g} s it called neither a model nor a tool. "
                    "If it needs longer, raise silence under [service.agents]."
                )
            else:
                check()
        line, self._received = self._received, bytearray()
        message: Json = json.loads(line)
        return message

    def answer(self, message: Json) -> None:
        with suppress(OSError):  # if it has died, the next `receive` says so
            self._connection.sendall(json.dumps(message).encode() + b"\n")

    def close(self) -> None:
        with self._connection, suppress(InfrastructureError):
            self._end()

    def _receive_more(self) -> None:
        try:
            chunk = self._connection.recv(1 << 18)
        except OSError:
            chunk = b""
        if not chunk:
            status = self._end()
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise CandidateError(f"the agent's process {how}.")
        self._received += chunk
        if len(self._received) > _LONGEST_MESSAGE:
            raise CandidateError(f"the agent sent over {_LONGEST_MESSAGE >> 20} MB at once.")


class Guest:
    """The process that has imported one candidate's agent. It starts when it is made.

    A thread of its own holds it, since a sandbox ends with the thread that started it.
    """

    def __init__(self, context: Context, agent: OwnAgent, candidate: Candidate | None) -> None:
        self.token = f"wmo-{secrets.token_hex(16)}"
        self.last_used = time.monotonic()
        self.shared_file: str | None = None  # one that an episode changed, and that others can see
        self._episodes = 0  # under way
        self._context, self._agent, self._candidate = context, agent, candidate
        self._started: Future[tuple[Process, socket.socket, list[str]]] = Future()
        self._closed = threading.Event()
        self._lock = threading.RLock()
        self._to_preload: list[str] = []
        self._spare_forks: list[Connection] = []
        self._thread = threading.Thread(target=self._hold, daemon=True)
        self._thread.start()

    @property
    def is_usable(self) -> bool:
        """One that could not be imported stays usable, to give each episode that same error."""
        return not self._closed.is_set()

    @property
    def is_idle(self) -> bool:
        return self._started.done() and not self._episodes

    def wait_until_ready(self) -> list[str]:
        """The places that the agent tried to reach as it was imported."""
        self.last_used = time.monotonic()
        return self._started.result()[2]

    def preload(self, modules: list[str]) -> None:
        self._to_preload += modules

    @contextmanager
    def fork(self) -> Iterator[Connection]:
        """A fork that no episode has left anything in."""
        process, listener, _ = self._started.result()
        with self._lock:
            fork = self._spare_forks.pop() if self._spare_forks else self._fork(process, listener)
            fork.is_clean = False
            self._episodes += 1
        try:
            yield fork
        finally:
            with self._lock:
                if fork.is_clean and self.is_usable:
                    self._spare_forks.append(fork)
                else:
                    fork.close()
                self._episodes -= 1
                self.last_used = time.monotonic()

    def _fork(self, process: Process, listener: socket.socket) -> Connection:
        modules, self._to_preload = self._to_preload, []
        order = {"do": "fork", "address": listener.getsockname(), "preload": modules}
        pid = self._order(process, order)["pid"]
        connection, _ = listener.accept()
        connection.settimeout(_SECONDS_FOR_AN_ORDER)

        @cache
        def end() -> int:
            with self._lock:
                return int(self._order(process, {"do": "end", "pid": pid})["status"])

        return Connection(connection, end)

    def _drop_spare_forks(self) -> None:
        with self._lock:
            while self._spare_forks:
                self._spare_forks.pop().close()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * _SECONDS_TO_END if self._started.done() else 0)

    def _order(self, process: Process, order: Json) -> Json:
        try:
            if not self._closed.is_set():
                reply: Json = json.loads(process.exchange(json.dumps(order), _SECONDS_FOR_AN_ORDER))
                return reply
        except (CandidateError, EOFError, OSError, ValueError):
            self._closed.set()
        raise InfrastructureError("the agent's process has gone.")

    def _hold(self) -> None:
        try:
            with (
                TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True) as folder,
                socket.socket(socket.AF_UNIX) as listener,
            ):
                scratch = Path(folder).resolve()
                listener.bind(str(scratch / "s"))
                listener.listen()
                launch = Launch(self._context, self._agent, self._candidate, scratch)
                setup = launch.setup(self.token)
                with launch.process() as process:
                    self._started.set_result((process, listener, _imported(process, setup)))
                    self._wait_until_unwanted()
                    self._drop_spare_forks()
                    with self._lock, suppress(Exception):  # it exits, with no reply
                        process.exchange('{"do": "end all"}', _SECONDS_TO_END)
        except BaseException as error:
            if not isinstance(error, CandidateError):
                self._closed.set()
            if not self._started.done():
                self._started.set_exception(error)

    def _wait_until_unwanted(self) -> None:
        patience = _IDLE_SECONDS_ON_A_WORKER if self._agent.is_remote else _IDLE_SECONDS
        self.last_used = time.monotonic()
        while not self._closed.wait(1):
            if time.monotonic() - self.last_used > _SECONDS_TO_KEEP_FORKS:
                self._drop_spare_forks()
            with self._lock:
                if not self._episodes and time.monotonic() - self.last_used > patience:
                    self._closed.set()


def _imported(process: Process, setup: Json) -> list[str]:
    try:
        reply = json.loads(process.exchange(json.dumps(setup), _SECONDS_TO_IMPORT))
    except TimeoutError:
        raise CandidateError(
            f"importing the agent took over {_SECONDS_TO_IMPORT} s. "
            'If that starts it, put that under if __name__ == "__main__".'
        ) from None
    except EOFError:
        raise CandidateError("the agent's process ended as it was imported.") from None
    if "error" in reply:
        tried = f" It tried to reach {', '.join(reply['blocked'])}." if reply["blocked"] else ""
        raise CandidateError(reply["error"] + tried)
    blocked: list[str] = reply["blocked"]
    return blocked
