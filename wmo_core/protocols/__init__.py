"""What each kind of component, and each service, must do. Any may be called from many threads."""

from collections.abc import Callable
from typing import TypeGuard, TypeVar

P = TypeVar("P", bound=type)
T = TypeVar("T")

PROVIDERS: dict[type, str] = {}


def provided_by(plugin: str) -> Callable[[P], P]:
    """Name the first-party plugin behind a service, for the error that says what to install."""

    def note(protocol: P) -> P:
        PROVIDERS[protocol] = plugin
        return protocol

    return note


def fits(thing: object, protocol: type[T]) -> TypeGuard[T]:
    """Whether an object has all that a protocol asks for, such as a backend's optional `close`.

    From Python 3.12, `isinstance` misses what a wrapper forwards through `__getattr__`.
    """
    from typing_extensions import get_protocol_members  # here, since `wmo --help` goes without

    return all(getattr(thing, name, None) is not None for name in get_protocol_members(protocol))
