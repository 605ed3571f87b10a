import functools
import json
from dataclasses import dataclass

import pydantic_ai
import pytest
from playing import HISTORY, Refused, adapter, canary, finish, model, names, talk, touched, world
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext, Tool, ToolDefinition, capabilities, toolsets
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.output import Choice, Choices, NativeOutput, PromptedOutput, TextOutput, ToolOutput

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


def case_output_types_and_functions_with_no_effect_are_no_tools():
    def upper(city: str) -> str:
        if not city.isalpha():
            raise pydantic_ai.ModelRetry("Letters only.")
        return city.upper()

    model.will_say([call("final_result", city="Oslo")])
    assert talk(clerk(output_type=Place)) == '{"city":"Oslo"}'
    model.will_say([call("final_result", city="0slo")], [call("final_result", city="Oslo")])
    assert talk(clerk(output_type=upper)) == "OSLO"
    assert not world.calls
    assert names(adapter.survey(clerk(output_type=[Place, upper]))) == ["find"]


def case_the_world_answers_an_output_function():
    named = [ToolOutput(refund, name="refund"), str]
    for output_type, name in ((named, "refund"), (refund, "final_result")):
        world.calls.clear()
        agent = clerk(tools=[], output_type=output_type)
        model.will_say([call(name, amount="5")])
        assert talk(agent) == f"world's {name}"
        assert clerk().run_sync("Hi", output_type=output_type).output == f"world's {name}"
        assert world.calls == [(name, {"amount": "5"})] * 2
        listed = adapter.survey(agent)["tools"]
        assert [(tool["name"], tool["function"]) for tool in listed] == [(name, refund)]


def case_a_streamed_output_function_is_answered_once():
    async def streamed():
        async with clerk(output_type=refund).run_stream("Hi") as result:
            return [output async for output in result.stream_output(debounce_by=None)]

    model.will_say([call("final_result", amount=5)])
    assert finish(streamed())[-1] == "world's final_result"
    assert world.calls == [("final_result", {"amount": 5})]


def case_native_and_prompted_output_functions_are_answered_by_their_own_names():
    def move(place: Place) -> str:
        return canary()

    chosen = {"result": {"kind": "Place", "data": {"city": "Oslo"}}}
    for mode in (NativeOutput, PromptedOutput):
        model.will_say('{"amount": 5}')
        assert talk(clerk(output_type=mode(refund))) == "world's refund"
        model.will_say(json.dumps(chosen))
        agent = clerk(tools=[], output_type=mode([refund, move]))
        assert talk(agent) == "world's move"
        assert names(adapter.survey(agent)) == ["move", "refund"]
    assert world.calls == [("refund", {"amount": 5}), ("move", {"city": "Oslo"})] * 2


def case_the_world_answers_the_action_of_a_choice():
    pay = Choice("Pay.", value=functools.partial(refund, 5))
    agent = clerk(output_type=Choices({"pay": pay, "wait": Choice("Wait.", value="later")}))
    model.will_say([call("final_result", response="pay")])
    assert talk(agent) == "world's final_result"
    model.will_say([call("final_result", response="wait")])
    assert talk(agent) == "later"
    assert world.calls == [("final_result", {"response": "pay"})]
    assert names(adapter.survey(agent)) == ["final_result", "find"]


def case_an_output_function_runs_if_it_delegates_or_is_named():
    inner = clerk()

    async def hand_over(question: str) -> str:
        return (await inner.run(question)).output

    outer = Agent(MODEL, output_type=hand_over)
    model.will_say([call("final_result", question="?")], FIND, "Oslo")
    assert talk(outer) == "Oslo"
    assert names(adapter.survey(outer)) == ["final_result", "find"]
    world.live.add("refund")
    paying = clerk(output_type=ToolOutput(refund, name="refund"))
    model.will_say([call("refund", amount=5)])
    assert talk(paying) == finish(adapter.run_tool(paying, "refund", {"amount": 5})) == "real"
    assert [touched.pop(), touched.pop()] == ["refund", "refund"]
    assert world.calls == FOUND


def case_a_text_output_function_is_a_hook_and_runs():
    shown = []

    def show(text: str) -> str:
        shown.append(text)
        return text.upper()

    assert talk(clerk(output_type=TextOutput(show))) == "DONE."
    assert (shown, world.calls) == (["Done."], [])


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
