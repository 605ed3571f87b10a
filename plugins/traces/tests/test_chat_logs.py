import json
from pathlib import Path

import pytest

from wmo_core import Context, Ingest
from wmo_core.testing import check_reader

SYSTEM, ASK = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Oslo?"}
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "weather"}}]}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "rain"}
REPLY = {"role": "assistant", "content": "Wet."}
CHAT = [SYSTEM, ASK, CALL, RESULT]


def read(*rows):
    Path("log").write_text("".join(json.dumps(row) + "\n" for row in rows))
    reading = Context().service(Ingest).read(["log"])
    assert reading.skipped == 0
    return list(reading)


def results(trace):
    return [step.observation.content for step in trace.steps]


@pytest.mark.parametrize(
    "rows",
    [
        [{"messages": CHAT}],
        [{"messages": json.dumps(CHAT)}],
        [CHAT],
        CHAT,
        CHAT[:3] + CHAT,
        [{"custom_id": "a", "body": {"messages": CHAT}}],
        [
            {"request": {"messages": CHAT[:2]}, "response": {"choices": [{"message": CALL}]}},
            {"request": {"messages": CHAT}, "response": {"choices": [{"message": REPLY}]}},
        ],
        [{"data": [{"messages": CHAT}]}],
        [{"level": "info", "message": message} for message in CHAT],
        [{"sessionId": "s", "messages": part} for part in (CHAT[:3], CHAT[3:])],
    ],
)
def test_every_layout_gives_the_same_conversation(rows):
    (trace,) = read(*rows)
    assert (trace.system_prompt, trace.task, results(trace)) == ("Be brief.", "Oslo?", ["rain"])
    assert trace.source == "openai-chat"


def test_single_messages_with_no_system_prompt_may_repeat_after_a_resume():
    (trace,) = read(*CHAT[1:], *CHAT[1:], REPLY)
    assert results(trace) == ["rain"]


def test_a_row_keeps_its_id_reward_tools_and_metadata():
    tool = {"name": "weather", "description": "Forecast.", "parameters": {"type": "object"}}
    extras = {"id": "a", "reward": 0.5, "task_id": 7, "metadata": {"team": "x"}}
    (trace,) = read({"messages": CHAT, "tools": [{"function": tool}], **extras})

    assert (trace.trace_id, trace.reward, trace.group, trace.metadata["team"]) == (
        "a",
        0.5,
        "7",
        "x",
    )
    assert [(tool.description, tool.inferred) for tool in trace.tools] == [("Forecast.", False)]


def test_rows_that_only_share_an_id_stay_apart():
    rows = [{"id": 1, "messages": [ASK, CALL, {**RESULT, "content": text}]} for text in "ab"]
    assert [results(trace) for trace in read(*rows)] == [["a"], ["b"]]


def test_responses_chained_by_id_are_one_conversation():
    def response(id, call):
        return {"id": id, "output": [{"type": "function_call", "call_id": call, "name": "weather"}]}

    def request(before, call):
        output = {"type": "function_call_output", "call_id": call, "output": call.upper()}
        return {"previous_response_id": before, "input": [output]}

    (trace,) = read(
        {
            "request": {"instructions": "Be brief.", "input": "Oslo?"},
            "response": response("1", "a"),
        },
        {"request": request("1", "a"), "response": response("2", "b")},
        {"request": request("2", "b"), "response": response("3", "c")},
    )
    assert (trace.system_prompt, trace.task, results(trace)) == ("Be brief.", "Oslo?", ["A", "B"])


def test_anthropic_keeps_the_system_prompt_errors_and_server_tools_but_no_thoughts():
    reply = [
        {"type": "thinking", "thinking": "hmm"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Oslo"}]},
        {"type": "tool_use", "id": "1", "name": "weather", "input": {}},
    ]
    failed = {"type": "tool_result", "tool_use_id": "1", "content": "down", "is_error": True}
    messages = [ASK, {"role": "assistant", "content": reply}, {"role": "user", "content": [failed]}]
    (trace,) = read({"system": [{"type": "text", "text": "Be brief."}], "messages": messages})

    assert (trace.source, trace.system_prompt) == ("anthropic-messages", "Be brief.")
    assert results(trace) == ['[{"title": "Oslo"}]', "down"]
    assert trace.steps[1].observation.is_error and "hmm" not in trace.model_dump_json()


def test_a_server_tool_that_failed_is_an_error():
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    reply = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": failure},
    ]
    (trace,) = read([ASK, {"role": "assistant", "content": reply}])
    assert trace.steps[0].observation.is_error


@pytest.mark.parametrize("name", ["openai-chat", "openai-responses", "anthropic-messages"])
def test_keeps_the_contract(name, shared):
    check_reader(name, next((shared / name).iterdir()))
