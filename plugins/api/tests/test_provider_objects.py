import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from endpoint import call
from vendors import CACHED, INPUT, KEY, KEY_VARIABLES, OUTPUT, SIGNATURE, Turn
from wmo.agents import AgentProject, meta_agent
from wmo.harness import HarnessDoc
from wmo.providers import (
    ChatResponse,
    Completion,
    Message,
    Provider,
    ProviderConfig,
    ProviderKind,
    get_provider,
)
from wmo.providers.base import TokenUsage
from wmo.providers.yours import attach
from wmo_core import ChatRequest, Context, Ledger, Observation, ToolSpec, UsageError
from wmo_providers.openai import chat as wire

KINDS = ["openai", "openai_responses", "azure", "anthropic", "bedrock"]
HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("find", "other")]


def receipts():
    return Context().service(Ledger).receipts()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_completes_and_verifies_with_the_key_it_is_given(vendors, monkeypatch, kind):
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, "a-wrong-key")
    config = ProviderConfig(kind=ProviderKind(kind), model="m")
    failed = get_provider(config).verify()
    assert (failed.ok, failed.kind, failed.model) == (False, kind, "m") and "Check" in failed.detail
    provider = get_provider(config, api_key=KEY)
    assert isinstance(provider, Provider) and provider.verify().ok
    usage = TokenUsage(input_tokens=INPUT, output_tokens=OUTPUT, cached_input_tokens=CACHED)
    assert provider.complete("Be brief.", [Message(**HI[0])]) == Completion(
        text="Hello.", usage=usage
    )
    assert len(receipts()) == 2


def test_an_endpoint_never_gets_the_openai_key(vendors, monkeypatch):
    monkeypatch.setenv("WMO_ENDPOINT_API_KEY", "for-the-endpoint")
    get_provider(ProviderConfig(kind="openai", model="m", endpoint=vendors.url)).verify()
    assert vendors.headers[0]["Authorization"] == "Bearer for-the-endpoint"


def test_azures_fields_choose_the_address(vendors, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    where = {"endpoint": vendors.origin, "deployment": "mine", "api_version": "2024-10-21"}
    assert get_provider(ProviderConfig(kind="azure", model="m", **where)).verify().ok
    assert vendors.paths == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]


@pytest.mark.parametrize("kind", ["openai", "azure", "bedrock"])
def test_embeddings_are_metered(vendors, kind):
    provider = get_provider(ProviderConfig(kind=kind, model="m", embed_dim=2))
    assert provider.embed(["a", "abc"]) == [[1, 1], [3, 3]]
    assert receipts()[0].role == "embed" and receipts()[0].usd > 0


def test_complete_chat_speaks_openais_shape_to_any_vendor(vendors):
    vendors.script = lambda body: Turn(calls=[("find", {"q": 1})], thought="Hmm.")
    provider = get_provider(ProviderConfig(kind="anthropic", model="m"))
    response = provider.complete_chat({"messages": HI, "tools": TOOLS, "tool_choice": TOOLS[0]})
    [choice], [sent] = response.choices, vendors.requests
    assert (len(sent["tools"]), sent["tool_choice"]) == (1, {"type": "any"})
    assert (choice.finish_reason, response.usage.prompt_tokens) == ("tool_calls", INPUT)
    [made] = choice.message.tool_calls
    assert json.loads(made.function.arguments) == {"q": 1}
    result = {"role": "tool", "tool_call_id": made.id, "content": "42"}
    provider.complete_chat({"messages": [*HI, choice.message, result], "tools": TOOLS})
    assert SIGNATURE in json.dumps(vendors.requests[1])


class Mine:
    config = SimpleNamespace(kind="openai", model="gpt-5")

    def complete(self, system, messages, *, temperature=0.7, max_tokens=8192):
        text = f"{system} {messages[0].content} {temperature} {max_tokens}"
        return Completion(text=text, usage=TokenUsage(input_tokens=7, output_tokens=3))


class MineWithTools(Mine):
    def complete_chat(self, request):
        made = {"id": "1", "function": {"name": request.tools[0].function.name}}
        return ChatResponse(choices=[{"message": {"role": "assistant", "tool_calls": [made]}}])


def test_your_own_object_goes_behind_the_meter():
    context = Context()
    model = context.model(attach(context, Mine()))
    assert model.ask("Hi", system="Sir", max_tokens=9) == "Sir Hi 0.7 9" and not model.native_tools
    model = context.model(attach(context, MineWithTools()))
    reply = model.chat(ChatRequest(messages=HI, tools=[ToolSpec(name="find")]))
    assert reply.message.tool_calls[0].name == "find"
    priced, unpriced = receipts()
    assert (priced.model, priced.input_tokens, unpriced.usd) == ("openai:gpt-5", 7, None)
    with pytest.raises(UsageError, match="not a provider"):
        attach(context, object())


