"""Each call gets its own result, whatever the log did to ids, order and arguments."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wmo_core import Context, Decoder, Ingest, Message, calls_in

ASK = {"role": "user", "content": "Go."}


def calls(*entries, arguments=""):
    """Each entry is `ID:NAME`."""
    pairs = (entry.split(":") for entry in entries)
    listed = [{"id": id, "function": {"name": name, "arguments": arguments}} for id, name in pairs]
    return {"role": "assistant", "tool_calls": listed}


def result(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def read(*rows):
    Path("log").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Context().service(Ingest).read(["log"])


def trace_of(*messages):
    (trace,) = read({"messages": [ASK, *messages]})
    return trace


def pairs(trace):
    return [(step.action.name, step.observation.content) for step in trace.steps]


FAULTS = {
    "out of order": [calls("1:a", "2:b"), result("2", "B"), result("1", "A")],
    "reused": [calls("1:a"), result("1", "A"), calls("1:b"), result("1", "B")],
    "reused after a lost call": [
        calls("1:lost"),
        calls("1:a", "1:b"),
        result("1", "A"),
        result("1", "B"),
    ],
    "reused and named": [
        calls("1:a", "1:b"),
        result("1", "B", name="b"),
        result("1", "A", name="a"),
    ],
    "absent": [calls(":a", ":b"), result(None, "A"), result(None, "B")],
    "absent and named": [calls(":a", ":b"), result("", "B", name="b"), result("", "A", name="a")],
    "absent in two messages": [calls(":a"), calls(":b"), result("", "A"), result("", "B")],
    "partly absent": [calls(":lost"), calls(":a", "2:b"), result("2", "B"), result("", "A")],
    "absent on one result": [calls("1:a", "2:b"), result("", "B"), result("1", "A")],
    "early and repeated": [result("2", "B"), calls("1:a", "2:b"), *[result("1", "A")] * 2],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_call_gets_its_own_result(fault):
    assert pairs(trace_of(*FAULTS[fault])) == [("a", "A"), ("b", "B")]


@given(st.lists(st.permutations(range(3)), min_size=1, max_size=4))
def test_ids_become_unique_and_results_follow_their_calls(ingest, orders):
    messages = []
    for turn, order in enumerate(orders):
        messages.append(calls(*(f"c{n}:t{turn}{n}" for n in range(3))))
        messages += [result(f"c{n}", f"t{turn}{n}") for n in order]
    Path("log").write_text(json.dumps(messages))
    (trace,) = ingest.read(["log"])

    found = calls_in(trace.messages)
    assert len({call.id for call, _ in found}) == len(trace.steps) == 3 * len(orders)
    assert [m.content for m in trace.messages if m.role == "tool"] == [c.name for c, _ in found]
    assert all(name == content for name, content in pairs(trace))


def test_a_result_of_another_id_is_reported_and_never_paired(capfd):
    reading = read({"messages": [ASK, calls("1:a"), result("9", "stray")]})
    (trace,) = reading

    assert trace.steps == [] and trace.messages[-1].tool_calls[0].name == "a"
    assert (reading.skipped, reading.counts["unanswered"]) == (1, 1)
    assert "log line 1: the result 9 has no call" in capfd.readouterr().err


def test_a_call_with_no_name_is_reported_and_shifts_nothing():
    reading = read({"messages": [ASK, calls(":", ":b"), result("", "A"), result("", "B")]})

    assert [pairs(trace) for trace in reading] == [[("b", "B")]]
    assert reading.skipped == 1


@pytest.mark.parametrize("id", ["", "reused"])
def test_a_result_that_fits_either_of_two_calls_is_reported_and_never_guessed(id):
    reading = read({"messages": [ASK, calls(f"{id}:a", f"{id}:b"), result(id, "B")]})
    assert (reading.counts["steps"], reading.skipped) == (0, 1)


def test_a_call_really_made_twice_stays_two():
    assert len(trace_of(*[calls("1:a"), result("1", "A")] * 2).steps) == 2


CITY = {"city": "Oslo", "days": 9007199254740993, "exact": True}


def arguments_read(written):
    return trace_of(calls("1:a", arguments=written), result("1", "A")).steps[0].action.arguments


@pytest.mark.parametrize(
    "written",
    [
        CITY,
        json.dumps(CITY),
        json.dumps(json.dumps(CITY)),
        repr(CITY),
        [CITY],
        [{"name": name, "value": value} for name, value in CITY.items()],
    ],
)
def test_arguments_are_decoded_however_they_were_written(written):
    assert arguments_read(written) == CITY


@pytest.mark.parametrize(
    "logged", [{"input": CITY}, {"input": json.dumps(CITY)}, {"args": [], "kwargs": CITY}]
)
def test_a_frameworks_wrapper_is_removed_but_a_models_own_parameter_is_not(logged):
    assert Context().service(Decoder).call("a", json.dumps(logged)).arguments == CITY
    assert arguments_read(logged) == logged


@pytest.mark.parametrize(
    ("arguments", "content", "cut"),
    [
        ("", '{"rows": [{"name": "Ad', True),
        ("", '{"rows": [{"name": "Ada"}', True),
        ("", '{"rows": [{"name": "Ada"}, ...', True),
        ("", "{'rows': [{'name': 'Ad", True),
        ("", "the first page... [truncated]", True),
        ("", "the first page<output truncated: 9 more lines>", True),
        ("", "the first page... output truncated", True),
        ("", "the first page [... 300 more characters]", True),
        ("", '{"page": "the first...[truncated]"}', True),
        ("", '{"a": 1}\n{"a": "tw', True),
        ("", '"{\\"encoded\\": \\"twi', True),
        ("", "[1, 2, 3", True),
        ('{"city": "Os', "fine", True),
        ("", '{"rows": "}"}', False),
        ("", "{'rows': '}'}", False),
        ("", "[1] the list is truncated by design", False),
        ("", '{"a": 1}\n{"a": 2}', False),
        ("", "Loading...", False),
    ],
)
def test_a_cut_step_is_kept_and_marked(arguments, content, cut):
    seen = trace_of(calls("1:a", arguments=arguments), result("1", content)).steps[0].observation
    assert (seen.content, seen.metadata.get("cut", False)) == (content, cut)


def test_a_result_is_an_error_by_its_flag_or_else_by_its_first_word():
    trace = trace_of(
        calls("1:a", "2:a", "3:a", "4:a"),
        result("1", "Error: no"),
        result("2", "Error log", is_error=False),
        result("3", "no", is_error=True),
        result("4", "Errors: 0"),
    )
    assert [step.observation.is_error for step in trace.steps] == [True, False, True, False]


def test_schemas_are_inferred_from_the_calls_that_worked_in_every_trace():
    attempts = [({"id": 1, "tags": ["x"]}, "ok"), ({"id": 2.5}, "ok"), ({"typo": 1}, "Error")]
    rows = [[ASK, calls("1:a", arguments=args), result("1", said)] for args, said in attempts]
    fields = {"id": {"type": "number"}, "tags": {"type": "array", "items": {"type": "string"}}}
    schema = {"type": "object", "properties": fields, "required": ["id"]}

    tools = [tool for trace in read(*rows) for tool in trace.tools]
    assert [(tool.inferred, tool.parameters) for tool in tools] == [(True, schema)] * 3


def conversation(name, turns):
    messages = [{"role": "user", "content": name}]
    for turn in range(turns):
        messages += [calls(f"c{turn}:a"), result(f"c{turn}", f"{name}{turn}")]
    return messages


def results(trace):
    return " ".join(content for _, content in pairs(trace))


def test_a_log_that_repeats_history_gives_each_conversation_once():
    reading = read(*({"messages": conversation(name, n)} for n in (1, 3, 2) for name in "xy"))

    assert [results(trace) for trace in reading] == ["x0 x1 x2", "y0 y1 y2"]
    assert reading.counts["duplicates"] == 4


@pytest.mark.parametrize(("id", "steps"), [("call_Xq3vT8mZ0pLw5RkA", 2), ("call_0", 3)])
def test_history_under_a_new_trace_id_is_a_repeat_if_a_random_call_id_proves_it(id, steps):
    whole = [ASK, calls(f"{id}:a"), result(id, "A"), calls("2:b"), result("2", "B")]
    reading = read({"trace_id": "1", "messages": whole[:3]}, {"trace_id": "2", "messages": whole})
    assert reading.counts["steps"] == steps


def test_conversations_that_differ_only_in_a_result_are_both_kept():
    other = conversation("x", 1)
    other[-1]["content"] = "different"
    assert read(other, conversation("x", 2)).counts["steps"] == 3


def test_a_sliding_window_of_one_conversation_is_folded():
    whole = conversation("x", 4)
    views = [whole[:3], whole[:5], whole[:1] + whole[3:7], whole[7:], whole[3:5]]
    (trace,) = read(*({"session_id": "s", "messages": view} for view in views))
    assert (trace.trace_id, results(trace)) == ("s", "x0 x1 x2 x3")


def test_folding_keeps_words_that_the_user_really_said_again():
    def said(*texts):
        return [Message(role=("user", "assistant")[n % 2], content=t) for n, t in enumerate(texts)]

    folded = Context().service(Decoder).fold([said("hi", "a", "yes", "b"), said("yes", "c")])
    assert [message.content for message in folded] == ["hi", "a", "yes", "b", "yes", "c"]


@pytest.fixture
def ingest():
    return Context().service(Ingest)
