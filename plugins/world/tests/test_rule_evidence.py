"""How much evidence a rule needs. Most tests pair too little with just enough."""

import pytest

from oracles import act

NAMES = "Ana Bo Chen Dev Eli Fay Gus Hana Ivo Jo Kim Lea Max Ned Oda Pia Quin Rex Sam Tess".split()  # noqa: SIM905


@pytest.fixture
def is_ruled(play):
    """Whether a rule answers the last of these actions."""
    return lambda world, *actions: play(world, *actions)[0] == "rule"


def invitations(roles):
    return [
        [(act("invite", name=name, role=role), "Invited.")]
        for name, role in zip(NAMES, roles, strict=False)
    ]


REFUSED = [(act("invite", name="Uma", role="owner"), "Error: not allowed")]
INVITE_ZOE = act("invite", name="Zoe", role="guest")


@pytest.mark.parametrize(
    ("roles", "ruled"),
    [(["guest"] * 8 + ["cook", "cook"], True), (["guest"] * 8 + ["cook", "clerk"], False)],
)
def test_a_guard_that_may_shut_a_refusal_out_by_chance_gives_no_rule(build, is_ruled, roles, ruled):
    assert is_ruled(build(*invitations(roles), REFUSED), INVITE_ZOE) == ruled


@pytest.mark.parametrize(
    ("successes", "refusals", "ruled"), [(1, 0, False), (2, 0, True), (3, 1, False), (4, 1, True)]
)
def test_a_rule_needs_two_examples_and_four_if_another_result_was_seen(
    build, is_ruled, successes, refusals, ruled
):
    world = build(*invitations(["guest"] * successes), *[REFUSED] * refusals)
    assert is_ruled(world, INVITE_ZOE) == ruled


def test_a_rule_holds_only_for_the_few_values_that_were_seen(build, is_ruled):
    world = build(*invitations(["guest", "cook"] * 4))
    assert is_ruled(world, INVITE_ZOE)
    assert not is_ruled(world, act("invite", name="Zoe", role="owner"))


@pytest.mark.parametrize(("refusals", "ruled"), [(1, False), (3, True)])
def test_a_limit_is_learned_from_enough_refusals_beyond_it(build, is_ruled, refusals, ruled):
    paid = [[(act("pay", amount=10 + n), "Paid.")] for n in range(12)]
    refused = [[(act("pay", amount=900 + n), "Error: too much")] for n in range(refusals)]
    world = build(*paid, *refused)
    assert is_ruled(world, act("pay", amount=12.5)) == ruled
    assert not is_ruled(world, act("pay", amount=500))


def test_formulas_that_the_traces_cannot_tell_apart_must_agree(build, play, is_ruled):
    world = build(*([(act("add", a=n, b=n + 1), {"next": n + 2})] for n in range(3, 11)))
    assert play(world, act("add", a=20, b=21)) == ("rule", {"next": 22})
    assert not is_ruled(world, act("add", a=20, b=25))


def test_a_constant_id_may_be_the_first_of_a_series(build, play, is_ruled):
    def order(name):
        return act("place_order", by=name)

    firsts = [[(order(name), {"order_id": "first", "by": name})] for name in NAMES[:8]]
    world = build(*firsts)
    assert play(world, order("Zoe")) == ("rule", {"order_id": "first", "by": "Zoe"})
    assert not is_ruled(world, order("Zoe"), order("Yan"))


def test_a_search_that_always_found_one_article_has_no_rule(build, is_ruled):
    world = build(*([(act("search", query=name), "Opening hours")] for name in NAMES[:8]))
    assert not is_ruled(world, act("search", query="Zoe"))


def pet(number, **fields):
    return {"id": f"p{number}", "age": number * number % 11, "mood": "calm", **fields}


def get_pet(number, **fields):
    return act("get_pet", pet_id=f"p{number}"), pet(number, **fields)


@pytest.mark.parametrize(("times", "ruled"), [(5, False), (6, True)])
def test_that_a_write_changes_nothing_takes_six_examples(build, is_ruled, times, ruled):
    def wash(number):
        return act("update_pet", pet_id=f"p{number}"), "ok"

    world = build(*([get_pet(n), wash(n), get_pet(n)] for n in range(times)), [get_pet(9), wash(9)])
    assert is_ruled(world, wash(9)[0], get_pet(9)[0]) == ruled


@pytest.mark.parametrize(("mood_later", "ruled"), [("fed", True), ("asleep", False)])
def test_a_write_s_reply_stands_for_the_record_unless_a_read_ever_differed(
    build, is_ruled, mood_later, ruled
):
    def feed(number):
        return act("update_pet", pet_id=f"p{number}"), pet(number, mood="fed")

    world = build([get_pet(1), feed(1), get_pet(1, mood=mood_later)], [get_pet(2), feed(2)])
    assert is_ruled(world, feed(2)[0], get_pet(2)[0]) == ruled


@pytest.mark.parametrize(("toys", "ruled"), [(["ball"], True), (["ball", "rope", "bone"], False)])
def test_a_list_that_a_rule_does_not_read_may_have_a_limit(build, is_ruled, toys, ruled):
    def give(number):
        return act("add_toy", pet_id=f"p{number}"), "Given."

    episodes = [[get_pet(n, toys=["ball"]), give(n)] for n in range(4)]
    world = build(*episodes, [get_pet(9, toys=toys)])
    assert is_ruled(world, give(9)[0]) == ruled


@pytest.mark.parametrize(
    ("toys", "ruled"), [(["ball"] * 3, False), (["ball", "rope", "bone"], True)]
)
def test_a_rule_from_records_that_were_all_alike_does_not_hold_for_another(
    build, is_ruled, toys, ruled
):
    def tip(number):
        return act("add_tip", pet_id=f"p{number}"), "Thanks."

    def get(number, toy):
        return act("get_pet", pet_id=f"p{number}"), {"toys": [toy]}

    world = build(*([get(n, toy), tip(n)] for n, toy in enumerate(toys)), [get(9, "stick")])
    assert is_ruled(world, tip(9)[0]) == ruled


@pytest.mark.parametrize(("times", "ruled"), [(5, False), (6, True)])
def test_a_success_on_a_record_that_was_never_read_takes_six_examples(
    build, is_ruled, times, ruled
):
    def wash(number):
        return act("update_pet", pet_id=f"p{number}"), "ok"

    owner = act("get_owner"), {"pets": [f"p{n}" for n in range(10)]}
    world = build([get_pet(20)], *([owner, wash(n)] for n in range(times)))
    assert is_ruled(world, wash(9)[0]) == ruled