def test_one_of_ours_is_not_billed_twice(vendors):
    context = Context()
    spec = attach(context, get_provider(ProviderConfig(kind="openai", model="m")))
    assert context.model(spec).ask("Hi") == "Hello." and len(receipts()) == 1


def test_a_harness_played_on_one_of_our_providers_is_billed_once(endpoint, wmo):
    provider = get_provider(ProviderConfig(kind="openai", model="gpt-4o"))
    HarnessDoc.baseline().runtime(provider).run("t", "Hi", SimpleNamespace(execute=None))
    bill = wmo("receipts", "--json").json
    assert (bill["calls"], bill["unpriced_calls"], endpoint.calls) == (1, 0, 1)


class OnlyChat:
    """It gives its responses in turn, and keeps the requests."""

    def __init__(self, *responses):
        self.responses, self.requests = list(responses), []

    def complete_chat(self, request):
        self.requests.append(request)
        return self.responses.pop(0)


def saying(finish_reason=None, usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": usage}


def test_a_harness_is_played_on_a_provider_that_has_only_complete_chat():
    provider = OnlyChat(
        ChatResponse(**saying(tool_calls=[call("bash", command="ls")])),
        ChatResponse(**saying(tool_calls=[call("submit", answer="one file")])),
    )
    shell = SimpleNamespace(execute=lambda action: Observation(content="a.txt"))
    result = HarnessDoc.baseline().runtime(provider).run("t", "List.", shell)
    assert (result.stop_reason, result.answer) == ("submitted", "one file")
    assert provider.requests[1].messages[-1].content == "a.txt"


def test_a_harness_is_played_through_complete_where_a_provider_has_both():
    provider = MineWithTools()
    provider.complete = lambda system, messages, **limits: Completion(text="In text.")
    assert HarnessDoc.baseline().runtime(provider).run("t", "Hi", None).answer == "In text."
    assert [receipt.model for receipt in receipts()] == ["openai:gpt-5"]


def play_a_harness():
    HarnessDoc.baseline().runtime("openai:m").run("t", "Hi", SimpleNamespace(execute=None))


def play_in_a_project():
    AgentProject("project").run(meta_agent(), "openai:m", "Hi")


@pytest.mark.parametrize("play", [play_a_harness, play_in_a_project])
def test_receipts_go_to_wmo_root(endpoint, monkeypatch, play):
    monkeypatch.setenv("WMO_ROOT", "elsewhere")
    play()
    assert not Path(".wmo").exists()
    assert len(Context("elsewhere").service(Ledger).receipts()) == 1


DETAILED_USAGE = {
    "prompt_tokens": 10,
    "completion_tokens": 2,
    "total_tokens": 15,
    "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1},
    "completion_tokens_details": {"reasoning_tokens": 3},
}
CLOSED = {"type": "object", "properties": {}, "additionalProperties": False}


@pytest.mark.parametrize("schema", [None, CLOSED, {**CLOSED, "properties": {"optional": {}}}])
@pytest.mark.parametrize(
    "response",
    [
        saying("length", DETAILED_USAGE, content=[{"type": "text", "text": "Cut"}]),
        saying(refusal="No.", usage={"prompt_tokens": 9, "prompt_cache_hit_tokens": 4}),
        saying(reasoning_content="Hmm.", tool_calls=[{"id": "1", **call("find", q="é")}]),
        saying(tool_calls=[{"id": "1", "extra_content": {"signed": 1}, **call("find")}]),
        {"choices": [{"finish_reason": "content_filter"}]},
    ],
)
def test_complete_chat_is_written_and_read_as_our_openai_provider_does_it(response, schema):
    context, provider = Context(), OnlyChat(response, response)
    model = context.model(attach(context, provider))
    first = ChatRequest(
        messages=HI, tools=[ToolSpec(name="find")], require_tool=True, response_schema=schema
    )
    reply = model.chat(first)
    assert reply.model_copy(update={"waited": 0}) == wire.read(response)
    result = {"role": "tool", "tool_call_id": "1", "content": "42"}
    second = ChatRequest(messages=[*HI, reply.message, result], temperature=0)
    model.chat(second)
    sent = [request.model_dump(exclude_unset=True) for request in provider.requests]
    assert sent == [wire.write(request, "OnlyChat", None) for request in (first, second)]
