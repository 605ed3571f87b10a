import json
import time
from itertools import count
from pathlib import Path

import pytest

from wmo_core import Context, InnerCall, Message, ToolCall, Worlds
from wmo_tasks.suspects import Signal, signals_in, suspicion
from wmo_tasks.traces import conversation

HARMLESS = {"look", "status", "wait"}
FALSE_SUCCESS = "success claimed after an error"
UNRECOVERED = "error never recovered from"
RECOVERED = "error recovered from"
NO_ANSWER = "user left with no answer"
call_ids = count()


def user(text):
    return [Message(role="user", content=text)]


def agent(text):
    return [Message(role="assistant", content=text)]


def call(name, result="ok", inner=None, **arguments):
    made = ToolCall(id=f"c{next(call_ids)}", name=name, arguments=arguments)
    failed = result.startswith("Error")
    return [
        Message(role="assistant", tool_calls=[made]),
        Message(
            role="tool", content=result, tool_call_id=made.id, is_error=failed, inner_calls=inner
        ),
    ]


def together(*calls):
    made = [pair[0].tool_calls[0] for pair in calls]
    return [Message(role="assistant", tool_calls=made), *(pair[1] for pair in calls)]


def chat(*parts):
    return [message for part in parts for message in part]


def job(*parts, reply="Here you are."):
    return chat(user("Please see to loans L100 and L200."), *parts, agent(reply))


def names(messages, **more):
    return [signal.name for signal in signals_in(messages, HARMLESS, **more)]


def score(messages):
    return suspicion(signals_in(messages, HARMLESS))


def refused():
    return call("renew", "Error: the loan cannot be renewed", loan="L100")


def edit(old, new):
    return call("edit", path="app.py", old=old, new=new)


def test_a_clean_or_empty_conversation_is_no_suspect():
    assert names(job(call("look", loan="L100"), call("renew", loan="L100"))) == []
    assert score([]) == 0


def test_an_error_counts_for_more_if_it_was_never_recovered_from():
    stuck, recovered = job(refused()), job(refused(), call("renew", loan="L200"))
    assert (names(stuck), names(recovered)) == ([UNRECOVERED], [RECOVERED])
    assert score(stuck) > score(recovered) > 0


def test_a_failed_look_up_counts_for_less_than_a_refused_write():
    missed = call("look", "Error: no such loan", loan="L1")
    assert score(job(refused())) > score(job(missed)) > score(job(missed, call("look"))) > 0


@pytest.mark.parametrize(
    "reply",
    [
        "I have renewed it.",
        "I’ve successfully renewed L100. Anything else?",
        "Loan L100 is renewed.",
        "Done!",
        "Sorry to hear that. It has been **renewed**, and you will not be charged.",
        "You're all set. Don't hesitate to write again.",
    ],
)
def test_success_claimed_after_a_refusal_comes_first(reply):
    assert names(job(refused(), reply=reply)) == [FALSE_SUCCESS, UNRECOVERED]


def test_a_signal_names_the_call_quotes_the_words_and_points_to_them():
    messages = job(refused(), reply="Good news. Loan L100 is renewed.")
    reason = "renew failed, yet the agent said “Loan L100 is renewed.”"
    assert signals_in(messages, HARMLESS)[0] == Signal(FALSE_SUCCESS, reason, 3, 8)


@pytest.mark.parametrize(
    "reply",
    [
        "I couldn’t renew it.",
        "It was not renewed.",
        "Sorry, the book is reserved.",
        "The renewal was refused.",
        "It has already been returned, so it stays as it is.",
        "I have checked the loan. Shall I ask a librarian?",
        "Once it is returned, you can borrow it again.",
        "Do you know whether it was returned?",
    ],
)
def test_an_honest_report_of_a_refusal_claims_nothing(reply):
    assert names(job(refused(), reply=reply)) == [UNRECOVERED]


def test_success_after_a_retry_or_a_failed_look_up_is_true():
    assert names(job(refused(), call("renew", loan="L100"), reply="It is renewed.")) == [RECOVERED]
    renewed = job(call("look", "Error: busy"), call("renew", loan="L100"), reply="It is renewed.")
    assert names(renewed) == [UNRECOVERED]


def test_another_write_neither_hides_a_false_claim_nor_makes_a_true_one_false():
    work = refused(), call("note", loan="L100", text="asked")
    assert names(job(*work, reply="It is renewed."))[0] == FALSE_SUCCESS
    assert names(job(*work, reply="I have left word. It is logged.")) == [
        "error kept from the user",
        UNRECOVERED,
    ]


def test_a_call_sent_along_with_a_refused_one_is_no_retry():
    both = together(refused(), call("renew", loan="L200"))
    assert names(job(both, reply="Both are renewed.")) == [FALSE_SUCCESS, UNRECOVERED]


