"""Have the world answer a tool's function even when the user's own code calls it directly."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from .loading import Loaded
from .world import GuestWorld

# A function's code can be swapped only for code that closes over the same variables.
_STAND_IN = """
def outer({cells}):
    {keyword}def stand_in(*args, **kwargs):
        [{cells}]
        return __import__({module!r}, fromlist=["_"]).answerers[{number}](args, kwargs)
    return stand_in
"""

answerers: list[Callable[[tuple[Any, ...], dict[str, Any]], object]] = []


def take_over(loaded: Loaded, world: GuestWorld) -> None:
    """This reaches the tools of the agents that exist once the import is done."""
    functions: dict[FunctionType, str] = {}
    for value in loaded.own_values():
        if adapter := world.adapter_of(value):
            with suppress(Exception):  # the first episode's survey reports that
                for tool in adapter.survey(value)["tools"]:
                    function = tool["function"]
                    if isinstance(function, FunctionType) and _is_real(function, loaded):
                        functions.setdefault(function, tool["name"])
    for function, name in functions.items():
        if not world.runs_itself(name, function):
            _replace_code(function, name, world)


def _is_real(function: FunctionType, loaded: Loaded) -> bool:
    return loaded.path_of(function.__code__.co_filename) is not None


def _replace_code(function: FunctionType, name: str, world: GuestWorld) -> None:
    signature, code = inspect.signature(function), function.__code__

    def answer(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        given = signature.bind(*args, **kwargs).arguments
        content = world.call(name, {k: v for k, v in given.items() if _is_json(v)}).content
        if signature.return_annotation not in (str, "str"):
            with suppress(ValueError):
                return json.loads(content)
        return content

    cells = ", ".join(code.co_freevars)
    keyword = "async " if inspect.iscoroutinefunction(function) else ""
    made: dict[str, Any] = {}
    exec(
        _STAND_IN.format(cells=cells, keyword=keyword, module=__name__, number=len(answerers)), made
    )
    answerers.append(answer)
    stand_in = made["outer"](*code.co_freevars).__code__
    vars(function)["__signature__"] = signature
    function.__code__ = stand_in.replace(
        co_name=code.co_name, co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )


def _is_json(value: object) -> bool:
    """A run's context is no argument of the model's."""
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
