"""Which writes make a recorded result stale. Most tests pair a stale case with a fresh one."""

import pytest

from oracles import act


@pytest.fixture
def is_replayed(play):
    """Whether the last of these actions gets a recorded answer."""
    return lambda world, *actions: play(world, *actions)[0] == "recorded"


def get_pet(number):
    return act("get_pet", pet_id=f"p{number}")


def unchanged_by(write, read, times):
    """Episodes in which `read(n)` gives the same result before and after `write(n)`."""
    return [
        [(read(n), f"state {n * n}"), (write(n), "ok"), (read(n), f"state {n * n}")]
        for n in range(times)
    ]


def test_a_write_to_the_very_record_makes_it_stale_however_often_it_changed_nothing(
    build, is_replayed
):
    def update_pet(number):
        return act("update_pet", pet_id=f"p{number}")

    world = build(
        *unchanged_by(update_pet, get_pet, 12), [(get_pet(50), "calm")], [(update_pet(50), "ok")]
    )
    assert not is_replayed(world, update_pet(50), get_pet(50))
    assert is_replayed(world, update_pet(50), get_pet(3))


@pytest.mark.parametrize(
    ("tool", "times", "replayed"),
    [
        ("send_memo", 2, False),
        ("send_memo", 3, True),
        ("save_pet", 9, False),
        ("save_pet", 10, True),
    ],
)
def test_a_write_is_harmless_after_three_cases_or_ten_if_the_tools_share_a_noun(
    build, is_replayed, tool, times, replayed
):
    def write(number):
        return act(tool, topic="x" * (number + 1))

    world = build(*unchanged_by(write, get_pet, times), [(write(50), "ok")])
    assert is_replayed(world, write(50), get_pet(0)) == replayed


@pytest.mark.parametrize(("price_after", "replayed"), [("5 pounds", True), ("6 euros", False)])
def test_a_write_that_changed_what_it_did_not_name_may_matter_to_any_later_write(
    build, is_replayed, price_after, replayed
):
    price, order = act("get_price", of="tea"), act("place_order", of="cake")
    euro, peso, yen, rand = (act("set_currency", to=to) for to in ("euro", "peso", "yen", "rand"))
    world = build(
        [(price, "5 pounds"), (euro, "ok"), (price, price_after)],
        [(order, "Ordered")],
        *([(switch, "ok"), (order, "Ordered")] for switch in (euro, peso, yen)),
        [(rand, "ok")],
    )
    assert is_replayed(world, rand, order) == replayed


@pytest.mark.parametrize(("left", "replayed"), [(["p1", "p2"], True), (["p2"], False)])
def test_a_write_that_took_an_item_off_a_list_may_put_another_on(
    build, is_replayed, left, replayed
):
    shelf = act("list_shelf")

    def move(number):
        return act("move_pet", pet_id=f"p{number}")

    world = build(
        [(shelf, ["p1", "p2"]), (move(1), "ok"), (shelf, left)],
        *([(move(n), "ok"), (shelf, ["p1", "p2"])] for n in (3, 4, 5)),
        [(move(6), "ok")],
    )
    assert is_replayed(world, move(6), shelf) == replayed


@pytest.mark.parametrize(("argument", "replayed"), [("text", True), ("command", False)])
def test_a_program_is_never_taken_for_harmless(build, is_replayed, argument, replayed):
    def run(number):
        return act("run", **{argument: "make " + "x" * (number + 1)})

    world = build(*unchanged_by(run, get_pet, 4), [(run(50), "ok")])
    assert is_replayed(world, run(50), get_pet(0)) == replayed


def test_a_program_that_failed_may_have_run_half_way(build, is_replayed):
    works, fails = act("run", command="make all"), act("run", command="make clean")
    world = build([(get_pet(1), "calm")], [(works, "ok")], [(fails, "Error: no rule")])
    assert not is_replayed(world, fails, get_pet(1))


@pytest.mark.parametrize(("result", "replayed"), [({"age": 3}, True), ([{"age": 3}], False)])
def test_a_read_that_gives_a_list_is_touched_by_writes_to_other_records(
    build, is_replayed, result, replayed
):
    read, write = act("get_litter", litter_id="l1"), act("sell_pet", pet_id="p2")
    assert is_replayed(build([(read, result)], [(write, "ok")]), write, read) == replayed


