"""The shapes that span and platform exports embed."""

import json

import pytest

from wmo_core import Context, Decoder, calls_in

ARGS = {"city": "Oslo"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


def langchain(kind, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": kwargs}


def exchange(key, call, result):
    return [{"role": "assistant", key: [call]}, {"role": "tool", key: [result]}]


SHAPES = {
    "legacy OpenAI": [
        {"role": "assistant", "function_call": {"name": "weather", "arguments": json.dumps(ARGS)}},
        {"role": "function", "name": "weather", "content": "rain"},
    ],
    "Responses MCP": [
        {"type": "mcp_call", "id": "1", "name": "weather", "arguments": ARGS, "output": "rain"}
    ],
    "Gemini": exchange(
        "parts",
        {"functionCall": {"name": "weather", "args": ARGS}},
        {"functionResponse": {"name": "weather", "response": "rain"}},
    ),
    "Bedrock": exchange(
        "content",
        {"toolUse": {"toolUseId": "1", "name": "weather", "input": ARGS}},
        {"toolResult": {"toolUseId": "1", "content": [{"text": "rain"}]}},
    ),
    "LangChain": [
        langchain(
            "AIMessageChunk",
            content=[{"type": "tool_use", "id": "1", "name": "weather", "input": ARGS}],
            tool_calls=[{"id": "1", "name": "weather", "args": ARGS}],
        ),
        {"type": "tool", "data": {"content": "rain", "tool_call_id": "1"}},
    ],
    "Vercel": exchange(
        "content",
        {"type": "tool-call", "toolCallId": "1", "toolName": "weather", "input": ARGS},
        {"type": "tool-result", "toolCallId": "1", "output": {"type": "text", "value": "rain"}},
    ),
    "OpenTelemetry": exchange(
        "parts",
        {"type": "tool_call", "id": "1", "name": "weather", "arguments": ARGS},
        {"type": "tool_call_response", "id": "1", "response": "rain"},
    ),
}


@pytest.fixture
def decode():
    return Context().service(Decoder)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_gives_its_call_and_result_as_a_value_or_as_text(decode, shape):
    for value in (SHAPES[shape], json.dumps(SHAPES[shape])):
        ((call, result),) = calls_in(decode.messages(value))
        assert (call.name, call.arguments, result.content) == ("weather", ARGS, "rain")


def test_messages_cut_in_a_result_keep_it_and_mark_it(decode):
    text = json.dumps(SHAPES["OpenTelemetry"])
    last = decode.messages(text[: text.index("rain") + 2])[-1]
    assert (last.content, last.cut) == ("ra", True)


def test_messages_cut_in_a_call_never_give_half_its_arguments(decode):
    text = json.dumps(SHAPES["OpenTelemetry"])
    (call,) = decode.messages(text[: text.index("Oslo") + 2])[-1].tool_calls
    assert call.arguments == {} and "Os" in call.unparsed


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"content": [{"type": "text", "text": "no"}], "isError": True}),
        langchain("ToolMessage", content="no", tool_call_id="1", status="error"),
    ],
)
def test_a_result_loses_its_wrapper_and_keeps_its_error(decode, output):
    result = decode.result(output, "1")
    assert (result.content, result.is_error, result.tool_call_id) == ("no", True, "1")


@pytest.mark.parametrize(
    "data",
    [
        {"type": "file", "name": "a.txt"},
        {"type": "text", "text": "hello", "author": "Ada"},
        [{"type": "text", "content": "hello", "line": 4}],
        {"role": "tool", "content": "a saw", "price": 3},
        {"type": "function", "content": "def f(): ..."},
        [{"type": "image", "source": "camera"}],
        [],
    ],
)
def test_a_tools_own_data_is_left_whole(decode, data):
    assert json.loads(decode.result(data).content) == data


@pytest.mark.parametrize(
    "tools",
    [
        {"tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]},
        [{"name": "weather", "input_schema": SCHEMA}, {"type": "web_search"}],
        [{"functionDeclarations": [{"name": "weather", "parameters": SCHEMA}]}],
        [json.dumps({"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}})],
    ],
)
def test_tool_definitions_are_read_in_any_spelling(decode, tools):
    assert [(tool.name, tool.parameters) for tool in decode.tools(tools)] == [("weather", SCHEMA)]
