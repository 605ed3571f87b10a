"""What all suites do: build the component as wmo would, call it, and say which rule it broke."""

import copy
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from wmo_core import Context, describe
from wmo_core.building import build

T = TypeVar("T")
Options = Mapping[str, Any] | None


class ContractError(AssertionError):
    """A component broke a rule of its kind."""


def require(holds: object, rule: str) -> None:
    __tracebackhide__ = True  # pytest then shows the author's line, not this one
    if not holds:
        raise ContractError(rule)


def expect(value: object, kind: type[T], method: str) -> T:
    __tracebackhide__ = True
    require(isinstance(value, kind), f"{method} must give {kind.__name__}, and gave {value!r:.80}.")
    return cast(T, value)


@contextmanager
def surviving(occasion: str) -> Iterator[None]:
    """A block in which the component must not raise."""
    try:
        yield
    except ContractError:
        raise
    except (Exception, SystemExit) as error:
        raise ContractError(f"{occasion} must not raise, and did: {describe(error)}") from error


@contextmanager
def leaving(value: object, method: str, name: str) -> Iterator[None]:
    """A block in which `value`, which others share, must not change."""
    before = copy.deepcopy(value)
    yield
    require(value == before, f"{method} must not change the {name} that it is given.")


def at_once(call: Callable[[], T], method: str) -> list[T]:
    with surviving(f"{method}, called from several threads,"), ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda _: call(), range(3)))


def built(protocol: type[T], component: object, context: Context, options: Options) -> T:
    kind = protocol.__name__.lower()
    with surviving(f"building the {kind}"):
        if isinstance(component, str):
            return context.create(protocol, component, **(options or {}))
        own = copy.copy(context)
        own.kind, own.name = kind, getattr(component, "__name__", type(component).__name__)
        if isinstance(component, type):
            model = getattr(component, "Options", None)
            own.options = context.settings.options(kind, own.name, model, options or {})
        return cast(T, build(component, protocol, own, f"the {kind} {own.name}"))
