"""`wmo mcp`: one connection plays one episode."""

import asyncio
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from typing import Any

from mcp import MCPError, stdio_server, types
from mcp.server import Server

from wmo_core import (
    Action,
    ActionKind,
    Context,
    LiveSession,
    Report,
    SavedWorld,
    Sessions,
    ToolSpec,
    WmoError,
    Worlds,
)


class McpCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--name", help="the world, if there are several")
        add("--task", help="what the episode is for")
        add("--model", metavar="SPEC", help="in place of the model that the world was built with")

    def run(self, args: Namespace) -> Report:
        world = self._context.service(Worlds).open(args.name, model=args.model)
        live = self._context.service(Sessions).start(world)
        live.session.task = args.task
        self._context.say(f"Offering the {len(world.tools)} tools of {world.name} on stdio.")
        # The SDK reads stdin in a thread that nothing can interrupt, and there is nothing to save.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(130))
        with redirect_stdout(sys.__stdout__):  # which `--json` has pointed at stderr
            asyncio.run(_serve(_server(world, live)))
        return Report({"name": world.name, "steps": len(live.session.history)})


async def _serve(server: Server[Any]) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _server(world: SavedWorld, live: LiveSession) -> Server[Any]:
    in_order = asyncio.Lock()  # threads alone might play a read before the write sent ahead of it

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(spec) for spec in world.tools])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        action = Action(kind=ActionKind.TOOL_CALL, name=call.name, arguments=call.arguments or {})
        try:
            async with in_order:
                observation = await asyncio.to_thread(live.step, action)
        except WmoError as error:  # as a tool's result, it would pass for the environment's answer
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=observation.content)],
            is_error=observation.is_error,
            _meta={"wmo/source": observation.metadata["source"]},
        )

    return Server(f"wmo-{world.name}", on_list_tools=list_tools, on_call_tool=call_tool)


def _tool(spec: ToolSpec) -> types.Tool:
    schema = {**spec.parameters, "type": "object"}
    if spec.inferred:  # a guess, on which no client should refuse a call
        schema.pop("required", None)
    return types.Tool(
        name=spec.name,
        description=spec.description or None,
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=spec.effect != "write", open_world_hint=False
        ),
    )