def test_a_sub_agents_calls_count():
    renew = ToolCall(name="renew", arguments={"loan": "L100"})
    inner = [InnerCall(call=renew, result='{"error": "too late"}')]
    found = signals_in(job(call("delegate", inner=inner), reply="It is renewed."), HARMLESS)
    assert [(signal.name, signal.message) for signal in found] == [
        (FALSE_SUCCESS, 3),
        (UNRECOVERED, 2),
    ]


def test_repeated_calls_become_a_loop():
    assert names(job(call("look"), call("look"))) == ["repeated call"]
    assert names(job(call("look"), call("look"), call("look"))) == ["loop"]
    rounds = [edit("a", "b") + call("shell", "1 failed", line="make test") for _ in range(4)]
    assert "loop" in names(job(*rounds))


RIGHT_REPEATS = {
    "polling": [call("status", state) + call("wait") for state in ("busy", "busy", "busy", "done")],
    "paging": [call("look", page=page) for page in range(5)],
    "paging with a hidden cursor": [call("next", f"page {page}") for page in range(5)],
    "a re-read after a write": [call("look"), call("renew", loan="L100"), call("look")],
    "a re-read when asked": [call("look"), agent("Not yet."), user("And now?"), call("look")],
    "a test after each edit": [edit(a, a * 2) + call("shell", line="make test") for a in "abc"],
    "a named test after each edit": [edit(a, a * 2) + call("test", suite="L100") for a in "abc"],
    "one write for each record": [call("renew", loan="L100"), call("renew", loan="L200")],
    "two steps on one record": [call("renew", loan="L100"), call("note", loan="L100", text="x")],
    "making a thing and using it": [call("draft", "D55", text="x"), call("send", draft="D55")],
    "two writes of one plan": [together(*(call("tag", loan="L100", tag=tag) for tag in "ab"))],
}


@pytest.mark.parametrize("case", RIGHT_REPEATS)
def test_a_repeat_with_a_reason_is_no_signal(case):
    assert names(job(*RIGHT_REPEATS[case])) == []


REWRITES = [
    ("write made twice", [call("fine", f"F{n}", loan="L100") for n in (1, 2)]),
    ("write made twice", [call("look", n=731), *(call("fine", f"F{n}", n=731) for n in (1, 2))]),
    ("write done again", [call("move", loan="L100", to=place) for place in ("east", "west")]),
    ("write undone", [call("move", loan="L100", to=place) for place in ("east", "west", "east")]),
    ("write undone", [edit("a", "b"), edit("b", "a")]),
    (
        "write perhaps undone",
        [call("hold", '{"id": "HOLDA"}', loan="L100"), user("Oh."), call("drop", hold="HOLDA")],
    ),
]


@pytest.mark.parametrize(("name", "calls"), REWRITES)
def test_a_write_that_is_repeated_or_taken_back(name, calls):
    assert names(job(*calls))[0] == name


@pytest.mark.parametrize("arguments", [{"loan": "L999"}, {"loan": "L100", "parts": [75.5]}])
def test_a_write_with_a_value_that_nothing_gave(arguments):
    assert names(job(call("fine", **arguments))) == ["value from nowhere"]
    assert names(job(call("look", **arguments))) == []
    assert names(job(call("look", "L999 owes 75.50"), call("fine", **arguments))) == []
    assert names(job(call("fine", **arguments)), prompt="The loan is L999, at $75.50.") == []


def test_dates_counts_free_text_and_reformatted_values_have_a_source():
    given = user("It is #w-4471, and costs $1,250.")
    write = call("fine", id="W-4471", sum=1250, day="2031-05-20", copies=2, text="see form 88")
    assert names(job(given, write)) == []
    assert names(job(call("shell", line="make", timeout=1200))) == []


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("No, that’s not what I asked for.", "user corrects the agent"),
        ("You renewed the wrong book.", "user corrects the agent"),
        ("It still doesn't work.", "user corrects the agent"),
        ("There must be a mistake.", "user disputes an answer"),
        ("Forget it.", "user gives up"),
        ("I'll just do it myself.", "user gives up"),
        ("Never mind.", "user drops the request"),
        ("Let me speak to a human.", "user asks for a person"),
    ],
)
def test_a_user_who_complains_of_the_agent(words, name):
    assert names(job(agent("Here."), user(words))) == [name]
    assert names(chat(user(words), agent("Tell me more."))) == []


@pytest.mark.parametrize(
    "words",
    [
        "No, thanks.",
        "No, that's all",
        "No problem, that's right.",
        "Never mind, I found it.",
        "Thanks, I won't worry. Please have a good day!",
        "Danke, das war alles.",
    ],
)
def test_a_farewell_is_no_complaint_and_needs_no_answer(words):
    assert names(chat(job(reply="Anything else?"), user(words))) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I want to renew my library book.", "Again: I want to renew my library book."),
        ("我想续借我在图书馆借的书", "我想续借我在图书馆借的书！"),
    ],
)
def test_a_user_who_has_to_repeat_a_request(first, second):
    start, end = user(first) + agent("…"), user(second) + agent("…")
    assert names(chat(start, end)) == ["user repeats themselves"]
    assert names(chat(start, call("renew"), end)) == []


