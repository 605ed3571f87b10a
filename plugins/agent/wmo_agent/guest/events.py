"""Listen to Python's audit events through one hook, since a hook is called even for `id()`."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    if not _listeners:
        sys.addaudithook(_tell)
    for event in events:
        _listeners.setdefault(event, []).append(listener)


def is_a_write(event: str, details: tuple[Any, ...]) -> bool:
    """Any event that is listened to for writes is one, except an `open` that only reads."""
    return event != "open" or bool(details[2] & (os.O_WRONLY | os.O_RDWR))


def _tell(event: str, details: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, details)
