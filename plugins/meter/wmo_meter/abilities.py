"""What a provider says that it can do, beyond `chat`."""

from typing import TypeGuard, TypeVar

from wmo_core import KeepsTimeout, NativeTools, Provider

P = TypeVar("P")


def takes_tool_schemas(provider: Provider) -> bool:
    return _implements(provider, NativeTools) and bool(provider.native_tools)


def keeps_timeout(provider: Provider) -> bool:
    return _implements(provider, KeepsTimeout) and bool(provider.keeps_timeout)


def _implements(provider: object, protocol: type[P]) -> TypeGuard[P]:
    """Whether a provider has a protocol's attributes.

    From Python 3.12, `isinstance` misses those that a wrapper forwards through `__getattr__`.
    """
    return all(hasattr(provider, name) for name in protocol.__annotations__)
