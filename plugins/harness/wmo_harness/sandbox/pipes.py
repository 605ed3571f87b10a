"""Speak to a child that may never read, never answer, or never stop writing."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from wmo_core import CandidateError, Finished, InfrastructureError

_POLL = 0.1


class Output:
    """The two ends of a stream, however long that is."""

    def __init__(self, limit: int) -> None:
        self.data = bytearray()
        self.dropped = 0
        self._limit = limit

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if (extra := len(self.data) - self._limit) > 0:
            del self.data[self._limit // 2 : self._limit // 2 + extra]
            self.dropped += extra

    def text(self) -> str:
        gap = f"\n[… {self.dropped:,} bytes left out …]\n".encode() if self.dropped else b""
        half = self._limit // 2
        return (self.data[:half] + gap + self.data[half:]).decode(errors="replace")


class Child:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], cwd: Path | None, limit: int
    ) -> None:
        pipe = subprocess.PIPE
        try:
            self._popen = popen = subprocess.Popen(
                command, 0, None, pipe, pipe, pipe, cwd=cwd, env=env, start_new_session=True
            )
        except OSError as error:
            raise InfrastructureError(f"cannot start a process: {error.strerror}.") from error
        assert popen.stdin and popen.stdout and popen.stderr
        self._pipes = popen.stdin, popen.stdout, popen.stderr
        self._limit = limit
        self._out, self._err = Output(limit), Output(limit)
        self._unsent = memoryview(b"")
        self._selector = selectors.PollSelector()
        self._selector.register(popen.stdout, selectors.EVENT_READ, self._out)
        self._selector.register(popen.stderr, selectors.EVENT_READ, self._err)
        os.set_blocking(popen.stdin.fileno(), False)

    def exchange(self, line: str, timeout: float) -> str:
        def flooded() -> bool:
            return bool(self._out.dropped or self._err.dropped)

        self._send(line + "\n")
        self._pump(lambda: flooded() or (not self._unsent and b"\n" in self._out.data), timeout)
        if flooded():
            raise CandidateError(f"it wrote more than {self._limit:,} bytes of output")
        reply, complete, self._out.data = self._out.data.partition(b"\n")
        if not complete:
            said = " ".join(self._err.text().split())[-400:]
            if said.startswith("bwrap:"):
                raise InfrastructureError(f"the sandbox did not start: {said}")
            raise CandidateError(f"it exited with status {self._popen.returncode}. {said}".strip())
        return reply.decode(errors="replace")

    def finish(self, stdin: str, timeout: float) -> Finished:
        deadline = time.monotonic() + timeout
        try:
            self._send(stdin)
            self._pump(lambda: not self._unsent, timeout)
            self._send("")
            self._pipes[0].close()
            self._pump(lambda: False, deadline - time.monotonic())
        except TimeoutError:
            return Finished(None, self._out.text(), self._err.text())
        return Finished(self._popen.returncode, self._out.text(), self._err.text())

    def close(self) -> None:
        pid = self._popen.pid
        # From the inside out, or a container with no init would keep a zombie for each episode.
        with suppress(OSError, subprocess.TimeoutExpired):
            if self._popen.poll() is None:
                for inner in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                    os.kill(int(inner), signal.SIGKILL)
                self._popen.wait(0.5)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        self._popen.wait()
        for pipe in self._pipes:
            pipe.close()

    def _send(self, text: str) -> None:
        if self._unsent:
            self._selector.unregister(self._pipes[0])
        self._unsent = memoryview(text.encode(errors="replace"))
        if self._unsent:
            self._selector.register(self._pipes[0], selectors.EVENT_WRITE)

    def _pump(self, done: Callable[[], bool], timeout: float) -> None:
        """Move bytes both ways until `done`, or until the child has exited and all is read."""
        deadline = time.monotonic() + timeout
        while not done():
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            exited = self._popen.poll() is not None
            wait = 0 if exited else _POLL if self._selector.get_map() else 0.001
            ready = self._selector.select(min(wait, left))
            if exited and not ready:
                return
            for key, _ in ready:
                if key.data is None:
                    self._write(key.fd)
                elif chunk := os.read(key.fd, 2**16):
                    key.data.add(chunk)
                else:
                    self._selector.unregister(key.fileobj)

    def _write(self, pipe: int) -> None:
        try:
            sent = os.write(pipe, self._unsent[: 2**16])
        except BrokenPipeError:
            sent = len(self._unsent)
        if sent == len(self._unsent):
            self._send("")
        else:
            self._unsent = self._unsent[sent:]
