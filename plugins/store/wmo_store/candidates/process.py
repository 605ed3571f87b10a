"""Wait for a shell command, keeping only the end of what it prints."""

import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress

from wmo_core import Finished

MAX_OUTPUT = 4 << 20
_GLANCE = 0.1  # how often to look for an exit while something else holds the pipes open


def finish(process: subprocess.Popen[bytes], timeout: float | None) -> Finished:
    """Read a process that leads its own group until it ends, and end the group with it."""
    assert process.stdout and process.stderr
    deadline = time.monotonic() + timeout if timeout else float("inf")
    output = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    with process, selectors.DefaultSelector() as pipes:
        for pipe in output:
            pipes.register(pipe, selectors.EVENT_READ)
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                if pipes.get_map():
                    _read(pipes, output, _GLANCE)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_GLANCE)
        finally:
            kill_group(process.pid)
        # One that left the group could write for ever, so take only what a pipe can hold.
        for _ in range(16):
            _read(pipes, output, 0)
    stdout, stderr = (data[-MAX_OUTPUT:].decode(errors="replace") for data in output.values())
    return Finished(128 - status if status and status < 0 else status, stdout, stderr)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _read(pipes: selectors.BaseSelector, output: dict[int, bytearray], wait: float) -> None:
    for key, _ in pipes.select(wait):
        kept = output[key.fd]
        if chunk := os.read(key.fd, 1 << 16):
            kept += chunk
            del kept[:-MAX_OUTPUT]
        else:
            pipes.unregister(key.fd)
