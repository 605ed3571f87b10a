"""Three APIs, against a server that we did not write and a real model."""

import json

import pytest

from wmo_core import CandidateError, ChatRequest, Context, Message, ToolCall, ToolSpec

QUESTION = [Message(role="user", content="What is the capital of France?")]
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}


@pytest.fixture(params=["openai", "openai_responses", "anthropic"])
def chat(request, llama_server):
    model = Context().model(f"{request.param}:small@{llama_server}/v1")

    def chat(messages, max_tokens=48, **more):
        return model.chat(
            ChatRequest(messages=messages, max_tokens=max_tokens, temperature=0, **more)
        )

    return chat


def test_it_answers_counts_its_tokens_and_says_when_it_was_cut(chat):
    story = Message(role="user", content="Tell a long story about the capital of France.")
    reply = chat([story], 16)
    assert "Paris" in reply.message.content or "France" in reply.message.content
    assert (reply.finish, reply.usage.output_tokens) == ("length", 16)
    assert reply.usage.input_tokens == 19 > reply.usage.cached_input_tokens


def test_it_reads_an_earlier_call_and_its_result_and_makes_the_next(chat):
    earlier = ToolCall(id="a", name="weather", arguments={"city": "Rome"})
    history = [
        Message(role="user", content="Weather in Rome?"),
        Message(role="assistant", tool_calls=[earlier]),
        Message(role="tool", content="Rain.", tool_call_id="a"),
        Message(role="user", content="Weather in Paris?"),
    ]
    reply = chat(history, tools=[ToolSpec(name="weather", parameters=CITY)], require_tool=True)
    call = reply.message.tool_calls[0]
    assert call.name == "weather" and call.arguments["city"] in ("Paris", "Rome")


def test_chat_completions_keeps_a_schema(llama_server):
    request = ChatRequest(messages=QUESTION, response_schema=CITY, temperature=0, max_tokens=32)
    reply = Context().model(f"openai:small@{llama_server}/v1").chat(request)
    assert "city" in json.loads(reply.message.content)


def test_an_overflow_is_the_candidates(chat):
    with pytest.raises(CandidateError, match="too long"):
        chat([Message(role="user", content="word " * 600)])
