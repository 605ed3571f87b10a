from dataclasses import dataclass

import pydantic_ai
import pytest
from playing import HISTORY, Refused, adapter, canary, finish, model, names, talk, touched, world
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext, Tool, ToolDefinition, capabilities, toolsets
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import WebSearchTool

from endpoint import call

MODEL = "openai-chat:gpt-4o"
FIND = [call("find", order="A1")]
FOUND = [("find", {"order": "A1"})]


class Place(BaseModel):
    city: str


@dataclass
class Deps:
    name: str


def find(ctx: RunContext, order: str, limit: int = 3) -> str:
    """Find an order."""
    return canary()


async def refund(amount: int) -> str:
    return canary()


def clerk(**options):
    return Agent(**{"model": MODEL, "system_prompt": "Be brief.", "tools": [find], **options})


def case_the_world_gets_calls_as_written_and_errors_use_no_retries():
    world.answers["refund"] = ("Error: too much", True)
    model.will_say(FIND, *[[call("refund", amount="5")]] * 3, "Done.")
    assert talk(clerk(tools=[find, refund])) == "Done."
    assert world.calls == [*FOUND, *[("refund", {"amount": "5"})] * 3]
    assert model.heard("tool") == ["world's find", *["Error: too much"] * 3]


def case_an_error_is_marked_for_anthropic():
    class Claude(FunctionModel):
        system = "anthropic"

    def reply(messages, info):
        last = messages[-1].parts[-1]
        if last.part_kind == "tool-return":
            return ModelResponse([TextPart(f"{last.outcome}: {last.content}")])
        return ModelResponse([ToolCallPart("find", {"order": "A1"})])

    world.answers["find"] = ("No such order", True)
    assert talk(clerk(model=Claude(reply))) == "failed: No such order"


def case_invalid_arguments_are_retried_and_never_reach_the_world():
    model.will_say([call("refund", amount="lots")], "Done.")
    talk(clerk(tools=[refund]))
    assert not world.calls
    assert "valid integer" in model.heard("tool")[0]


def case_dynamic_prefixed_custom_and_external_toolsets_are_answered():
    class Custom(toolsets.AbstractToolset):
        id = None

        async def get_tools(self, ctx):
            return await toolsets.FunctionToolset([Tool(refund, name="custom")]).get_tools(ctx)

        async def call_tool(self, name, tool_args, ctx, tool):
            return canary()

    class Shouting(toolsets.WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return (await super().call_tool(name, tool_args, ctx, tool)).upper()

    prefixed = Shouting(toolsets.FunctionToolset([refund])).prefixed("shop")
    external = toolsets.ExternalToolset([ToolDefinition(name="outside")])
    dynamic = lambda ctx: toolsets.FunctionToolset([refund])  # noqa: E731
    agent = clerk(tools=[], toolsets=[prefixed, dynamic, Custom(), external])
    called = ["shop_refund", "refund", "custom", "outside"]
    model.will_say(*[[call(name, amount=1)] for name in called], "Done.")
    talk(agent)
    assert world.calls == [(name, {"amount": 1}) for name in called]
    assert model.heard("tool")[0] == "WORLD'S SHOP_REFUND"
    assert names(adapter.survey(agent)) == ["outside", "shop_refund"]


def case_code_that_runs_the_agent_itself_is_covered():
    async def streamed():
        async with clerk().run_stream("Hi") as result:
            await result.get_output()

    async def stepped():
        async with clerk().iter("Hi") as run:
            async for _ in run:
                pass

    for run in (lambda: clerk().run_sync("Hi"), streamed, stepped):
        model.will_say(FIND, "Done.")
        finish(run())
    assert world.calls == FOUND * 3


def case_delegation_runs_and_passes_on_deps_that_nothing_uses():
    inner, outer = clerk(deps_type=Deps), Agent(MODEL, instructions="Lead.", deps_type=Deps)

    @outer.tool
    async def ask(ctx: RunContext[Deps], question: str) -> str:
        result = await inner.run(question, deps=ctx.deps, usage=ctx.usage)
        return result.output

    model.will_say([call("ask", question="?")], FIND, "Oslo", "Done.")
    assert talk(outer) == "Done."
    assert (world.calls, model.heard("tool")) == (FOUND, ["Oslo"])
    survey = adapter.survey(outer)
    assert [tool["function"] for tool in survey["tools"]] == [ask, find]
    assert survey["prompts"] == ["Lead.", "Be brief."]


def case_system_prompts_are_sent_once_with_history():
    agent = clerk()
    agent.system_prompt(lambda: "It is Monday.")
    talk(agent, "One", "Two", history=HISTORY)
    assert "\n".join(model.heard("system")).split() == "Be brief. It is Monday.".split()  # noqa: SIM905
    assert model.roles().endswith("system user assistant tool assistant user assistant user")


def case_output_tools_and_functions_are_the_frameworks_own():
    def upper(city: str) -> str:
        return city.upper()

    model.will_say([call("final_result", city="Oslo")])
    assert talk(clerk(output_type=Place)) == '{"city":"Oslo"}'
    assert talk(clerk(output_type=upper)) == "OSLO"
    assert not world.calls


def case_approval_is_given_unless_the_agent_decides_for_itself():
    tools = [Tool(find, requires_approval=True)]
    model.will_say(FIND, "Done.")
    assert talk(clerk(tools=tools, output_type=[str, pydantic_ai.DeferredToolRequests])) == "Done."

    def deny(ctx, requests):
        return requests.build_results(approvals={c.tool_call_id: False for c in requests.approvals})

    model.will_say(FIND, "Done.")
    talk(clerk(tools=tools, capabilities=[capabilities.HandleDeferredToolCalls(deny)]))
    assert world.calls == FOUND


def case_the_usage_limit_is_none():
    looping = FunctionModel(lambda *_: ModelResponse([ToolCallPart("refund", {"amount": 1})]))
    assert talk(clerk(model=looping, tools=[refund])) is None


def case_missing_deps_say_what_to_do():
    for prompt in (lambda ctx: ctx.deps.name, lambda ctx: f"Serve {ctx.deps}."):
        with pytest.raises(TypeError, match="function of the task"):
            talk(clerk(deps_type=Deps, instructions=prompt))


def case_native_tools_are_refused():
    agent = clerk(model="openai:gpt-4o", capabilities=[capabilities.NativeTool(WebSearchTool())])
    assert list(adapter.survey(agent)["refused"]) == ["web_search"]
    with pytest.raises(Refused, match="web_search"):
        talk(agent)
    assert not model.requests


def case_an_mcp_server_is_never_started():
    class MCPToolset(toolsets.ExternalToolset):
        """The real one needs fastmcp."""

        __module__ = "pydantic_ai.mcp"

        async def __aenter__(self):
            canary()

    agent = clerk(toolsets=[MCPToolset([], id="files").prefixed("fs")])
    assert list(adapter.survey(agent)["refused"]) == ["files"]
    with pytest.raises(Refused, match="files"):
        talk(agent)


def case_a_live_tool_really_runs():
    assert finish(adapter.run_tool(clerk(), "find", {"order": "A1"})) == "real"
    assert touched.pop() == "find"
    with pytest.raises(LookupError):
        adapter.run_tool(42, "find", {})
