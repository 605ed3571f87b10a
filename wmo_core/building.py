"""Make a working component of a class, a function or a ready object, or say what it lacks."""

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from wmo_core.errors import UsageError

_MAY_BE_ASYNC = ("judge",)  # `Verdict.of` awaits it


class _Function(SimpleNamespace):
    """A component that is one function. Unlike its base, it can be referred to weakly."""


def build(target: Any, protocol: type, context: object, label: str) -> Any:
    """An object with the protocol's methods. `label` names it in errors, as "the judge tone"."""
    methods = _methods_of(protocol)
    if inspect.isclass(target):
        target = _construct(target, context, label)
    elif len(methods) == 1:
        [only] = methods
        if callable(target) and not hasattr(target, only):
            target = _as_method(target, only, context)
    for name, declared in methods.items():
        _check_method(getattr(target, name, None), name, declared, label)
    return target


def _methods_of(protocol: type) -> dict[str, Callable[..., Any]]:
    return {
        name: member
        for name, member in vars(protocol).items()
        if inspect.isfunction(member) and not name.startswith("_")
    }


def _construct(factory: Any, context: object, label: str) -> Any:
    """The context goes to a parameter of that name, or else to the only required one."""
    signature = inspect.signature(factory)
    parameter = signature.parameters.get("context")
    if parameter and parameter.kind is not parameter.POSITIONAL_ONLY:
        if _accepts(signature, context=context):
            return factory(context=context)
    elif _accepts(signature):
        return factory()
    elif _accepts(signature, context):
        return factory(context)
    raise UsageError(f"{label} must be built from the context alone: __init__(self, context).")


def _accepts(signature: inspect.Signature, /, *args: object, **keywords: object) -> bool:
    try:
        signature.bind(*args, **keywords)
    except TypeError:
        return False
    return True


def _as_method(function: Callable[..., Any], name: str, context: object) -> object:
    """An object whose one method is the function, which gets the context if it asks for it."""
    if "context" in inspect.signature(function).parameters:
        function = partial(function, context=context)
    return _Function(**{name: function})


def _check_method(method: Any, name: str, declared: Callable[..., Any], label: str) -> None:
    """Refuse a method that cannot be called as the protocol declares it."""
    _self, *parameters = inspect.signature(declared).parameters.values()
    call = f"{name}({', '.join(parameter.name for parameter in parameters)})"
    if not callable(method):
        raise UsageError(f"{label} has no method {call}. Add it.")
    if inspect.iscoroutinefunction(method) and name not in _MAY_BE_ASYNC:
        raise UsageError(f"{label} has an async {name}. Make it a plain function.")
    positional = [None for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    keywords = {one.name: None for one in parameters if one.kind is one.KEYWORD_ONLY}
    try:
        inspect.signature(method).bind(*positional, **keywords)
    except TypeError as error:
        raise UsageError(f"{label} must be callable as {call}: {error}.") from error
