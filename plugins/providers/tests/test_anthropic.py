import json

import anthropic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from vendors import CACHED, KEY, Turn, error, full_conversation, require_fit
from wmo_core import ChatRequest, Context, Message, ToolSpec

HI = [{"role": "user", "content": "Hi"}]


def test_the_official_sdk_works_against_the_stand_in(vendors):
    vendors.script = lambda body: Turn("Looking.", [("find", {"q": 1})], "Hmm.")
    with anthropic.Anthropic(_strict_response_validation=True, max_retries=0) as client:
        reply = client.messages.create(model="m", max_tokens=9, messages=HI)
        assert [block.type for block in reply.content] == ["thinking", "text", "tool_use"]
        assert reply.usage.cache_read_input_tokens == CACHED
        with pytest.raises(anthropic.AuthenticationError):
            client.with_options(api_key="no").messages.create(model="m", max_tokens=9, messages=HI)


def test_requests_fit_the_sdks_types(vendors):
    thinking, plain = full_conversation(vendors, "anthropic:m")
    assert plain.pop("temperature") == 0.5  # the SDK's newer API version has none
    for body in (thinking, plain):
        require_fit(body, MessageCreateParamsNonStreaming)


def test_what_will_be_read_again_is_cached_and_nothing_else(vendors, monkeypatch):
    messages = [Message(role="system", content="Be brief."), *HI]
    agent = ChatRequest(messages=messages, tools=[ToolSpec(name="find")])
    Context().model("anthropic:m").chat(agent)
    Context().model("anthropic:m").chat(ChatRequest(messages=messages))
    monkeypatch.setenv("WMO_PROVIDER_ANTHROPIC_CACHE", "false")
    Context().model("anthropic:m").chat(agent)
    assert [json.dumps(body).count("cache_control") for body in vendors.requests] == [2, 1, 0]


def test_an_older_model_thinks_on_a_budget(vendors, monkeypatch):
    monkeypatch.setenv("WMO_PROVIDER_ANTHROPIC_REASONING_EFFORT", "high")
    refusal = error(400, "adaptive thinking is not supported on this model")
    vendors.script = lambda body: refusal if "output_config" in body else Turn("Yes.")
    assert Context().model("anthropic:m").ask("Hi") == "Yes."
    assert vendors.requests[-1]["thinking"] == {"type": "enabled", "budget_tokens": 2048}


def test_a_gateways_token_is_sent_as_a_bearer(vendors, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    Context().model("anthropic:m").ask("Hi")
    assert vendors.headers[0]["Authorization"] == f"Bearer {KEY}"
