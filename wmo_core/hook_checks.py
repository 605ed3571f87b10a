"""Refuse a plugin whose hooks could not work, and say what to mend."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import pluggy

from wmo_core.errors import UsageError, suggest
from wmo_core.hooks import API_VERSION, Component, Hooks


def check_version(hooks: object) -> None:
    wanted = getattr(hooks, "WMO_API", 1)
    if wanted != API_VERSION:
        raise UsageError(
            f"it was written for plugin API {wanted!r}, and this wmo has API {API_VERSION}. "
            "Upgrade whichever is older."
        )


def hooks_of(hooks: object, manager: pluggy.PluginManager) -> dict[str, Callable[..., Any]]:
    """A plugin's hooks by name. One that would never be called is an error."""
    known = [name for name in vars(Hooks) if name.startswith("wmo_")]
    functions: dict[str, Callable[..., Any]] = {}
    for attribute in dir(hooks):
        options = manager.parse_hookimpl_opts(hooks, attribute)  # None without `@hookimpl`
        if options is None and not attribute.startswith("wmo_"):
            continue
        function = getattr(hooks, attribute)
        if not inspect.isroutine(function):
            continue
        name = attribute
        if options:
            name = options.get("specname") or attribute
        if name not in known:
            if options and options["optionalhook"]:
                continue
            raise UsageError(f'unknown hook "{name}". {suggest(name, known)}')
        if options is None:
            raise UsageError(f"{name} lacks the @hookimpl decorator.")
        _check_signature(name, function)
        functions[name] = function
    return functions


def _check_signature(name: str, function: Any) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise UsageError(f"{name} must be a plain function, with no async and no yield.")
    offered = list(inspect.signature(getattr(Hooks, name)).parameters)[1:]
    for argument in inspect.signature(function).parameters.values():
        if argument.name not in offered:
            hint = suggest(argument.name, offered)
            raise UsageError(f'{name} has no argument "{argument.name}". {hint}')
        if argument.default is not argument.empty or argument.kind is argument.KEYWORD_ONLY:
            raise UsageError(f"{name} must take {argument.name} as a plain, required argument.")


def announced(hook: str, value: Any) -> list[Component]:
    """What a hook returned, if that is a list of sound components."""
    if not isinstance(value, list | tuple) or not all(isinstance(c, Component) for c in value):
        raise UsageError(f"{hook} must return a list of Component, and returned {value!r:.60}.")
    names = [component.name for component in value]
    for one in value:
        if not all(isinstance(text, str) for text in (one.name, one.target, one.summary)):
            raise UsageError(f'{hook} must give strings: Component("name", "module:attr").')
        if not re.fullmatch(r"[^:/]+", one.name) or names.count(one.name) > 1:
            raise UsageError(f'{hook}: "{one.name}" must be a name of its own, with no ":" or "/".')
        if not _maps_text_to_text(one.requires):
            raise UsageError(f'{hook} must write requires as {{"MODULE": "REQUIREMENT"}}.')
    return list(value)


def _maps_text_to_text(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return all(isinstance(text, str) for text in (*value.keys(), *value.values()))
