from types import SimpleNamespace

import pytest

from wmo_core import (
    Context,
    Message,
    Tasks,
    ToolCall,
    ToolSpec,
    Trace,
    UsageError,
    WorldInfo,
    Worlds,
    calls_in,
    steps_in,
)
from wmo_core.testing import ScriptedContext, check_command
from wmo_world.free_text import learn_free_text

EFFECTS = {"look": "read", "ponder": "none", "pay": "write", "escalate": "write"}


def user(text):
    return [Message(role="user", content=text)]


def agent(text):
    return [Message(role="assistant", content=text)]


def call(name, result="ok", **arguments):
    asked = Message(role="assistant", tool_calls=[ToolCall(id="c", name=name, arguments=arguments)])
    if result is None:
        return [asked]
    failed = result.startswith("Error")
    return [asked, Message(role="tool", content=result, tool_call_id="c", is_error=failed)]


def trace(name, *parts, **fields):
    messages = [message for part in parts for message in part]
    return Trace(trace_id=name, messages=messages, steps=steps_in(messages), **fields)


def world(*traces):
    tools = [ToolSpec(name=name, effect=effect) for name, effect in EFFECTS.items()]
    free_text = learn_free_text(traces, tools)
    info = WorldInfo(name="shop", tools=tools, free_text=free_text)
    return SimpleNamespace(name="shop", tools=tools, info=info, traces=lambda **_: iter(traces))


def mine(*traces):
    return Context().service(Tasks).mine(world(*traces))


def told(calls):
    return [(one.name, *one.arguments.values()) for one in calls]


@pytest.fixture
def cut(wmo, monkeypatch, tmp_path):
    """Run `wmo tasks` on a world of these traces."""

    def run(traces, *flags):
        worlds, real = SimpleNamespace(open=lambda name, model: world(*traces)), Context.service
        with monkeypatch.context() as patch:
            patch.setattr(Context, "service", lambda c, p: worlds if p is Worlds else real(c, p))
            ran = wmo("tasks", "-o", "tasks.jsonl", *flags)
        assert ran.status == 0, ran.err
        return Context().service(Tasks).load(tmp_path / "tasks.jsonl"), ran.out

    return run


def test_a_trace_is_cut_at_each_user_message_that_calls_follow():
    start = [user("hi"), agent("Hello."), user("show 1"), call("look", id=1), agent("Due.")]
    first, second = mine(trace("a", *start, user("pay it"), call("pay", id=1), user("bye")))
    assert (first.instruction, told(first.expected)) == ("show 1", [("look", 1)])
    assert (second.instruction, told(second.expected)) == ("pay it", [("pay", 1)])
    assert second.history == [message for part in start for message in part]
    assert second.reference == call("pay", id=1)
    assert second.harmless == ["look", "ponder"]


def test_idle_calls_and_corrected_failures_are_optional_and_the_rest_expected():
    calls = [call("ponder", ""), call("pay", "Error", id=0), call("pay", id=1)]
    calls += [call("look", "Error", id=2), call("pay", None, id=3)]
    [task] = mine(trace("a", user("go"), *calls))
    assert told(task.optional) == [("ponder",), ("pay", 0)]
    assert told(task.expected) == [("pay", 1), ("look", 2), ("pay", 3)]


def test_history_holds_no_call_without_its_result():
    parts = [user("a"), call("look", id=1), call("look", None, id=2), user("b"), call("pay")]
    history = mine(trace("a", *parts))[1].history
    assert [(one.arguments, bool(result)) for one, result in calls_in(history)] == [
        ({"id": 1}, True)
    ]
    assert len(history) == 3


@pytest.mark.parametrize(
    ("rewards", "kept"), [([0, 1, 0.5, None], ["1", "None"]), ([1, 3, 5], ["5"])]
)
def test_only_traces_with_full_marks_or_no_reward_are_cut(rewards, kept):
    traces = [trace(str(r), user(str(r)), call("pay"), reward=r) for r in rewards]
    assert [task.instruction for task in mine(*traces)] == kept


def test_min_reward_lowers_the_bar(cut):
    traces = [trace(str(r), user(str(r)), call("pay"), reward=r) for r in (0.2, 0.8)]
    with pytest.raises(UsageError, match="--min-reward"):
        mine(*traces)
    assert [task.instruction for task in cut(traces, "--min-reward", "0.5")[0]] == ["0.8"]


