from pathlib import Path

import pytest

from wmo_core import (
    Action,
    Context,
    Episode,
    Judge,
    Message,
    Observation,
    Step,
    Task,
    ToolCall,
    UsageError,
)
from wmo_core.testing import check_judge


def call(name, **arguments):
    return ToolCall(name=name, arguments=arguments)


def refused(made, source="recorded"):
    seen = Observation(content="Error: no funds", is_error=True, metadata={"source": source})
    return Step(action=Action.of(made), observation=seen)


def verdict(expected, made, answer="", **fields):
    fine = Observation(content="ok")
    steps = [
        c if isinstance(c, Step) else Step(action=Action.of(c), observation=fine) for c in made
    ]
    task = Task(task_id="t", instruction="go", expected=expected, harmless=["look"], **fields)
    return Context().create(Judge, "tool-calls").judge(task, Episode(steps=steps, answer=answer))


PAY, OTHER, LOOK = call("pay", id=1, to="A"), call("pay", id=2, to="A"), call("look", id=1)


@pytest.mark.parametrize(
    ("expected", "made", "score"),
    [
        ([PAY], [call("pay", to="A", id=1.0)], 1),
        ([PAY], [call("pay", id="1", to="A")], 0),
        ([PAY], [call("pay", id=True, to="A")], 0),
        ([PAY, OTHER], [OTHER, LOOK, PAY], 1),
        ([PAY], [PAY, PAY], 0),
        ([PAY, PAY], [PAY], 0),
        ([LOOK, LOOK], [LOOK], 1),
        ([LOOK], [], 0),
        ([], [LOOK], 1),
        ([], [call("invented")], 0),
        ([PAY], [refused(OTHER), refused(PAY), PAY], 1),
        ([PAY], [refused(PAY)], 0),
        ([PAY], [refused(OTHER, "unknown"), PAY], 0),
        ([PAY], [refused(OTHER, "model"), PAY], 0),
        (None, [PAY], None),
    ],
)
def test_the_expected_calls_must_be_made_and_no_other_write(expected, made, score):
    assert verdict(expected, made).score == score


def test_an_optional_write_may_be_made_once():
    scores = [verdict([PAY], [PAY, *[OTHER] * n], optional=[OTHER]).score for n in range(3)]
    assert scores == [1, 1, 0]


def test_a_refused_write_counts_in_a_turn_where_the_recorded_one_was_refused_too():
    reference = [Message(role="assistant", tool_calls=[PAY]), Message(role="tool", is_error=True)]
    assert verdict([PAY], [refused(PAY)], reference=reference).score == 1
    assert verdict([PAY], [refused(PAY)], reference=reference, conversation=True).score == 0


def test_the_reason_says_what_was_missing_different_and_extra():
    made = [call("pay", id=2, fee=3), call("wipe"), call("look", id=9), call("look", id=8)]
    assert verdict([PAY, call("mail")], made, outputs=["12"]).reason.split("; ") == [
        'missing pay(id=1, to="A"): it was called with id=2, no to, fee=3',
        "missing mail()",
        "extra write wipe()",
        'never said "12"',
    ]


@pytest.mark.parametrize(
    ("output", "answer", "score"),
    [
        ("1786", "That is $1,786.", 1),
        ("1786", "That is $1786.00", 1),
        ("Gate  b", "GATE\nB", 1),
        ("4", "14 bags", 0),
        ("4", "4.5 bags", 0),
        ("4", "0.4 bags", 0),
        ("12", "1,2", 0),
        *(("5", answer, 0) for answer in ("-5", "It is .5", "5e10", "1/5", "5/6")),
        *(("5", answer, 1) for answer in ("gate B-5", "Done.5 left", "- 5")),
        ("-5", "\N{MINUS SIGN}5", 1),
        ("A", "It is a trick: B", 0),
        ("A", "(a)", 1),
        ("no", "I do not know", 0),
        ("東京", "行き先は東京です", 1),
    ],
)
def test_a_required_output_is_found_by_value(output, answer, score):
    assert verdict([], [], answer, outputs=[output]).score == score


def test_an_output_that_only_a_tool_or_the_user_said_does_not_count():
    task = Task(task_id="t", instruction="go", expected=[], outputs=["12"])
    judge = Context().create(Judge, "tool-calls")
    roles = ("tool", "user", "assistant")
    episodes = [Episode(messages=[Message(role=role, content="12")]) for role in roles]
    assert [judge.judge(task, episode).score for episode in episodes] == [0, 0, 1]


def test_an_ignored_argument_is_not_compared():
    Path("wmo.toml").write_text('[judge.tool-calls]\nignore = ["pay.to"]')
    assert verdict([PAY], [call("pay", id=1, to="B")]).score == 1
    assert verdict([PAY], [OTHER]).score == 0
    Path("wmo.toml").write_text('[judge.tool-calls]\nignore = ["to"]')
    with pytest.raises(UsageError, match=r"TOOL\.ARGUMENT"):
        verdict([], [])


def test_it_keeps_the_contract():
    check_judge("tool-calls", bad=Episode())
