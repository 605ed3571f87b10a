"""Output that outlasts its reader, so that a failed `print` cannot change a command's result."""

import io
import os
import select
import sys
import threading
import time
from pathlib import Path
from typing import Any, TextIO

from wmo_core import terminal
from wmo_core.masking import Secrets

STDOUT, STDERR = 1, 2
_SECONDS_TO_FINISH_UNREAD = 5.0


class ReaderGone(KeyboardInterrupt):
    """Stops a command that goes on printing to a closed pipe. It saves its work, as on Ctrl-C."""


class Outlet(io.FileIO):
    """A descriptor that drops what it cannot write, and keeps the first `error`.

    A `print` in a judge would otherwise raise there, and count as the judge's failure.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.error: OSError | None = None

    def write(self, data: Any, /) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return len(data)


class StandardOutput(Outlet):
    """The outlet of stdout, which also ends an endless stream to a reader such as `head`.

    Only a command that finishes can say whether it failed, so it is given some seconds for that.
    """

    def __init__(self) -> None:
        super().__init__(STDOUT)
        self._deadline: float | None = None
        self._may_stop_the_command = True

    def write(self, data: Any, /) -> int:
        terminal.leave_the_line()
        written = super().write(data)
        if isinstance(self.error, BrokenPipeError):
            self._stop_an_endless_stream()
        return written

    def command_has_ended(self) -> None:
        self._may_stop_the_command = False

    def _stop_an_endless_stream(self) -> None:
        if self._deadline is None:
            self._deadline = time.monotonic() + _SECONDS_TO_FINISH_UNREAD
        # Judges, environments and benchmarks print on other threads, and are no stream.
        is_the_commands_own = threading.current_thread() is threading.main_thread()
        if self._may_stop_the_command and is_the_commands_own and time.monotonic() > self._deadline:
            self._may_stop_the_command = False
            raise ReaderGone


class _MaskingStream(io.TextIOWrapper):
    """What a user's judge or environment prints may end in a CI log."""

    def write(self, text: str, /) -> int:
        super().write(Secrets.known().mask(text) if isinstance(text, str) else text)
        return len(text)


def guard_standard_streams() -> StandardOutput:
    """Put outlets under `sys.stdout` and `sys.stderr`, and return the first."""
    for descriptor in (0, STDOUT, STDERR):
        _occupy_if_closed(descriptor)
    stdout = StandardOutput()
    sys.stdout = _text_stream(stdout, like=sys.stdout)
    sys.stderr = _text_stream(Outlet(STDERR), like=sys.stderr)
    return stdout


def is_stdout(path: Path) -> bool:
    """Whether the path is another name for stdout, as /dev/stdout is."""
    try:
        return os.path.samestat(path.stat(), os.fstat(STDOUT))
    except OSError:
        return False


def stdout_has_lost_its_reader() -> bool:
    """Whether stdout is a pipe whose other end is closed."""
    if not hasattr(select, "poll"):  # Windows cannot ask
        return False
    poll = select.poll()
    poll.register(STDOUT, select.POLLERR)
    return bool(poll.poll(0))


def _occupy_if_closed(descriptor: int) -> None:
    """Otherwise the next file to be opened would get its number. Writing to it still fails."""
    try:
        os.fstat(descriptor)
    except OSError:
        lowest_free = os.open(os.devnull, os.O_RDONLY)
        os.set_inheritable(lowest_free, True)


def _text_stream(outlet: Outlet, like: TextIO | None) -> TextIO:
    """It keeps the encoding and the buffering that Python chose, as for `PYTHONUNBUFFERED`."""
    if not isinstance(like, io.TextIOWrapper):  # the descriptor was closed
        return io.TextIOWrapper(io.BufferedWriter(outlet), "utf-8", "backslashreplace")
    if os.name == "nt" and like.isatty():  # a console takes characters, and an outlet writes bytes
        return like
    return _MaskingStream(
        io.BufferedWriter(outlet),
        like.encoding,
        "backslashreplace",
        line_buffering=bool(like.line_buffering or like.write_through),
    )