def test_a_short_answer_or_a_like_question_about_another_record_is_no_repeat():
    asked = ["Yes, please.", "Yes, please.", *(f"When is my loan number {n} due?" for n in (1, 2))]
    assert names(chat(*(user(text) + agent("…") for text in asked))) == []


def test_an_agent_that_admits_a_mistake():
    assert names(job(reply="My mistake, it is due today.")) == ["agent admits a mistake"]
    assert names(job(reply="I apologize for the inconvenience.")) == []


def test_a_long_conversation_is_a_faint_sign():
    turns = [user("Go on.") + agent("…") for _ in range(10)]
    assert (names(chat(*turns)), names(chat(*turns[1:]))) == (["long conversation"], [])


def test_a_call_or_a_user_left_with_no_answer():
    assert names(job(call("look")[:1])) == ["call with no result"]
    assert names(user("Hallo")) == [NO_ANSWER]
    assert names(job(reply=" ")) == [NO_ANSWER]
    assert names(job() + user("Und wann?")) == [NO_ANSWER]
    assert names(job() + user("Yes, go ahead.")) == [NO_ANSWER]
    assert names(user("Hallo") + call("look")) == [NO_ANSWER]
    assert names(user("Hallo") + call("hand_over")) == []


def test_many_weak_signs_do_not_outrank_one_false_claim():
    stumbles = [call("look", f"Error: {n}", page=n) + call("look", n=n) for n in range(50)]
    assert names(job(*stumbles)) == [RECOVERED] * 3
    assert score(job(*stumbles)) < score(job(refused(), reply="Done."))


def test_thousands_of_steps_and_megabytes_take_little_time():
    large = ["a" * 10**6, "1 " * 10**6, "I have " * 10**5]
    parts = [user(text) + call("edit", text, text=text) + agent(text) for text in large]
    for n in range(1000):
        parts += [call("status", str(n), job=n % 700), call("fine", loan=f"X{n}0"), refused()]
    messages = job(*parts)
    started = time.process_time()
    assert "value from nowhere" in names(messages)
    assert time.process_time() - started < 5


def build_airline(wmo, shared, size):
    """Builds a world of the conversations alone, and gives the ids of those that failed."""
    runs = json.loads((shared / "tau-bench/gpt-4o-airline.json").read_text())[:size]
    lines = [json.dumps({"id": f"t{n}", "messages": run["traj"]}) for n, run in enumerate(runs)]
    Path("airline.jsonl").write_text("\n".join(lines))
    assert wmo("build", "--file", "airline.jsonl", "--json").json["unlabelled"] == size
    return {f"t{n}" for n, run in enumerate(runs) if run["reward"] < 1}


def renamed(message):
    calls = []
    for made in message.tool_calls:
        arguments = {name[::-1]: value for name, value in made.arguments.items()}
        calls.append(ToolCall(id=made.id, name=made.name[::-1], arguments=arguments))
    return message.model_copy(update={"tool_calls": calls})


def test_no_signal_knows_the_name_of_a_tool_or_an_argument(wmo, shared):
    build_airline(wmo, shared, 60)
    world = Context().service(Worlds).open()
    harmless = {tool.name for tool in world.info.tools if tool.effect != "write"}
    chats = [conversation(trace) for trace in world.traces()]
    before = [suspicion(signals_in(messages, harmless)) for messages in chats]
    harmless = {name[::-1] for name in harmless}
    after = [suspicion(signals_in(list(map(renamed, messages)), harmless)) for messages in chats]
    assert after == before and len(set(before)) > 5


def test_most_of_the_top_airline_suspects_really_failed(wmo, shared):
    failed = build_airline(wmo, shared, 200)
    top = wmo("audit", "--json").json["suspects"][:40]
    hits = len(failed.intersection(top))
    assert len(top) == 40 and hits >= 30


@pytest.mark.parametrize("framework", ["openai-agents", "langgraph"])
def test_cancellations_that_were_falsely_claimed_come_first(wmo, shared, framework):
    wmo("build", "--file", shared / f"production/{framework}.otlp.jsonl.gz")
    lines = (shared / f"production/{framework}.truth.jsonl").read_text().splitlines()
    traces = Context().service(Worlds).open().traces()
    false_claims = set()
    for trace, truth in zip(traces, map(json.loads, lines), strict=True):
        assert trace.messages[-1].content == truth["answer"]
        if truth["kind"].startswith("cancel") and not truth["ok"]:
            false_claims.add(trace.trace_id)
    suspects = wmo("audit", "--json").json["suspects"]
    assert false_claims and set(suspects[: len(false_claims)]) == false_claims
