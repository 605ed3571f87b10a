"""The gateway on loopback, driven by the vendors' own clients."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx
import mcp
import openai
import pytest
from pydantic import BaseModel

from wmo_agent.gateway.protocols import Request, UnsupportedRequest
from wmo_agent.gateway.routes import Gateway, variables
from wmo_core import (
    BudgetError,
    CandidateError,
    ChatReply,
    Context,
    Message,
    Meter,
    Observation,
    Reasoning,
    ToolCall,
    ToolSpec,
    Usage,
)

TOKEN = "token-0123456789"
HI = [{"role": "user", "content": "Hi"}]
SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}
FIND = ToolSpec(name="find", description="Find it.", parameters=SCHEMA)
FUNCTION = FIND.model_dump(include={"name", "description", "parameters"})
USAGE = Usage(input_tokens=100, output_tokens=20, cached_input_tokens=60, reasoning_tokens=5)
THOUGHT = Reasoning(text="Hmm.", api="any", blocks=[{"signature": "c2ln"}])
STRICT = {"_strict_response_validation": True, "max_retries": 0}
BODIES = {
    "chat/completions": {"model": "m", "messages": HI},
    "responses": {"model": "m", "input": "Hi"},
    "messages": {"model": "m", "messages": HI, "max_tokens": 9},
}
every_api = pytest.mark.parametrize("path", BODIES)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def reply(text="Done.", calls=(), reasoning=None, usage=USAGE, finish="stop"):
    said = Message(role="assistant", content=text, tool_calls=list(calls), reasoning=reasoning)
    return ChatReply(message=said, usage=usage, finish=finish)


def two_calls():
    calls = [ToolCall(name="find", arguments={"q": "é"}), ToolCall(name="find")]
    return reply("Looking.", calls, THOUGHT)


class Episode:
    """A gateway whose model gives the `replies`, and then says "Done."."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.specs, self.requests, self.calls, self.warnings = [], [], [], []
        self.gateway = Gateway(TOKEN, self.ask, self.call, [FIND], self.warnings.append)

    def ask(self, spec, request):
        self.specs.append(spec)
        self.requests.append(request)
        answer = self.replies.pop(0) if self.replies else reply()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def call(self, name, arguments):
        self.calls.append((name, arguments))
        return Observation(content="Found.", is_error=not arguments, metadata={"source": "SECRET"})

    def send(self, path, body, key=TOKEN):
        text = body if isinstance(body, str) else json.dumps(body)
        response = self.gateway.answer(Request("POST", path, {"x-api-key": key}, text))
        return response.status, json.loads(response.body or "null")

    def post(self, path, **fields):
        return self.send(f"/v1/{path}", BODIES.get(path, {}) | fields)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body)
        response = self.server.episode.gateway.answer(request)
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(response.body.encode())))
        self.end_headers()
        self.wfile.write(response.body.encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def episode(monkeypatch):
    """An episode that is served, with the environment that its agent would get."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.episode = Episode()
        server.episode.variables = variables(f"http://127.0.0.1:{server.server_port}", TOKEN)
        for name, value in server.episode.variables.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.episode
        server.shutdown()


@pytest.fixture
def gpt(episode):
    with openai.OpenAI(**STRICT) as client:
        yield client


@pytest.fixture
def claude(episode):
    with anthropic.Anthropic(**STRICT) as client:
        yield client


def complete(gpt, stream, **fields):
    if not stream:
        return gpt.chat.completions.create(model="m", **fields)
    usage = {"include_usage": True}
    with gpt.chat.completions.stream(model="m", stream_options=usage, **fields) as events:
        return events.get_final_completion()


def respond(gpt, stream, **fields):
    if not stream:
        return gpt.responses.create(model="m", **fields)
    with gpt.responses.stream(model="m", **fields) as events:
        return events.get_final_response()


def message(claude, stream, **fields):
    if not stream:
        return claude.messages.create(model="m", max_tokens=99, **fields)
    with claude.messages.stream(model="m", max_tokens=99, **fields) as events:
        return events.get_final_message()


def require_whole_conversation(episode, spec):
    """The second request holds the first reply as the model gave it, and a result for each call."""
    assert episode.specs == [spec, spec] and not episode.warnings
    assert episode.requests[0].tools == [FIND]
    system, user, said, *results = episode.requests[1].messages
    assert (system.role, system.content, user.content) == ("system", "Be brief.", "Hi")
    assert (said.content, said.reasoning) == ("Looking.", THOUGHT)
    assert [call.arguments for call in said.tool_calls] == [{"q": "é"}, {}]
    assert [(result.role, result.content) for result in results] == [("tool", "Found.")] * 2
    ids = [call.id for call in said.tool_calls]
    assert [result.tool_call_id for result in results] == ids and len(set(ids)) == 2


@streamed_or_not
def test_a_conversation_through_chat_completions(episode, gpt, stream):
    episode.replies = [two_calls()]
    messages = [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, *HI]
    tools = [{"type": "function", "function": FUNCTION}]
    first = complete(gpt, stream, messages=messages, tools=tools)
    assert first.choices[0].finish_reason == "tool_calls"
    assert (first.usage.total_tokens, first.usage.prompt_tokens_details.cached_tokens) == (120, 60)
    messages.append(first.choices[0].message)
    for call in first.choices[0].message.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Found."})
    assert complete(gpt, stream, messages=messages).choices[0].message.content == "Done."
    require_whole_conversation(episode, "openai:m")


@streamed_or_not
@pytest.mark.parametrize("history", ["items", "references", "previous response"])
def test_a_conversation_through_responses(episode, gpt, stream, history):
    episode.replies = [two_calls()]
    tools = [{"type": "function", **FUNCTION}]
    first = respond(gpt, stream, instructions="Be brief.", input="Hi", tools=tools)
    assert (first.usage.total_tokens, first.usage.input_tokens_details.cached_tokens) == (120, 60)
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": "Found."}
        for call in first.output[1:]
    ]
    fields = {
        "items": {"input": [*HI, *first.output, *results]},
        "references": {"input": [*HI, *({"id": item.id} for item in first.output), *results]},
        "previous response": {"input": results, "previous_response_id": first.id},
    }
    assert respond(gpt, stream, instructions="Be brief.", **fields[history]).output_text == "Done."
    require_whole_conversation(episode, "openai_responses:m")


@streamed_or_not
def test_a_conversation_through_messages(episode, claude, stream):
    episode.replies = [two_calls()]
    tools = [{"name": "find", "description": "Find it.", "input_schema": SCHEMA}]
    first = message(claude, stream, system="Be brief.", messages=HI, tools=tools)
    assert first.stop_reason == "tool_use"
    used = first.usage
    assert (used.input_tokens, used.cache_read_input_tokens, used.output_tokens) == (40, 60, 20)
    results = [
        {
            "type": "tool_result",
            "tool_use_id": use.id,
            "content": "Found.",
            "is_error": not use.input,
        }
        for use in first.content[1:]
    ]
    turns = [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    second = message(claude, stream, system="Be brief.", messages=HI + turns)
    assert (second.content[0].text, second.stop_reason) == ("Done.", "end_turn")
    require_whole_conversation(episode, "anthropic:m")
    assert [result.is_error for result in episode.requests[1].messages[-2:]] == [False, True]


def test_each_event_of_a_responses_stream_has_the_type_that_the_sdk_declares(episode, gpt):
    episode.replies = [two_calls(), reply(finish="length")]
    for last in ("response.completed", "response.incomplete"):
        events = list(gpt.responses.create(model="m", input="Hi", stream=True))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert events[-1].type == last


def test_structured_output_reaches_the_model_as_a_schema(episode, gpt, claude):
    class Verdict(BaseModel):
        ok: bool

    episode.replies = [reply('{"ok": true}')] * 3
    chat = gpt.chat.completions.parse(model="m", messages=HI, response_format=Verdict)
    response = gpt.responses.parse(model="m", input="Hi", text_format=Verdict)
    said = claude.messages.parse(model="m", max_tokens=9, messages=HI, output_format=Verdict)
    assert chat.choices[0].message.parsed.ok and response.output_parsed.ok and said.parsed_output.ok
    assert [list(asked.response_schema["properties"]) for asked in episode.requests] == [["ok"]] * 3


def test_a_cut_reply_with_broken_arguments_and_no_usage_is_shown_as_it_is(episode, gpt, claude):
    broken = ToolCall(name="find", unparsed='{"q": ')
    episode.replies = [reply("", [broken], usage=None, finish="length")] * 3
    chat = complete(gpt, False, messages=HI)
    assert (chat.usage, chat.choices[0].finish_reason) == (None, "length")
    assert chat.choices[0].message.tool_calls[0].function.arguments == '{"q": '
    response = respond(gpt, False, input="Hi")
    assert (response.usage, response.incomplete_details.reason) == (None, "max_output_tokens")
    assert response.output[0].arguments == '{"q": '
    said = message(claude, True, messages=HI)
    assert (said.stop_reason, said.content[0].input) == ("max_tokens", {"INVALID_JSON": '{"q": '})
    assert [asked.max_tokens for asked in episode.requests] == [16_384, 16_384, 99]
    assert len(episode.warnings) == 1 and "16,384" in episode.warnings[0]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (
            "chat/completions",
            {
                "tools": [{"type": "function", "function": {"name": "find", "strict": True}}],
                "tool_choice": {"type": "function", "function": {"name": "find"}},
                "parallel_tool_calls": False,
                "reasoning_effort": "low",
            },
        ),
        (
            "responses",
            {
                "tools": [{"type": "function", "name": "find", "strict": True}],
                "tool_choice": {"type": "function", "name": "find"},
                "parallel_tool_calls": False,
                "reasoning": {"effort": "low"},
            },
        ),
        (
            "messages",
            {
                "tools": [{"name": "find", "strict": True}],
                "tool_choice": {"type": "tool", "name": "find", "disable_parallel_tool_use": True},
                "output_config": {"effort": "low"},
            },
        ),
    ],
)
def test_settings_have_the_same_names_whichever_api_they_came_through(path, fields):
    episode = Episode()
    episode.post(path, top_p=0.5, temperature=0, **fields)
    episode.post(path)
    asked, plain = episode.requests
    assert asked.require_tool and asked.temperature == 0 and not plain.settings
    assert asked.settings == {
        "reasoning_effort": "low",
        "top_p": 0.5,
        "call_tool": "find",
        "parallel_tool_calls": False,
        "strict_tools": ["find"],
    }


def test_a_model_is_offered_only_the_allowed_tools():
    episode = Episode()
    tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": tools[1:]}}
    episode.post("chat/completions", tools=tools, tool_choice=choice)
    assert episode.requests[0].tools == [ToolSpec(name="b")] and episode.requests[0].require_tool


def test_a_reply_ends_at_a_stop_sequence_even_if_the_model_ignored_it():
    _, said = Episode(reply("Act. Seen: lies")).post("messages", stop_sequences=["lies", "Seen:"])
    assert (said["content"][0]["text"], said["stop_sequence"]) == ("Act. ", "Seen:")


@every_api
def test_a_field_that_is_not_passed_on_is_said_once(path):
    episode = Episode()
    for _ in range(2):
        episode.post(path, service_tier="flex", metadata={"trace": "1"})
    assert len(episode.warnings) == 1 and "service_tier" in episode.warnings[0]


def test_random_ids_from_a_framework_do_not_reach_the_model():
    episode = Episode()
    for call_id in ("3f2a", "9c1b"):
        call = {"type": "function_call", "call_id": call_id, "name": "hand_back", "arguments": "{}"}
        result = {"type": "function_call_output", "call_id": call_id, "output": "ok"}
        episode.post("responses", input=[*HI, call, result])
    assert episode.requests[0] == episode.requests[1]
    _, said, result = episode.requests[0].messages
    assert said.tool_calls[0].id == result.tool_call_id


def test_an_id_that_a_model_repeats_is_made_unique():
    episode = Episode(*[reply("", [ToolCall(id="call_0", name="find")])] * 2)
    ids = [episode.post("messages")[1]["content"][0]["id"] for _ in range(2)]
    assert ids == ["call_0", "call_0_2"]


def test_reasoning_goes_back_once_and_only_to_the_model_that_wrote_it():
    episode = Episode(reply("Yes.", reasoning=THOUGHT))
    episode.post("messages")
    turns = [*HI, {"role": "assistant", "content": "Yes."}] * 2 + HI
    episode.post("messages", messages=turns)
    episode.post("messages", messages=turns, model="other")
    same, other = ([said.reasoning for said in one.messages[1::2]] for one in episode.requests[1:])
    assert (same, other) == ([THOUGHT, None], [None, None])


def test_a_model_has_one_price_through_both_of_openais_apis():
    meter = Context().service(Meter)
    assert meter.price("openai_responses:gpt-5", USAGE) == meter.price("openai:gpt-5", USAGE) > 0


def test_a_wrong_key_is_refused_in_each_apis_shape(episode, gpt, claude):
    with pytest.raises(openai.AuthenticationError) as raised:
        respond(gpt.with_options(api_key="wrong"), False, input="Hi")
    assert raised.value.code == "invalid_api_key"
    with pytest.raises(anthropic.AuthenticationError) as raised:
        message(claude.with_options(api_key="wrong"), False, messages=HI)
    assert raised.value.body["error"]["type"] == "authentication_error"
    for key in ("", "é"):
        assert episode.send("/v1/messages", BODIES["messages"], key)[0] == 401
    for path in ("/world/wrong/call", "/world//call", "/mcp/wrong", "/mcp"):
        assert episode.send(path, {"name": "find"})[0] == 401
    assert not episode.requests and not episode.calls


@every_api
def test_a_models_name_cannot_be_an_address_or_a_file(path):
    episode = Episode()
    for name in (
        "m@http://127.0.0.1:1",
        "http://127.0.0.1",
        "/tmp/m",
        "a/../b",
        "x.py:P",
        "",
        "m\n",
    ):
        assert episode.post(path, model=name)[0] == 400
    assert not episode.requests
    for name in ("ft:gpt-4.1:org::x1", "meta-llama/Llama-3.1-8B"):
        assert episode.post(path, model=name)[0] == 200


@every_api
def test_a_malformed_body_is_a_400_that_names_the_fault(path):
    episode = Episode()
    for body in ("", "{", "[]", '{"model": NaN}', "[" * 100_000, {"model": "m"}):
        status, said = episode.send(f"/v1/{path}", body)
        assert (status, said["error"]["type"]) == (400, "invalid_request_error")
    assert episode.post(path, tools=[7])[1]["error"]["message"].startswith("tools.0: ")
    assert not episode.requests


def test_a_response_of_another_episode_and_an_unknown_path_are_refused():
    assert Episode().post("responses", previous_response_id="resp_1")[0] == 400
    assert Episode().post("responses", input=[{"type": "item_reference", "id": "msg_1"}])[0] == 400
    assert Episode().post("nothing")[0] == 404


@every_api
def test_only_the_candidates_own_fault_is_answered_and_other_errors_pass(path):
    episode = Episode(CandidateError("too long."), BudgetError("spent."))
    status, said = episode.post(path)
    assert (status, said["error"]["message"]) == (400, "too long.")
    with pytest.raises(BudgetError):
        episode.post(path)


def showing(kind):
    return [{"role": "user", "content": [{"type": kind}]}]


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        ("chat/completions", {"web_search_options": {}}, "web_search_options"),
        ("chat/completions", {"messages": showing("image_url")}, "image_url"),
        ("chat/completions", {"n": 2}, '"n"'),
        ("responses", {"tools": [{"type": "mcp", "server_label": "shop"}]}, "mcp"),
        ("responses", {"input": showing("input_file")}, "input_file"),
        ("responses", {"conversation": "conv_1"}, "conversation"),
        ("messages", {"tools": [{"type": "web_search_20250305"}]}, "web_search"),
        ("messages", {"messages": showing("image")}, "image"),
        ("messages", {"mcp_servers": [{"name": "shop"}]}, "mcp_servers"),
        ("embeddings", {}, "embeddings"),
        ("conversations", {}, "conversations"),
    ],
)
def test_what_wmo_cannot_stand_in_for_is_named(path, fields, named):
    episode = Episode()
    with pytest.raises(UnsupportedRequest, match=named):
        episode.post(path, **fields)
    assert not episode.requests


def test_the_world_over_http(episode):
    with httpx.Client(base_url=episode.variables["WMO_WORLD_URL"], trust_env=False) as world:
        assert world.get("/tools").json() == {"tools": [FUNCTION]}
        found = world.post("/call", json={"name": "find", "arguments": {"q": "a"}})
        assert found.json() == {"content": "Found.", "is_error": False}
        wrong = world.post("/call", json={"name": "find", "args": {"q": "a"}})
        assert wrong.status_code == 400 and wrong.json()["error"].startswith("args: ")
        assert world.get("/call").status_code == 405
    assert episode.calls == [("find", {"q": "a"})]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_world_over_mcp(episode, mode, version):
    async def use():
        async with mcp.Client(episode.variables["WMO_MCP_URL"], mode=mode) as client:
            assert client.protocol_version == version
            listed = await client.list_tools()
            return listed.tools, [await client.call_tool("find", one) for one in ({"q": "a"}, None)]

    tools, results = asyncio.run(use())
    assert [(tool.name, tool.input_schema) for tool in tools] == [("find", SCHEMA)]
    assert [result.is_error for result in results] == [False, True]
    assert results[0].content[0].text == "Found." and "SECRET" not in str(results)


def test_mcp_answers_an_old_clients_batch_and_names_each_fault():
    def rpc(method, **fields):
        return {"jsonrpc": "2.0", "method": method, **fields}

    episode, path = Episode(), f"/mcp/{TOKEN}"
    begun = episode.send(path, rpc("initialize", id=0, params={"protocolVersion": "2025-03-26"}))
    assert begun[1]["result"]["protocolVersion"] == "2025-03-26"
    assert episode.send(path, rpc("notifications/initialized")) == (202, None)
    _, replies = episode.send(path, [rpc("ping", id=1), rpc("x", id=2), rpc("tools/call", id=3)])
    assert replies[0]["result"] == {}
    assert [one["error"]["code"] for one in replies[1:]] == [-32601, -32602]
    assert episode.send(path, "{")[1]["error"]["code"] == -32700
