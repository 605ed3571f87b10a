"""Whether a tool is learned to read or to write."""

import pytest

from oracles import act


def effect(world, tool):
    return next(spec.effect for spec in world.tools if spec.name == tool)


@pytest.mark.parametrize(
    ("tool", "arguments", "result", "expected"),
    [
        ("get_pet", {"pet_id": "p1"}, {"age": 3}, "read"),
        ("get_or_make_pet", {"pet_id": "p1"}, {"age": 3}, "write"),
        ("query", {"text": "select * from pets"}, [3], "read"),
        ("query", {"text": "delete from pets"}, [3], "write"),
        ("zorp", {"text": "ls pets"}, "3 pets", "write"),
        ("zorp", {"text": "my pets"}, "3 pets", "read"),
        ("zorp", {"reason": "late"}, "3 pets", "write"),
        ("waive_fee", {"who": "ana"}, "Waived 3 fees", "write"),
    ],
)
def test_the_name_the_arguments_and_the_result_suggest_an_effect(
    build, tool, arguments, result, expected
):
    assert effect(build([(act(tool, **arguments), result)]), tool) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("SQUARE fees were successfully waived", "write"),
        ("SQUARE fees were successfully fetched", "read"),
        ('{"added": GIVEN, "total": SQUARE}', "write"),
        ('{"added": SQUARE, "total": GIVEN}', "read"),
    ],
)
def test_a_result_that_reports_an_act_shows_a_write(build, result, expected):
    steps = [
        (act("zorp", amount=n), result.replace("GIVEN", str(n)).replace("SQUARE", str(n * n)))
        for n in (2, 3)
    ]
    assert effect(build(steps), "zorp") == expected


@pytest.mark.parametrize(("calls", "expected"), [(4, "read"), (5, "write")])
def test_arguments_that_come_back_under_ever_new_ids_were_filed(build, calls, expected):
    given = [{"kind": "cat", "age": 20 + n} for n in range(calls)]
    steps = [(act("zorp", **one), {"id": f"z{n}", **one}) for n, one in enumerate(given)]
    assert effect(build(steps), "zorp") == expected


@pytest.mark.parametrize(("times", "expected"), [(2, "read"), (3, "write")])
def test_a_name_that_says_read_is_overruled_by_three_changes(build, times, expected):
    stock, take = act("get_stock"), act("get_ticket")
    episode = [(stock, "5"), (stock, "5"), (take, "ticket"), (stock, "4")]
    assert effect(build(*[episode] * times), "get_ticket") == expected


def test_a_read_that_changes_by_itself_accuses_nobody(build):
    def zorp(number):
        return act("zorp", id=f"z{number}"), {"size": number * number + 7}

    def look(number, result):
        return act("get_wind", id=f"w{number}"), result

    world = build(
        [look(1, "calm"), look(1, "calm"), zorp(1), look(1, "gale")],
        [look(2, "calm"), zorp(2), look(2, "calm")],
        [(act("set_sail"), "ok"), look(3, "calm"), look(3, "gale")],
    )
    assert effect(world, "zorp") == "read"
