"""Which arguments are free text, and which lists may be in any order."""

from pathlib import Path

import pytest

from library import asks, log, save, user
from oracles import act
from wmo_core import Context, Tasks, Worlds

THINGS = ["atlas", "novel", "cookbook", "diary", "manual", "almanac"]


def free_text(wmo, tool, argument, values, *, dictated=False, prompt="Help.", kept=False):
    logs = [
        log(
            f"t{n}",
            user(f"Use this: {value}" if dictated else f"Job {n}"),
            asks(tool, {"saved": value} if kept else {"ok": n}, **{argument: value}),
            prompt=prompt,
        )
        for n, value in enumerate(values)
    ]
    wmo("build", "--file", save(logs))
    return Context().service(Worlds).open().info.free_text == [f"{tool}.{argument}"]


@pytest.mark.parametrize(
    ("tool", "argument", "form"),
    [
        ("close_case", "reason", "torn"),
        ("close_case", "grounds", "the member has lost the {} again"),
        ("close_case", "motivo", "el socio ha perdido el {}"),
        ("send_mail", "body", "Your {} is ready to be picked up."),
        ("search_help", "query", "{} rules"),
    ],
)
def test_the_agents_own_words_are_free_text(wmo, tool, argument, form):
    assert free_text(wmo, tool, argument, [form.format(thing) for thing in THINGS])


@pytest.mark.parametrize(
    ("tool", "argument", "form", "dictated"),
    [
        ("set_address", "address", "12 {} Street, Upper Town", False),
        ("send_mail", "body", "Please bring the {} back to me.", True),
        ("add_note", "note", "Please bring the {} back to me.", True),
        ("run_report", "query", "select title from books where kind like '{}'", False),
        ("search_books", "query", "kind:{} AND year:2020", False),
        ("search_books", "query", "{}", False),
        ("close_case", "reason", "lost_{}", False),
    ],
)
def test_text_that_matters_is_not(wmo, tool, argument, form, dictated):
    values = [form.format(thing) for thing in THINGS]
    assert not free_text(wmo, tool, argument, values, dictated=dictated)


@pytest.mark.parametrize("sign", [{"kept": True}, {"prompt": "Say no longer needed or too dear."}])
def test_a_reason_that_is_one_of_two_set_phrases_is_a_choice(wmo, sign):
    assert not free_text(wmo, "cancel", "reason", ["no longer needed", "too dear"] * 3, **sign)


def test_words_that_one_user_quoted_are_compared_in_that_task_alone(wmo):
    def noting(request, text):
        return log(text, user(request), asks("add_note", {"ok": True}, note=text))

    logs = [noting(f"Log the {thing}", f"They lost the {thing}") for thing in THINGS]
    wmo("build", "--file", save([noting('Write "Call on Friday".', "Call on Friday"), *logs]))
    quoted, other, *_ = Context().service(Tasks).mine(Context().service(Worlds).open())
    assert (quoted.free_text, other.free_text) == ([], ["add_note.note"])


def test_the_user_has_the_last_word(wmo):
    Path("wmo.toml").write_text('[service.worlds]\nfree_text = {"close_case.reason" = false}')
    assert not free_text(wmo, "close_case", "reason", ["it was torn"])


@pytest.mark.parametrize(
    ("results", "is_free"),
    [
        ([{"held": ["a", "b"]}], True),
        (["Holding a and b", "Holding a and b"], True),
        ([{"held": ["b", "a"]}, {"held": ["a", "b"]}], False),
        (["ok", "ok"], False),
        ([{"held": ["a", "b"], "first": "b"}], False),
    ],
)
def test_a_list_is_unordered_only_where_results_show_it(build, results, is_free):
    calls = act("hold_books", titles=["b", "a"]), act("hold_books", titles=["a", "b"])
    world = build(*([step] for step in zip(calls, results, strict=False)))
    assert world.info.unordered == ["hold_books.titles"] * is_free


@pytest.mark.parametrize(
    ("description", "result", "effect"),
    [
        ("Order an atlas.", lambda n: {"due": n}, "write"),
        ("", lambda n: {"slip_id": f"S{n}", "title": f"T{n}", "copies": 2}, "write"),
        ("Order status of an atlas.", lambda n: {"due": n}, "read"),
        ("", lambda n: {"request_id": f"R{n}", "title": f"T{n}", "copies": 2, "due": n}, "read"),
    ],
)
def test_a_tool_whose_name_has_no_sure_verb(wmo, description, result, effect):
    schema = {"type": "object", "properties": {"title": {}, "copies": {}}}
    tool = {"name": "order_atlas", "description": description, "parameters": schema}
    tools = [{"type": "function", "function": tool}]
    calls = (asks("order_atlas", result(n), title=f"T{n}", copies=2) for n in range(6))
    logs = [log(f"t{n}", user(f"Job {n}"), call, tools=tools) for n, call in enumerate(calls)]
    said = wmo("build", "--file", save(logs)).out
    assert [tool.effect for tool in Context().service(Worlds).open().tools] == [effect]
    assert ("Check that these change nothing" in said) == (effect == "read")
