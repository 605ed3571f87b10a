"""What every first-party HTTP provider does alike, each against its vendor's stand-in."""

import json
import re

import pytest

import vendors as stand_in
from endpoint import Raw
from vendors import KEY, KEY_VARIABLES, SIGNATURE, Turn, error
from wmo_core import (
    ChatRequest,
    Context,
    Ledger,
    Message,
    Provider,
    ToolCall,
    ToolSpec,
)
from wmo_core.testing import check_provider

SPECS = ["openai:gpt-5", "openai_responses:gpt-5", "azure:gpt-5", "anthropic:claude-sonnet-4-6"]
SPECS += ["bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0"]
pytestmark = pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.split(":")[0])
HELLO = [Message(role="system", content="Be brief."), Message(role="user", content="Hi")]
TOOLS = [ToolSpec(name="find"), ToolSpec(name="shop.cancel order")]
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def chat(spec, messages=HELLO, **more):
    return Context().model(spec).chat(ChatRequest(messages=messages, **more))


def test_keeps_the_contract(spec, vendors, monkeypatch):
    working = Context().create(Provider, spec)
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, "a-wrong-key")
    check_provider(working, failing=spec)


def test_every_kind_of_token_is_on_a_priced_receipt(spec, vendors):
    assert chat(spec).message.content == "Hello."
    [receipt] = Context().service(Ledger).receipts()
    assert (receipt.input_tokens, receipt.output_tokens) == (stand_in.INPUT, stand_in.OUTPUT)
    assert receipt.cached_input_tokens == stand_in.CACHED
    assert receipt.cache_write_tokens == stand_in.WRITTEN
    assert receipt.reasoning_tokens == (0 if "bedrock" in spec else stand_in.REASONING)
    assert receipt.model == spec and 0.0005 < receipt.usd < 0.005


def test_parallel_calls_and_signed_reasoning_make_the_round_trip(spec, vendors):
    vendors.script = lambda body: Turn("Looking.", [("find", {"q": "é"}), ("find", {})], "Hmm.")
    said = chat(spec, tools=TOOLS).message
    assert [call.arguments for call in said.tool_calls] == [{"q": "é"}, {}]
    assert (said.content, said.reasoning.text) == ("Looking.", "Hmm.")
    saved = Message.model_validate_json(said.model_dump_json())
    results = [Message(role="tool", content="42", tool_call_id=c.id) for c in said.tool_calls]
    chat(spec, [*HELLO, saved, *results], tools=TOOLS)
    assert SIGNATURE in json.dumps(vendors.requests[-1])


def test_an_edited_reply_goes_back_as_edited(spec, vendors):
    vendors.script = lambda body: Turn("Draft.", thought="Hmm.")
    edited = chat(spec).message.model_copy(update={"content": "Final."})
    chat(spec, [*HELLO, edited, HELLO[1]])
    sent = json.dumps(vendors.requests[-1])
    assert "Final." in sent and "Draft." not in sent


def test_reasoning_is_never_sent_to_another_api(spec, vendors):
    vendors.script = lambda body: Turn("Yes.", thought="Hmm.")
    other = "openai_responses:m" if spec.startswith("anthropic") else "anthropic:m"
    chat(spec, [*HELLO, chat(other).message, HELLO[1]])
    assert SIGNATURE not in json.dumps(vendors.requests[-1])


@pytest.mark.parametrize("tools", [TOOLS, []])
def test_an_untidy_recorded_history_is_accepted(spec, vendors, tools):
    def calls(*ids):
        return Message(role="assistant", tool_calls=[ToolCall(id=i, name="a.b") for i in ids])

    history = [
        Message(role="assistant", content="How can I help?"),
        Message(role="tool", content="an orphan"),
        *HELLO,
        calls("same", "same"),
        Message(role="tool", content="first", tool_call_id="same"),
        Message(role="tool", content="", tool_call_id="same", is_error=True),
        Message(role="assistant", content=" "),
        calls("", "bad id!"),
        Message(role="tool", content="second \ud83d"),
        Message(role="user", content="And now?"),
    ]
    chat(spec, history, tools=tools)
    [sent] = map(json.dumps, vendors.requests)
    assert all(words in sent for words in ("an orphan", "first", "second", "Be brief.", "And now?"))


