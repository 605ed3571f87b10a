"""Say which tools an agent has, and where in the project their code is."""

import inspect
from collections.abc import Callable
from typing import Any

from .loading import Loaded
from .protocols import Json, Survey
from .world import GuestWorld


def survey_of(survey: Survey, loaded: Loaded, world: GuestWorld) -> Json:
    tools = []
    for tool in survey["tools"]:
        name, function = tool["name"], tool["function"]
        place = {} if world.runs_itself(name, function) else _place(function, loaded)
        tools.append({"name": name, "description": tool["description"], **place})
    return {"tools": tools, "prompts": survey["prompts"]}


def places_of_tools(loaded: Loaded, world: GuestWorld) -> list[Json]:
    """The tools of every agent in the user's modules, since a function of the task may run any."""
    tools = []
    for value in loaded.own_values():
        if adapter := world.adapter_of(value):
            tools += survey_of(adapter.survey(value), loaded, world)["tools"]
    return tools


def _place(function: Callable[..., Any] | None, loaded: Loaded) -> Json:
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    path = loaded.path_of(code.co_filename) if code else None
    return {"path": path, "function": code.co_name} if code and path else {}