@pytest.mark.parametrize(("result", "replayed"), [({"id": "x9"}, True), ({"done": 1}, False)])
def test_a_write_that_names_no_record_touches_all_unless_it_returns_a_new_one(
    build, is_replayed, result, replayed
):
    write = act("add_toy", kind="ball")
    world = build([(get_pet(1), "calm")], [(write, result)])
    assert is_replayed(world, write, get_pet(1)) == replayed


def test_writes_of_one_tool_may_share_a_counter(build, is_replayed):
    one, other = act("sell_pet", pet_id="p1"), act("sell_pet", pet_id="p2")
    assert not is_replayed(build([(one, "Sale 7")], [(other, "Sale 7")]), one, other)


def test_a_change_is_put_down_to_the_write_that_named_the_record(build, is_replayed):
    sell, feed = act("sell_pet", pet_id="p1"), act("feed_pet", pet_id="p2")
    world = build(
        [(get_pet(1), "here"), (feed, "ok"), (sell, "ok"), (get_pet(1), "sold")],
        [(get_pet(3), "here")],
    )
    assert is_replayed(world, feed, sell, get_pet(3))


def test_a_change_is_not_put_down_to_a_write_that_was_harmless_elsewhere(build, is_replayed):
    till = act("get_till", till_id="t1")
    sell, feed, feed_other = (
        act(tool, pet_id=pet)
        for tool, pet in (("sell_pet", "p1"), ("feed_pet", "p2"), ("feed_pet", "p3"))
    )
    world = build(
        [(till, "5"), (feed, "ok"), (till, "5"), (feed, "ok"), (sell, "ok"), (till, "9")],
        [(feed_other, "ok")],
    )
    assert is_replayed(world, feed_other, till)


def test_a_known_cause_spares_the_other_writes_that_came_with_it(build, is_replayed):
    till = act("get_till", till_id="t1")
    sell, feed = act("sell_pet", pet_id="p1"), act("feed_pet", pet_id="p2")
    world = build(
        [(till, "5"), (feed, "ok"), (sell, "ok"), (till, "9")],
        [(till, "5"), (sell, "ok"), (till, "9")],
    )
    assert is_replayed(world, feed, till)


def test_a_move_passes_on_what_was_done_to_its_source(build, is_replayed):
    edit, move = act("edit_file", path="a.txt"), act("move_item", file="a.txt", path="b.txt")
    read = act("read_file", path="b.txt")
    world = build([(move, "ok"), (read, "old text")], [(edit, "ok")])
    assert is_replayed(world, move, read)
    assert not is_replayed(world, edit, move, read)


def test_a_write_is_stale_for_a_result_that_mentions_its_record(build, is_replayed):
    owner, sell = act("get_owner", owner_id="o1"), act("sell_pet", pet_id="p1")
    sell_other = act("sell_pet", pet_id="p2")
    world = build([(owner, {"pet": "p1"})], [(sell, "ok")], [(sell_other, "ok")])
    assert not is_replayed(world, sell, owner)
    assert is_replayed(world, sell_other, owner)


def test_an_unanswered_creation_may_have_made_what_was_missing(build, is_replayed):
    world = build(
        [(get_pet(1), "calm"), (get_pet(2), "Error: not found")],
        [(act("create_pet", owner_id="o1"), {"id": "p9"})],
    )
    create = act("create_pet", owner_id="o2")
    assert is_replayed(world, create, get_pet(1))
    assert not is_replayed(world, create, get_pet(2))


def test_a_tool_that_was_never_seen_touches_only_the_records_that_it_names(build, is_replayed):
    world = build([(get_pet(1), "calm"), (get_pet(2), "cross")])
    assert is_replayed(world, act("zap", target="moon"), get_pet(1))
    assert not is_replayed(world, act("zap", pet_id="p1"), get_pet(1))
    assert is_replayed(world, act("zap", pet_id="p1"), get_pet(2))


def test_nothing_touches_a_tool_that_has_no_effect(build, is_replayed):
    think, reset = act("think", about="cats"), act("reset_all")
    assert is_replayed(build([(think, "")], [(reset, "ok")]), reset, think)


@pytest.mark.parametrize(("writes", "replayed"), [(64, True), (65, False)])
def test_after_very_many_writes_each_touches_everything(build, is_replayed, writes, replayed):
    sell = act("sell_pet", pet_id="p2")
    world = build([(get_pet(1), "calm")], [(sell, "ok")])
    assert is_replayed(world, *[sell] * writes, get_pet(1)) == replayed
