"""Really run one of pydantic-ai's tools."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

import pydantic_ai
from pydantic_ai import RunContext, Tool, messages
from pydantic_core import to_json

from .parts import contents_of, is_agent, output_functions, team_of
from .talking import MissingDeps

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Json


def run_tool(holder: object, name: str, arguments: Json) -> Awaitable[str]:
    for member in team_of(holder) if is_agent(holder) else [holder]:
        for called, tool in contents_of(member):
            if called == name and isinstance(tool, Tool):
                return _run(name, tool.function_schema, arguments)
        for called, _, processor in output_functions(member) if is_agent(member) else ():
            if called == name and processor._function_schema:
                return _run(name, processor._function_schema, arguments)
    raise LookupError(name)


async def _run(name: str, schema: Any, arguments: Json) -> str:
    from pydantic_ai.models.test import TestModel

    ctx = RunContext(deps=MissingDeps(), model=TestModel(), usage=pydantic_ai.RunUsage())
    value = await schema.call(schema.validator.validate_json(to_json(arguments)), ctx)
    if isinstance(value, messages.ToolReturn):
        value = value.return_value
    return messages.ToolReturnPart(name, value).model_response_str()
