"""An agent's own settings reach the vendor, in its API's words, or the user is told."""

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from vendors import Turn, error, require_fit
from wmo_core import ChatRequest, Context, Message, Provider, ToolSpec

CLOSED = {"type": "object", "properties": {}, "additionalProperties": False}
TOOLS = [ToolSpec(name="find", parameters=CLOSED), ToolSpec(name="shop.cancel")]
SHARED = {
    "reasoning_effort": "high",
    "call_tool": "find",
    "parallel_tool_calls": False,
    "strict_tools": ["find"],
}


def request(**settings):
    return ChatRequest(
        messages=[Message(role="user", content="Hi")], tools=TOOLS, settings=settings
    )


def sent(vendors, spec, **settings):
    Context().model(spec).chat(request(**settings))
    return vendors.requests[-1]


def test_chat_completions_gets_each_setting(vendors):
    same = {"top_p": 0.5, "stop": ["END"], "seed": 0, "verbosity": "low"}
    body = sent(vendors, "openai:m", json_object=True, **SHARED, **same)
    require_fit(body, CompletionCreateParamsNonStreaming)
    assert body.items() >= same.items()
    assert (body["reasoning_effort"], body["parallel_tool_calls"]) == ("high", False)
    assert body["tool_choice"]["function"] == {"name": "find"}
    assert body["response_format"] == {"type": "json_object"}
    assert [tool["function"].get("strict") for tool in body["tools"]] == [True, None]


def test_responses_gets_each_setting(vendors):
    body = sent(vendors, "openai_responses:m", json_object=True, verbosity="low", **SHARED)
    require_fit(body, ResponseCreateParamsNonStreaming)
    assert (body["reasoning"], body["parallel_tool_calls"]) == ({"effort": "high"}, False)
    assert body["text"] == {"verbosity": "low", "format": {"type": "json_object"}}
    assert body["tool_choice"] == {"type": "function", "name": "find"}
    assert [tool["strict"] for tool in body["tools"]] == [True, False]


def test_messages_gets_each_setting(vendors):
    thinking = {"type": "enabled", "budget_tokens": 2000}
    body = sent(vendors, "anthropic:m", thinking=thinking, stop=["END"], **SHARED)
    require_fit(body, MessageCreateParamsNonStreaming)
    assert (body["thinking"], body["output_config"]) == (thinking, {"effort": "high"})
    assert body["stop_sequences"] == ["END"]
    assert body["tool_choice"] == {
        "type": "tool",
        "name": "find",
        "disable_parallel_tool_use": True,
    }
    assert [tool.get("strict") for tool in body["tools"]] == [True, None]


def test_thinking_stays_under_the_limit_of_the_reply(vendors):
    body = sent(vendors, "anthropic:m", thinking={"type": "enabled", "budget_tokens": 9000})
    assert body["thinking"]["budget_tokens"] == body["max_tokens"] - 1


def test_converse_gets_each_setting_and_a_tool_by_the_name_that_is_sent(vendors):
    body = sent(vendors, "bedrock:m", reasoning_effort="low", top_p=0.5, call_tool="shop.cancel")
    assert (body["outputConfig"], body["inferenceConfig"]["topP"]) == ({"effort": "low"}, 0.5)
    name = body["toolConfig"]["tools"][1]["toolSpec"]["name"]
    assert body["toolConfig"]["toolChoice"] == {"tool": {"name": name}}


@pytest.mark.parametrize("spec", ["openai:m", "openai_responses:m", "anthropic:m"])
def test_a_model_can_be_told_to_call_no_tool(vendors, spec):
    assert sent(vendors, spec, call_no_tool=True)["tool_choice"] in ("none", {"type": "none"})


@pytest.mark.parametrize("spec", ["openai:m", "openai_responses:m", "anthropic:m", "bedrock:m"])
def test_the_agents_effort_beats_the_providers_option(vendors, spec):
    provider = Context().create(Provider, spec, reasoning_effort="medium")
    provider.chat(request(reasoning_effort="high"))
    assert "'high'" in str(vendors.requests) and "medium" not in str(vendors.requests)


def test_a_setting_that_the_api_lacks_is_said_once(vendors, capsys):
    model = Context().model("openai_responses:m")
    for _ in range(2):
        model.chat(request(seed=1, top_p=0.5))
    said = capsys.readouterr().err
    assert said.count("setting seed is not sent") == 1 and "top_p" not in said


def test_a_refused_value_is_left_out_and_said_once_and_other_values_are_still_sent(vendors, capsys):
    refusal = error(400, "Unsupported value: 'reasoning_effort' does not support 'xhigh'.")
    vendors.script = lambda body: refusal if "xhigh" in str(body) else Turn("Hello.")
    model = Context().model("openai:m")
    for effort in ("xhigh", "xhigh", "low"):
        model.chat(request(reasoning_effort=effort, seed=1))
    efforts = [body.get("reasoning_effort") for body in vendors.requests]
    assert efforts == ["xhigh", None, None, "low"]
    assert all(body["seed"] == 1 for body in vendors.requests)
    assert capsys.readouterr().err.count("refused the agent's setting reasoning_effort") == 1
