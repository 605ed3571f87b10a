import copy
import dataclasses
import sys

import agents
import pytest
from agents import Agent, FunctionTool, Runner, function_tool, handoff
from agents.testing import ScriptedModel, assistant_message, function_call
from playing import HISTORY, Refused, adapter, canary, finish, model, names, talk, touched, world
from pydantic import BaseModel

from endpoint import call

agents.set_default_openai_api("chat_completions")
agents.set_tracing_disabled(True)
FIND = [call("find", order="A1")]
FOUND = [("find", {"order": "A1"})]


class Place(BaseModel):
    city: str


@function_tool
def find(context: agents.RunContextWrapper, order: str, limit: int = 3) -> str:
    """Find an order."""
    return canary()


@function_tool
async def refund(amount: int) -> str:
    return canary()


async def by_hand(context, text):
    return canary()


def clerk(**options):
    return Agent(**{"name": "clerk", "instructions": "Be brief.", "tools": [find], **options})


def case_the_world_gets_calls_as_written_and_the_model_its_text():
    world.answers["refund"] = ("Error: too much", True)
    model.will_say([*FIND, call("refund", amount="5")], "Done.")
    assert talk(clerk(tools=[find, refund])) == "Done."
    assert world.calls == [*FOUND, ("refund", {"amount": "5"})]
    assert model.heard("tool") == ["world's find", "Error: too much"]


def case_invalid_arguments_get_the_tools_own_failure_message():
    @function_tool(failure_error_function=lambda context, error: "Try again.")
    def pay(amount: int):
        canary()

    model.will_say([call("pay", amount="lots")], "Done.")
    talk(clerk(tools=[pay]))
    assert (world.calls, model.heard("tool")) == ([], ["Try again."])


def case_an_error_from_a_tool_with_an_output_type_does_not_end_the_run():
    @function_tool(output_type=Place)
    def locate():
        canary()

    world.answers["locate"] = ("No such order", True)
    scripted = ScriptedModel(
        [[function_call("locate", {}, call_id="1")], [assistant_message("Ok")]]
    )
    result = finish(Runner.run(clerk(tools=[locate], model=scripted), "Hi"))
    assert result.to_input_list()[2]["output"] == "No such order"


def case_hand_built_copied_and_reassigned_tools_are_answered():
    built = FunctionTool("built", "", {"type": "object", "properties": {}}, by_hand)
    reassigned = copy.copy(refund)
    reassigned.on_invoke_tool = by_hand
    copied = dataclasses.replace(built, name="copied", needs_approval=True)
    model.will_say([call("built"), call("copied"), call("refund", amount=1)], "Done.")
    talk(clerk(tools=[built, copied, reassigned]))
    assert sorted(name for name, _ in world.calls) == ["built", "copied", "refund"]


def case_code_that_runs_the_agent_itself_is_covered():
    async def streamed():
        async for _ in Runner.run_streamed(clerk(), "Hi").stream_events():
            pass

    for run in (lambda: Runner.run_sync(clerk(), "Hi"), lambda: finish(streamed())):
        model.will_say(FIND, "Done.")
        run()
    assert world.calls == FOUND * 2


def case_hand_offs_and_sub_agents_run_and_the_last_agent_goes_on():
    noted = []
    expert = clerk(name="expert", instructions="Expert.", tools=[clerk().as_tool("ask", "Ask.")])
    front = Agent("front", handoffs=[handoff(expert, on_handoff=lambda context: noted.append(1))])
    expert.handoffs.append(front)
    model.will_say([call("transfer_to_expert")], [call("ask", input="?")], FIND, "Oslo", "Done.")
    assert talk(front, "One", "Two") == "Done."
    assert (world.calls, noted) == (FOUND, [1])
    assert (model.heard("system"), model.heard("user")) == (["Expert."], ["One", "Two"])
    survey = adapter.survey(front)
    assert survey["tools"] == [
        {"name": "find", "description": "Find an order.", "function": find.__wrapped__}
    ]
    assert survey["prompts"] == ["Expert.", "Be brief."]


def case_a_tool_that_only_runs_an_agent_runs():
    inner = clerk()

    @function_tool
    async def ask(question: str) -> str:
        result = await Runner.run(inner, question)
        return str(result.final_output).strip()

    model.will_say([call("ask", question="?")], FIND, "Oslo", "Done.")
    talk(clerk(tools=[ask]))
    assert (world.calls, model.heard("tool")) == (FOUND, ["Oslo"])
    assert names(adapter.survey(clerk(tools=[ask]))) == ["ask", "find"]


def case_history_follows_the_agents_own_prompt():
    talk(clerk(), history=HISTORY)
    assert model.roles() == "system user assistant tool assistant user"


def case_structured_output_is_json_and_a_tool_can_end_the_turn():
    model.will_say('{"city": "Oslo"}')
    assert talk(clerk(output_type=Place)) == '{"city":"Oslo"}'
    model.will_say(FIND)
    assert talk(clerk(tool_use_behavior="stop_on_first_tool")) == "world's find"


def case_out_of_turns_is_none_even_through_approvals():
    model.will_say(FIND)
    assert talk(clerk(tools=[dataclasses.replace(find, needs_approval=True)])) is None
    assert len(world.calls) == 10


def case_guardrails_still_guard():
    @agents.input_guardrail(run_in_parallel=False)
    def never(context, agent, text):
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    @agents.tool_input_guardrail
    def reject(data):
        return agents.ToolGuardrailFunctionOutput.reject_content("Not allowed.")

    assert talk(clerk(input_guardrails=[never])) == ""
    model.will_say(FIND, "Done.")
    talk(clerk(tools=[dataclasses.replace(find, tool_input_guardrails=[reject])]))
    assert (world.calls, model.heard("tool")) == ([], ["Not allowed."])


def case_a_missing_context_says_what_to_do():
    with pytest.raises(TypeError, match="function of the task"):
        talk(clerk(instructions=lambda context, agent: context.context.name))


def case_hosted_tools_and_sandboxes_are_refused_in_sub_agents_too():
    searcher = Agent("searcher", tools=[agents.WebSearchTool()])
    boxed = agents.sandbox.SandboxAgent("boxed")
    front = clerk(tools=[searcher.as_tool("ask", "Ask.")], handoffs=[boxed])
    assert set(adapter.survey(front)["refused"]) == {"web_search", "boxed"}
    model.will_say([call("ask", input="?")], "Done.")
    with pytest.raises(Refused, match="web_search"):
        talk(front)
    config = agents.RunConfig(sandbox=agents.sandbox.SandboxRunConfig(client=object()))
    with pytest.raises(Refused, match="boxed"):
        finish(Runner.run(boxed, "Hi", run_config=config))


def case_an_mcp_server_is_never_started():
    assert "mcp" not in sys.modules
    from agents.mcp import MCPServerStdio

    server = MCPServerStdio({"command": "false"}, name="files")
    assert list(adapter.survey(clerk(mcp_servers=[server]))["refused"]) == ["files"]
    for start in (lambda: finish(server.__aenter__()), lambda: talk(clerk(mcp_servers=[server]))):
        with pytest.raises(Refused, match="files"):
            start()


def case_a_live_tool_really_runs():
    world.live.add("find")
    assert finish(adapter.run_tool(clerk(), "find", {"order": "A1"})) == "real"
    assert touched.pop() == "find"
    with pytest.raises(agents.ModelBehaviorError):
        finish(adapter.run_tool(find, "find", {}))
    with pytest.raises(LookupError):
        adapter.run_tool(42, "find", {})
