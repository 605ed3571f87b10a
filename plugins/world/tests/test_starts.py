"""Each task starts where its own trace started."""

import json

import pytest

from oracles import act
from wmo_core import Observation, Step, Task, Trace

GET_A, GET_B = act("get_loan", loan_id="L1"), act("get_loan", loan_id="L2")
LIST = act("list_loans", member_id="M1")


def loan(name, status):
    return {"id": name, "status": status}


@pytest.fixture
def from_trace(worlds):
    """Builds a world of (steps, fields) and plays actions from the start of its first trace."""

    def play(episodes, *actions):
        traces = []
        for number, (steps, fields) in enumerate(episodes):
            texts = [r if isinstance(r, str) else json.dumps(r) for _, r in steps]
            made = [
                Step(action=a, observation=Observation(content=t))
                for (a, _), t in zip(steps, texts, strict=True)
            ]
            traces.append(Trace(trace_id=f"t{number}", steps=made, **fields))
        worlds.build("w", traces)
        env = worlds.open().env()
        env.set_task(Task(task_id="t", instruction="", start=traces[0].start))
        env.reset()
        seen = [env.step(action) for action in actions]
        return [
            s.metadata["source"]
            if s.metadata["source"] == "unknown"
            else (s.metadata["source"], s.value)
            for s in seen
        ]

    return play


def undeclared(*episodes):
    return [(steps, {}) for steps in episodes]


DRIFT = [[(act("get_loan", loan_id="L9"), loan("L9", status))] for status in ("out", "back")]


def test_its_own_trace_answers_first_with_its_clock_and_its_timeouts(from_trace):
    clock = act("get_time")
    own = [(clock, "10:01"), (GET_A, "Error: timed out"), (GET_A, "out"), (clock, "10:02")]
    found = from_trace(
        undeclared(own, [(GET_A, "back"), (clock, "11:00")]), clock, GET_A, GET_A, GET_A, clock
    )
    assert [value for _, value in found] == ["10:01", "Error: timed out", "out", "out", "10:02"]


def test_a_record_that_only_another_trace_read_is_lent_but_not_as_exact(from_trace):
    episodes = undeclared([(GET_A, loan("L1", "out"))], [(GET_B, loan("L2", "out"))], *DRIFT)
    assert from_trace(episodes, GET_B) == [("assumed", loan("L2", "out"))]


def test_a_record_that_changed_between_other_traces_is_not_lent(from_trace):
    episodes = undeclared([(GET_A, loan("L1", "out"))], *DRIFT)
    assert from_trace(episodes, DRIFT[0][0][0]) == ["unknown"]


def test_a_version_that_the_own_trace_contradicts_is_passed_over(from_trace):
    own, then = [(LIST, [loan("L1", "back")])], [(GET_A, loan("L1", "out"))]
    assert from_trace(undeclared(own, then, *DRIFT), GET_A) == ["unknown"]
    now = [(GET_A, loan("L1", "back"))]
    assert from_trace(undeclared(own, then, now), GET_A) == [("assumed", loan("L1", "back"))]


def test_a_call_that_names_no_record_is_about_its_own_traces_user(from_trace):
    episodes = undeclared([(GET_A, loan("L1", "out"))], [(act("get_basket"), ["atlas"])], *DRIFT)
    assert from_trace(episodes, act("get_basket")) == ["unknown"]


@pytest.mark.parametrize(
    ("prompt", "asking"),
    [("Help. Member: M{}.", act("get_plan")), ("Help.", act("get_my_plan"))],
)
def test_what_many_users_had_alike_is_still_not_known_of_another(from_trace, prompt, asking):
    steps = [[(GET_A, loan("L1", "out"))], *[[(asking, {"plan": "basic"})]] * 40]
    episodes = [(one, {"system_prompt": prompt.format(n + 100)}) for n, one in enumerate(steps)]
    [found] = from_trace(episodes, asking)
    assert found == "unknown" or found[0] == "assumed"


def test_only_traces_of_the_same_starting_state_answer_for_each_other(from_trace):
    def starting(state, *steps):
        return list(steps), {"metadata": {"start": state}}

    own, other = starting("a", (LIST, "none")), starting("b", (GET_A, "back"), (GET_B, "out"))
    twin = starting("a", (GET_A, "out"))
    assert from_trace([own, other, twin], GET_A, GET_B) == [("recorded", "out"), "unknown"]


def test_a_tool_that_has_proved_stable_is_exact_even_where_others_drift(from_trace):
    shelves = [
        [(act("get_shelf", shelf_id=f"S{n % 5}"), {"floor": n % 5 * 7 % 3})] for n in range(40)
    ]
    episodes = undeclared([(GET_A, loan("L1", "out"))], *shelves, *DRIFT)
    assert from_trace(episodes, act("get_shelf", shelf_id="S1")) == [("recorded", {"floor": 1})]


def test_the_same_id_in_another_file_is_another_start(worlds):
    def trace(status):
        return Trace(
            trace_id="t", steps=[Step(action=GET_A, observation=Observation(content=status))]
        )

    assert trace("out").start != trace("back").start


@pytest.mark.parametrize(("written", "is_lent"), [("L1", True), ("L2", False)])
def test_a_record_read_only_after_a_write_serves_if_that_was_about_another(
    from_trace, written, is_lent
):
    shelf = act("get_shelf", shelf="north"), "The north shelf holds L2."
    own = [(act("return_loan", loan_id=written), "Returned."), shelf]
    [found] = from_trace(undeclared(own, *DRIFT), shelf[0])
    assert (found != "unknown" and found[1] == shelf[1]) == is_lent