def test_traces_without_calls_are_an_error():
    with pytest.raises(UsageError, match="no tool call follows"):
        mine(trace("a", user("hi"), agent("Hello.")))


def test_groups_that_share_an_identical_task_are_merged_even_through_a_third():
    def paying(group, number):
        return trace(f"{group}{number}", user(f"pay {number}"), call("pay", id=number), group=group)

    pairs = [("c", 1), ("a", 2), ("b", 1), ("b", 2), ("d", 3)]
    assert [task.group for task in mine(*(paying(*pair) for pair in pairs))] == [*"aaaad"]


def test_ids_are_unique_and_do_not_depend_on_other_traces():
    one, other = (trace(name, user("go"), call("pay")) for name in "ab")
    ids = [task.task_id for task in mine(other, one, one)]
    assert len(set(ids)) == 3
    assert mine(one)[0].task_id == ids[1]


def test_a_trace_of_bare_steps_is_one_task():
    [task] = mine(Trace(trace_id="a", task="pay 1", steps=steps_in(call("pay", id=1))))
    assert (task.instruction, told(task.expected)) == ("pay 1", [("pay", 1)])


def test_the_written_file_loads_as_the_mined_tasks(cut):
    traces = [trace("a", user("Zoë\u2028?"), call("look", id=None), user("go"), call("ponder"))]
    assert cut(traces)[0] == mine(*traces)


def test_trials_with_ground_truth_become_one_conversation_whatever_their_reward(cut):
    truth = {
        "instruction": "You want bill 1 paid.",
        "expected_calls": [{"name": "look"}, {"name": "pay", "arguments": {"id": 1}}],
        "expected_outputs": ["12"],
    }
    trials = [
        trace(f"{group}{reward}", user("hi"), call("pay", id=reward), reward=reward, group=group)
        for group, reward in [("a", 0), ("a", 1), ("b", 0)]
    ]
    for trial in trials:
        trial.metadata = truth | ({"instruction": "Other."} if trial.group == "b" else {})
    (first, second), _ = cut(trials, "--mode", "episode")
    assert (first.conversation, first.instruction) == (True, truth["instruction"])
    assert (told(first.expected), first.outputs) == ([("pay", 1)], ["12"])
    assert (first.reference, second.reference) == (trials[1].messages, [])


def test_without_ground_truth_a_conversation_must_repeat_the_writes_or_else_the_reads(cut):
    traces = [
        trace(
            "a", user("hi"), call("look"), call("pay", "Error"), user("no {1}"), call("pay", n=1)
        ),
        trace("b", user("show 2"), call("ponder"), call("look", id=2)),
        trace("c", user("failed"), call("pay"), reward=0),
        trace("d", user("only talk"), agent("Yes.")),
    ]
    (talk, single), _ = cut(traces, "--mode", "episode")
    assert talk.conversation and "> hi\n\n> no {1}" in talk.instruction
    assert told(talk.expected) == [("pay", 1)]
    assert not single.conversation
    assert (single.instruction, told(single.expected)) == ("show 2", [("look", 2)])


def escalations(note, after=()):
    return [
        trace(who, user(who), call("pay"), call("escalate", note=note.format(who)), after)
        for who in ("Ann", "Bo", "Cy")
    ]


SENTENCE = "It seems that {} wants to talk to a person."


@pytest.mark.parametrize(
    ("traces", "judged"),
    [
        (escalations(SENTENCE), False),
        (escalations("queue-{}"), True),
        (escalations(SENTENCE, agent("Anything else?")), True),
    ],
)
def test_a_closing_call_with_only_free_text_is_no_part_of_the_result(cut, traces, judged):
    task = cut(traces, "--mode", "episode")[0][0]
    assert ("escalate" in [one.name for one in task.expected]) == judged
    assert ("escalate" not in task.harmless) == judged


def test_free_text_in_an_expected_call_is_pointed_out(cut):
    assert "may word anew: escalate.note" in cut(escalations(SENTENCE))[1]
    assert "Free text" not in cut(escalations("queue-{}"))[1]


def test_the_command_keeps_the_contract():
    check_command("tasks", ["-o", "tasks.jsonl"], context=ScriptedContext())
