"""List a graph's tools and prompts."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from .parts import (
    HOSTED,
    OWN_TOOLS,
    PLAIN,
    SHELL,
    SHELL_MODULE,
    function_of,
    hosted_tools,
    is_a,
    plain_tools_among,
    reachable,
)

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Survey


def survey(agent: Any) -> Survey:
    found: Survey = {"tools": [], "prompts": [], "refused": {}}
    reached = reachable(agent)
    for label, value in reached:
        if isinstance(value, BaseTool):
            function = function_of(value)
            module = getattr(function, "__module__", None)
            if module == SHELL_MODULE:
                found["refused"][value.name] = SHELL
            elif module not in OWN_TOOLS and all(t["name"] != value.name for t in found["tools"]):
                found["tools"].append(
                    {"name": value.name, "description": value.description, "function": function}
                )
        elif isinstance(value, RunnableBinding):
            found["refused"].update(dict.fromkeys(hosted_tools(value.kwargs.get("tools")), HOSTED))
        elif label == "default_tools":  # create_agent binds its tools only when it calls the model
            found["refused"].update(dict.fromkeys(hosted_tools(value), HOSTED))
        elif is_a(value, "langchain_core.messages", "SystemMessage"):
            found["prompts"].append(str(value.text))
        elif isinstance(value, str) and re.search("prompt|instruct|system|^template$", label, re.I):
            found["prompts"].append(value)
    found["prompts"] = list(dict.fromkeys(filter(None, found["prompts"])))
    found["refused"].update(dict.fromkeys(plain_tools_among([part for _, part in reached]), PLAIN))
    return found
