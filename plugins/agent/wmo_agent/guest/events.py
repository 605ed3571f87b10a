"""Listen to Python's audit events through one hook, since a hook is called even for `id()`."""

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


def _tell(event: str, details: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, details)