def test_a_tool_keeps_a_name_that_the_vendor_forbids(spec, vendors):
    def script(body):
        return Turn(calls=[(re.search(r"shop_cancel\w+", json.dumps(body))[0], {})])

    vendors.script = script
    assert chat(spec, tools=TOOLS).message.tool_calls[0].name == "shop.cancel order"


def test_a_schema_is_enforced_or_else_asked_for_in_words(spec, vendors):
    chat(spec, response_schema=SCHEMA)
    assert "json_schema" in json.dumps(vendors.requests[0])
    refusal = error(400, "This model does not support structured output.")
    vendors.script = lambda body: refusal if "json_schema" in json.dumps(body) else Turn("{}")
    assert chat(spec, response_schema=SCHEMA).message.content == "{}"
    assert "must fit this schema" in json.dumps(vendors.requests[-1])


def test_a_schema_that_was_ignored_is_asked_for_in_words_next_time(spec, vendors):
    model = Context().model(spec)
    for _ in range(2):
        model.chat(ChatRequest(messages=HELLO, response_schema=SCHEMA))
    assert ["must fit this schema" in json.dumps(body) for body in vendors.requests] == [
        False,
        True,
    ]


def test_a_refused_temperature_is_dropped_once_and_for_all(spec, vendors):
    refusal = error(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    vendors.script = lambda body: refusal if "temperature" in json.dumps(body) else Turn("Yes.")
    model = Context().model(spec)
    for _ in range(3):
        assert model.chat(ChatRequest(messages=HELLO, temperature=0.7)).message.content == "Yes."
    assert len(vendors.requests) == 4


def test_options_reach_the_endpoint(spec, vendors, tmp_path):
    (tmp_path / "wmo.toml").write_text(
        f'[provider.{spec.split(":")[0]}]\nreasoning_effort = "low"\nextra_body = {{ top_k = 5 }}'
    )
    chat(spec)
    assert 'effort": "low"' in json.dumps(vendors.requests[0]) and vendors.requests[0]["top_k"] == 5


@pytest.mark.parametrize("finish", ["length", "filtered"])
def test_a_cut_or_filtered_reply_says_so_and_is_not_retried(spec, vendors, finish):
    vendors.script = lambda body: Turn(finish=finish)
    assert chat(spec).finish == finish
    assert len(vendors.requests) == len(Context().service(Ledger).receipts()) == 1


def test_arguments_cut_at_the_limit_are_not_a_call(spec, vendors):
    cut = {"path": "a"} if spec.startswith(("anthropic", "bedrock")) else '{"path": "a"'
    vendors.script = lambda body: Turn(calls=[("find", cut)], finish="length")
    [call] = chat(spec, tools=TOOLS).message.tool_calls
    assert (call.arguments, call.unparsed) == ({}, '{"path": "a"')


def test_foreign_json_is_retried_and_never_a_reply(spec, vendors):
    answers = iter([Raw(200, {}), Raw(200, [1]), Raw(200, {"status": "ok"}), Turn("Yes.")])
    vendors.script = lambda body: next(answers)
    assert chat(spec).message.content == "Yes."


def test_a_wrong_key_stops_at_once_and_is_not_shown(spec, vendors, monkeypatch, wmo):
    assert wmo("providers", "verify", spec).status == 0
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, "wrong-secret-123")
    ran = wmo("providers", "verify", spec, "--debug", "--json")
    assert (ran.status, ran.json["ok"], len(vendors.requests)) == (2, False, 2)
    assert "Check " in ran.err and "wrong-secret" not in ran.out + ran.err


def test_a_key_with_a_stray_character_is_explained_and_not_shown(spec, vendors, monkeypatch, wmo):
    for name in (*KEY_VARIABLES, "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(name, f"{KEY}\n“more")
    ran = wmo("providers", "verify", spec, "--debug")
    assert ran.status == 2 and "Copy it again" in ran.err and KEY not in ran.err
