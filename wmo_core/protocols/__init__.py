"""What each kind of component, and each service, must do. Any may be called from many threads."""

from collections.abc import Callable
from typing import TypeVar

P = TypeVar("P", bound=type)

PROVIDERS: dict[type, str] = {}


def provided_by(plugin: str) -> Callable[[P], P]:
    """Name the first-party plugin behind a service, for the error that says what to install."""

    def note(protocol: P) -> P:
        PROVIDERS[protocol] = plugin
        return protocol

    return note
