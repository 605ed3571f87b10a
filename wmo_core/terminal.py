"""What a person sees: tables, progress lines and logs. Foreign text never steers the terminal."""

import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from wmo_core.masking import Secrets

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ERASE_LINE = "\r\x1b[K"
_SECONDS_BEFORE_A_CLOCK = 2
_lock = threading.Lock()


@dataclass(frozen=True)
class _PassingLine:
    text: str
    since: float


_on_screen: _PassingLine | None = None


def printable(text: str) -> str:
    """The text with its control characters, and those that reorder it, spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Rows as aligned columns, one line each."""
    cells = [list(map(_in_one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _in_one_line(cell: object) -> str:
    return " ".join(printable(str(cell)).split())


def say(text: str, *, passing: bool = False) -> None:
    """A progress line on stderr. A passing one is overwritten, or in a pipe left out."""
    global _on_screen
    is_a_terminal = sys.stderr.isatty()
    if passing and not is_a_terminal:
        return
    line = printable(Secrets.known().mask(text))
    if not is_a_terminal:
        output = f"{line}\n"
    elif passing:
        output = _in_place(line)
    else:
        output = f"{_ERASE_LINE}{line}\n"
    with _lock:
        _on_screen = _PassingLine(line, time.monotonic()) if passing and line else None
        _write(output)


def start_clock() -> None:
    """From now on, a passing line that stands still counts its seconds, as a sign of life."""
    if sys.stderr.isatty():
        threading.Thread(target=_keep_time, name="wmo-clock", daemon=True).start()


def silence_clock() -> None:
    """Python cannot exit cleanly while another thread is writing to stderr."""
    with _lock:
        leave_the_line()


def leave_the_line() -> None:
    """Count no more on this line. What follows it, such as a debugger's prompt, must stay.

    It takes no lock: `say` itself leads here if a user's code has sent stderr to stdout.
    """
    global _on_screen
    _on_screen = None


def _keep_time() -> None:
    while True:
        time.sleep(1)
        with _lock:
            line = _on_screen
            if line and (seconds := time.monotonic() - line.since) >= _SECONDS_BEFORE_A_CLOCK:
                _write(_in_place(line.text, ending=f" ({seconds:.0f} s)"))


def _in_place(line: str, ending: str = "") -> str:
    room = shutil.get_terminal_size().columns - 1 - len(ending)
    return _ERASE_LINE + line.replace("\n", " ")[:room] + ending


def _write(output: str) -> None:
    try:
        sys.stderr.write(output)
        sys.stderr.flush()
    except OSError:  # the work does not depend on anyone watching it
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Send all further output nowhere, so that neither we nor Python's exit can fail on it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def logger(*, debug: bool) -> Any:
    """A structlog logger on stderr: warnings always, everything under `--debug`."""
    import logging

    import structlog

    def show(_: object, level: str, event: Any) -> Any:
        trace = event.pop("exception", "")
        details = "".join(f" {key}={value}" for key, value in event.items() if key != "event")
        say(f"{level}: {event['event']}{details}" + (f"\n{trace}" if trace and debug else ""))
        raise structlog.DropEvent

    return structlog.wrap_logger(
        None,
        processors=[structlog.processors.format_exc_info, show],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if debug else logging.WARNING
        ),
    )
