import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures import need
from wmo_core import (
    CandidateError,
    ChatReply,
    Harness,
    Message,
    Runtime,
    Task,
    ToolCall,
    ToolSpec,
    code_baseline,
    tools_text,
)
from wmo_core.testing import (
    ScriptedContext,
    ScriptedProvider,
    TinyWorld,
    check_runtime,
    sample_tasks,
)

GET = ToolCall(name="get_order", arguments={"id": "B2"})
LINE = '{"tool": "get_order", "arguments": {"id": "B2"}}'
SKILL = "---\nname: refunds\ndescription: When money goes back\n---\nAsk for the receipt."
RUNTIME = ScriptedContext().create(Runtime, "kit-python")


@pytest.fixture(params=["built in", "runtime.py"])
def loop(request):
    """The editable loop must behave as the built-in one does."""
    if request.param == "built in":
        return {}
    need(shutil.which("bwrap"), "bubblewrap is missing")
    return {"runtime.py": code_baseline().to_files()["runtime.py"]}


def play(model, files=None, *, native=True, history=()):
    model.native_tools = native
    harness = Harness.from_files({"SYSTEM.md": "Help.", **(files or {})})
    task = Task(task_id="t", instruction="Where is B2?", history=history)
    return RUNTIME.run(harness, task, TinyWorld().env(), tools=TinyWorld.tools, model=model)


def calls_read_from(text):
    return play(ScriptedProvider(text, "Done."), native=False).messages[0].tool_calls


def test_keeps_the_contract(loop):
    check_runtime("kit-python", files={"SYSTEM.md": "Help.", **loop})


def test_a_reply_is_sent_back_as_it_came(loop):
    calls = [GET.model_copy(update={"id": id}) for id in "ab"]
    reasoning = {"api": "x", "blocks": [{"signature": "s"}]}
    reply = Message(role="assistant", content="Looking.", tool_calls=calls, reasoning=reasoning)
    model = ScriptedProvider(reply, "Shipped.")
    episode = play(model, loop)
    assert model.requests[1].messages[2:] == episode.messages[:3] and episode.messages[0] == reply
    assert [message.tool_call_id for message in episode.messages[1:3]] == ["a", "b"]


def test_only_the_index_of_skills_is_in_the_prompt(loop):
    model = ScriptedProvider(ToolCall(name="read_skill", arguments={"name": "refunds"}), "Done.")
    episode = play(model, {"skills/refunds.md": SKILL, **loop})
    prompt = model.requests[0].messages[0].content
    assert "refunds: When money goes back" in prompt and "receipt" not in prompt
    assert episode.messages[1].content == "Ask for the receipt." and not episode.steps


def test_submit_ends_the_episode_and_the_tool_list_is_kept_to(loop):
    cancel = ToolCall(name="cancel_order", arguments={"id": "A1"})
    model = ScriptedProvider(cancel, ToolCall(name="submit", arguments={"answer": "42"}), GET)
    episode = play(model, {"config.toml": "harness.tools = ['get_order', 'submit']", **loop})
    assert [tool.name for tool in model.requests[0].tools] == ["get_order", "submit"]
    assert (episode.answer, len(model.requests)) == ("42", 2)
    assert [step.observation.content[:16] for step in episode.steps] == ["there is no tool"]


def test_broken_arguments_go_back_to_the_agent(loop):
    episode = play(ScriptedProvider(ToolCall(name="get_order", unparsed="{oops"), GET, "Ok."), loop)
    assert [step.observation.is_error for step in episode.steps] == [True, False]


def test_in_text_the_history_is_written_as_the_model_should_write_and_only_grows(loop):
    history = [Message(role="user", content="Hi"), *sample_tasks()[1].reference]
    model = ScriptedProvider(LINE, "Shipped.")
    episode = play(model, loop, native=False, history=history)
    first, second = (request.messages for request in model.requests)
    assert "- get_order(id: string): Show an order." in first[0].content
    assert first[2].content == LINE and first[3].content.startswith("Result of get_order: ")
    assert second[: len(first)] == first and not model.requests[0].tools
    assert [message.role for message in second[1:]] == ["user", "assistant"] * 3 + ["user"]
    assert episode.messages[0].tool_calls[0].arguments == {"id": "B2"}


@pytest.mark.parametrize(
    "text",
    [
        f"I will look.\n```json\n{LINE}\n```",
        f"<tool_call>{LINE}</tool_call>",
        f"{LINE}\n{LINE}",
        f'{LINE}\nResult: shipped\n{{"tool": "cancel_order", "arguments": {{}}}}',
        f'<think>{{"tool": "cancel_order", "arguments": {{}}}}?</think>{LINE}',
        LINE[:-1],
        LINE + "}",
        LINE.replace('"', "'"),
        '{tool: "get_order", arguments: {id: "B2",},}',
        '{"name": "get_order", "parameters": {"id": "B2"}}',
        '{"thought": "look", "tool": "get_order", "args": {"id": "B2"}}',
        '{"function": {"name": "get_order", "arguments": "{\\"id\\": \\"B2\\"}"}}',
        '{"tool": "get_order", "id": "B2"}',
    ],
)
def test_a_call_is_read_leniently(text):
    assert [(c.name, c.arguments) for c in calls_read_from(text)] == [("get_order", {"id": "B2"})]


@pytest.mark.parametrize("text", ['{"name": "Zoë", "id": 1}', '{"tool": "hammer"}', "{a: {" * 9999])
def test_json_in_an_answer_is_no_call(text):
    assert not calls_read_from(text)


@pytest.mark.parametrize("text", [LINE[:-4], LINE.replace("B2", "\\ud800")])
def test_arguments_are_never_guessed(text):
    assert calls_read_from(text)[0].unparsed


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.none() | st.booleans())))
def test_any_arguments_survive_the_text_protocol(arguments):
    line = json.dumps({"tool": "get_order", "arguments": arguments})
    assert [call.arguments for call in calls_read_from(f"Now:\n{line}")] == [arguments]


def test_with_native_tools_a_written_call_counts_only_if_it_stands_alone():
    assert play(ScriptedProvider(LINE, "Done.")).steps
    assert not play(ScriptedProvider(f"You could send {LINE}.")).steps


@pytest.mark.parametrize("finish", ["length", "filtered"])
def test_a_reply_that_was_withheld_is_the_candidates_error(finish):
    model = ScriptedProvider()
    model.chat = lambda request: ChatReply(message=Message(role="assistant"), finish=finish)
    with pytest.raises(CandidateError):
        play(model)


def test_the_tool_listing_keeps_nested_shapes_and_choices():
    leg = {"properties": {"day": {"type": "integer"}}, "required": ["day"]}
    properties = {
        "legs": {"type": "array", "items": {"$ref": "#/$defs/Leg"}, "description": "In order."},
        "cabin": {"anyOf": [{"enum": ["a", "b"]}, {"type": "null"}]},
    }
    schema = {"properties": properties, "required": ["legs"], "$defs": {"Leg": leg}}
    listing = tools_text([ToolSpec(name="book", parameters=schema)])
    assert listing == '- book(legs: [{day: integer}], cabin?: "a"|"b"|null)\n  legs: In order.'
