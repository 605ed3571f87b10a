"""The judge `tool-calls` scores what was achieved, and not the way that the recorded agent took."""

import json

import pytest

from wmo_core import Context, Episode, Judge, Message, Task, ToolCall, calls_in, steps_in

READS = ["get_member", "list_loans", "get_loan", "search"]


def step(tool, result, /, **arguments):
    call = ToolCall(id="c", name=tool, arguments=arguments)
    return [
        Message(role="assistant", tool_calls=[call]),
        Message(role="tool", tool_call_id="c", content=json.dumps(result)),
    ]


def says(text):
    return [Message(role="assistant", content=text)]


def score(recorded, played, instruction="Any news of my atlas?", **fields):
    reference, messages = ([m for part in parts for m in part] for parts in (recorded, played))
    expected = [call for call, _ in calls_in(reference)]
    task = Task(
        task_id="t",
        instruction=instruction,
        expected=expected,
        reference=reference,
        harmless=READS,
        **fields,
    )
    episode = Episode(messages=messages, steps=steps_in(messages), answer=messages[-1].content)
    return Context().create(Judge, "tool-calls").judge(task, episode).score


MEMBER = step("get_member", {"id": "M1", "name": "Ana"}, member_id="M1")
LOANS = step("list_loans", [{"id": "L7", "title": "atlas", "status": "overdue"}], member_id="M1")
LOAN = step("get_loan", {"id": "L7", "status": "overdue"}, loan_id="L7")
OTHER_LOAN = step("get_loan", {"id": "L8", "status": "overdue"}, loan_id="L8")
RENEW = step("renew", {"ok": True}, loan_id="L7")
TOLD = says("L7 is overdue.")


def test_no_look_up_is_required_where_the_writes_show_success():
    assert score([MEMBER, LOAN, RENEW], [RENEW]) == 1
    assert score([MEMBER, LOAN, RENEW], [MEMBER, LOAN]) == 0


@pytest.mark.parametrize(
    ("played", "wanted"),
    [
        ([LOAN, says("It is late.")], 1),
        ([LOANS, says("Your atlas, L7, is overdue.")], 1),
        ([LOANS, says("Let me see.")], 0),
        ([MEMBER, TOLD], 0),
        ([OTHER_LOAN, TOLD], 0),
        ([TOLD], 0),
    ],
)
def test_an_answer_needs_the_look_ups_that_it_rests_on_or_the_same_facts(played, wanted):
    assert score([MEMBER, LOANS, LOAN, TOLD], played) == wanted


def test_each_thing_that_the_user_named_is_looked_up():
    recorded = [LOAN, OTHER_LOAN, says("Both are late.")]
    assert score(recorded, [OTHER_LOAN, says("Late.")], "How are L7 and L8?") == 0


def test_a_write_that_was_refused_need_not_be_tried():
    refused = step("renew", {"error": "too late"}, loan_id="L7")
    assert score([LOAN, refused, TOLD], [LOAN, TOLD]) == 1
    assert score([LOAN, TOLD], [LOAN, refused, TOLD]) == 1
    assert score([LOAN, RENEW], [LOAN, refused]) == 0


@pytest.mark.parametrize(("note", "wanted"), [("Quite other words", 1), (" ", 0)])
def test_free_text_only_has_to_be_there(note, wanted):
    recorded, played = (step("renew", "ok", loan_id="L7", note=text) for text in ("Asked", note))
    assert score([recorded], [played], free_text=["renew.note"]) == wanted
    assert score([recorded], [played]) == 0


def test_a_search_in_other_words_counts_if_it_finds_the_same():
    recorded = [step("search", ["Fines are small."], query="late fines"), says("Not much.")]
    same = step("search", ["Fines are small."], query="overdue fees")
    other = step("search", ["We open at nine."], query="late opening")
    found = [score(recorded, [one], free_text=["search.query"]) for one in (same, other)]
    assert found == [1, 0]


def test_lists_of_one_length_stay_paired_when_their_order_is_free():
    def order(titles, copies):
        return [step("order", "ok", titles=titles, copies=copies)]

    recorded, free = order(["a", "b"], [1, 2]), {"unordered": ["order.titles"]}
    assert score(recorded, order(["b", "a"], [2, 1]), **free) == 1
    assert score(recorded, order(["b", "a"], [1, 2]), **free) == 0
    assert score(recorded, order(["b", "a"], [2, 1])) == 0
