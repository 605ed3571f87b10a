"""Writes that no trace made, and the reads that follow them."""

import json
import re

import pytest

from library import agent, asks, log, save, user
from oracles import act
from wmo_core import Context, Tasks, Worlds

TOOLS = {
    "get_loan": ["loan_id"],
    "get_member": ["member_id"],
    "search_help": ["query"],
    "renew_loan": ["loan_id", "reason"],
    "return_loan": ["loan_id"],
    "add_note": ["member_id", "note"],
    "escalate": ["loan_id", "summary"],
}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {
                "properties": {one: {"type": "string"} for one in names},
                "required": names,
            },
        },
    }
    for name, names in TOOLS.items()
]
ARTICLES = {"fines": "Fines are a dime a day.", "opening": "Doors open at nine."}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def conversation(number):
    """Every member's loan is read. In turn it is renewed, returned, refused, or left alone."""
    name, member, day = f"L{100 + number}", f"M{number}", f"2026-03-{1 + number % 28:02}"
    kind = number % 4
    status = "lost" if kind == 2 or number == 3 else "returned" if number == 11 else "out"
    loan = {"id": name, "status": status, "title": f"Book {number}"}
    stamp = {"id": f"rc_{number * 7919 + 0xA0B0C0D:08x}", "loan": name, "at": f"{day}T10:00:00"}
    note = {"id": f"nt_{number * 6007 + 0xB0C0D0E:08x}", "text": f"Spoke about book {number} today"}
    old_notes = [{"id": "nt_0b0c0d0a", "text": "An earlier visit"}] * (number == 5)
    topic = list(ARTICLES)[number // 4 % 2]
    then = [
        asks("renew_loan", compact(stamp), loan_id=name, reason=f"Wants book {number} longer"),
        asks("return_loan", compact({"ok": True}), loan_id=name),
        asks("renew_loan", compact({"error": f"{name} is lost"}), loan_id=name, reason="Asked to"),
        asks("search_help", compact([ARTICLES[topic]]), query=f"rules on {topic}"),
    ][kind]
    profile = {"id": member, "notes": old_notes}
    return log(
        f"t{number}",
        user(f"About {name}, please."),
        asks("get_member", compact(profile), member_id=member),
        asks("get_loan", compact(loan), loan_id=name),
        then,
        asks("add_note", compact(note), member_id=member, note=note["text"]) * (kind == 0),
        asks("get_member", compact(profile | {"notes": [note]}), member_id=member) * (number == 0),
        agent("Done."),
        prompt=f"You work at the library. Today is {day}.",
        tools=SCHEMAS,
    )


@pytest.fixture
def play(wmo):
    """Play actions from the start of a numbered conversation, and give every answer."""
    assert wmo("build", "--file", save(map(conversation, range(24)))).status == 0
    world = Context().service(Worlds).open()
    tasks = Context().service(Tasks).mine(world)

    def play(number, *actions):
        env = world.env()
        env.set_task(tasks[number])
        env.reset()
        return [env.step(action) for action in actions]

    return play


def renew(number):
    return act("renew_loan", loan_id=f"L{100 + number}", reason="In words of my own")


def sources(answers):
    return [answer.metadata["source"] for answer in answers]


def test_a_new_write_looks_like_a_recorded_one_with_a_fresh_id_and_its_own_day(play):
    [recorded], [new] = play(4, renew(4)), play(7, renew(7))
    form = r'\{"id":"rc_[0-9a-f]{8}","loan":"L10%d","at":"2026-03-0%dT\d\d:\d\d:\d\d"\}'
    assert re.fullmatch(form % (4, 5), recorded.content) and re.fullmatch(
        form % (7, 8), new.content
    )
    assert new.metadata == {"source": "assumed", "guessed": ["id", "at", "(outcome)"]}
    assert not new.is_error
    again = play(7, renew(7), renew(7))
    assert again[0] == new and again[1].value["id"] != new.value["id"]


def test_later_reads_of_that_episode_see_the_write(play):
    get_loan, get_member = act("get_loan", loan_id="L107"), act("get_member", member_id="M7")
    note = act("add_note", member_id="M7", note="Never said before")
    _, loan, added, member = play(7, act("return_loan", loan_id="L107"), get_loan, note, get_member)
    assert loan.value["status"] == "returned" and member.value["notes"] == [added.value]
    assert sources([loan, member]) == ["assumed"] * 2
    assert play(7, get_loan)[0].value["status"] == "out"


def test_the_recorded_write_in_new_words_shows_the_new_words_later(play):
    note = act("add_note", member_id="M0", note='Said "otherwise"')
    *_, member = play(0, renew(0), note, act("get_member", member_id="M0"))
    assert [one["text"] for one in member.value["notes"]] == ['Said "otherwise"']


def test_a_refusal_that_the_traces_teach_holds_even_for_an_agent_that_did_not_look(play):
    [refusal] = play(3, renew(3))
    assert refusal.is_error and refusal.content == '{"error":"L103 is lost"}'


def test_a_tool_that_the_agent_never_used_goes_through(play):
    [answer] = play(7, act("escalate", loan_id="L107", summary="Over to you"))
    assert (answer.value, answer.is_error) == ({"ok": True}, False)
    assert "(outcome)" in answer.metadata["guessed"]


@pytest.mark.parametrize(
    "action",
    [
        act("escalate", loan_id="L999", summary="No such loan"),
        act("return_loan", loan_id="L999"),
        act("renew_loan", loan_id="L107"),
        act("renew_loan", loan_id="L107", reason="Fine", weeks=3),
        act("renew_loan", loan_id=["L107"], reason="Fine"),
    ],
)
def test_a_made_up_id_or_a_malformed_call_never_succeeds(play, action):
    assert play(7, action)[0].is_error


def test_a_search_in_new_words_finds_what_it_is_about(play):
    queries = "how big are the fines", "opening hours", "zebra"
    fines, opening, nonsense = play(3, *(act("search_help", query=text) for text in queries))
    assert (fines.value, opening.value) == ([ARTICLES["fines"]], [ARTICLES["opening"]])
    assert sources([fines, opening, nonsense]) == ["assumed", "assumed", "unknown"]


def test_eval_counts_assumed_answers_apart(wmo, play):
    found = wmo("eval", "--json").json
    assert found["assumed"] == found["by_source"]["assumed"] >= found["assumed_right"] > 0
    assert found["answered"] + found["assumed"] + found["by_source"]["unknown"] == found["steps"]


def test_a_limit_on_a_record_that_another_points_to_and_a_figure_in_prose(wmo):
    def raising(number, extra, left):
        name, team = f"user{number}", f"team{number}"
        look = f"{name} is in {team} and has {10 + number} GB."
        done = f"Raised {name} by {extra} GB. Change chg_{number * 7919 + 0xA0B0C0D:08x}."
        return log(
            f"t{number}",
            user(f"More room for {name}"),
            asks("lookup_user", look, username=name),
            asks("check_pool", f"{team} has {left} GB left.", team=team),
            asks(
                "raise_quota",
                done if extra <= left else "Error: too much",
                username=name,
                extra=extra,
            ),
            asks(
                "lookup_user",
                look.replace(f" {10 + number} GB", f" {10 + number + extra} GB"),
                username=name,
            )
            * (extra <= left and number > 0),
        )

    logs = [raising(n, 5 + n * 7 % 20, 8 + n * 11 % 30) for n in range(30)]
    wmo("build", "--file", save(logs))
    env = started_from(0)
    assert env.step(act("raise_quota", username="user0", extra=9)).content == "Error: too much"
    assert env.step(act("raise_quota", username="user0", extra=7)).content.startswith(
        "Raised user0 by 7 GB."
    )
    assert (
        env.step(act("lookup_user", username="user0")).content == "user0 is in team0 and has 17 GB."
    )


def started_from(number):
    world = Context().service(Worlds).open()
    env = world.env()
    env.set_task(Context().service(Tasks).mine(world)[number])
    env.reset()
    return env


@pytest.mark.parametrize(
    "written",
    [json.dumps, repr, lambda value: json.dumps({"data": value})],
    ids=["json", "repr", "envelope"],
)
def test_a_new_write_keeps_the_tools_way_of_writing_and_numeric_ids_name_records(wmo, written):
    def loan(number, status):
        return written({"id": 500 + number, "status": status, "overdue": False})

    def returning(number):
        looks = asks("get_loan", loan(number, "out"), loan_id=500 + number)
        returns = asks("return_loan", loan(number, "returned"), loan_id=500 + number)
        prompt = f"Today is 2026-03-{1 + number:02}."
        return log(
            f"t{number}", user(f"Job {number}"), looks, returns * (number > 0), prompt=prompt
        )

    wmo("build", "--file", save(map(returning, range(12))))
    env = started_from(0)
    assert env.step(act("return_loan", loan_id=500)).content == loan(0, "returned")
    assert env.step(act("get_loan", loan_id=500)).content == loan(0, "returned")


def test_a_new_sql_statement_is_never_assumed_to_work(wmo):
    def updating(number):
        statement = f"update loans set due = 7 where id = {number}"
        return log(f"t{number}", user(f"Job {number}"), asks("run", "1 row", query=statement))

    wmo("build", "--file", save(map(updating, range(12))))
    answer = started_from(0).step(act("run", query="delete from nowhere"))
    assert answer.metadata["source"] == "unknown"


@pytest.mark.parametrize(
    "reply", ["Thanks, {name}. It is passed on.", '{{"member_id": "{member}", "by": "{name}"}}']
)
def test_a_new_write_is_answered_for_its_own_user(wmo, reply):
    def told(number):
        return reply.format(name=f"Reader {'ABCDEFGHIJKL'[number]}son", member=f"M{300 + number}")

    def suggesting(number):
        prompt = f"Help.\nName: Reader {'ABCDEFGHIJKL'[number]}son\nMember id: M{300 + number}"
        looks = asks("get_hours", "From nine.")
        writes = asks("send_suggestion", told(number), note=f"Buy more of series {number}")
        return log(f"t{number}", user(f"Job {number}"), writes if number else looks, prompt=prompt)

    wmo("build", "--file", save(map(suggesting, range(12))))
    assert started_from(0).step(act("send_suggestion", note="Stay open late")).content == told(0)


def test_an_argument_that_always_repeated_its_records_field_is_doubted_where_it_does_not(wmo):
    def notifying(number):
        loan, branch = f"L{100 + number}", ["north", "south"][number % 2]
        looks = asks("get_loan", {"id": loan, "branch": branch}, loan_id=loan)
        tells = asks("notify_desk", {"sent": True}, loan_id=loan, branch=branch)
        return log(f"t{number}", user(f"Job {number}"), looks, tells * (number > 0))

    wmo("build", "--file", save(map(notifying, range(8))))
    right, wrong = (
        started_from(0).step(act("notify_desk", loan_id="L100", branch=branch))
        for branch in ("north", "south")
    )
    assert right.value == {"sent": True} and wrong.metadata["source"] == "unknown"


def test_an_argument_that_never_varied_is_not_taken_for_the_replys_wording(wmo):
    def holding(number):
        said = f"Holding L{100 + number} at the north desk."
        asked = asks("place_hold", said, loan_id=f"L{100 + number}", desk="north")
        return log(f"t{number}", user(f"Hold L{100 + number}, north or south"), asked)

    wmo("build", "--file", save(map(holding, range(8))))
    answer = started_from(0).step(act("place_hold", loan_id="L100", desk="south"))
    assert answer.content == "Holding L100 at the south desk."
