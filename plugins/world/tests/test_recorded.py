from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID, uuid4

import pytest

from oracles import act
from wmo_core import Action, ActionKind, Observation, Session, Step, ToolSpec, Trace
from wmo_world.calls import mentions

GET_A, GET_B = act("get_pet", pet_id="a1"), act("get_pet", pet_id="b2")
SELL_A = act("sell_pet", pet_id="a1")
PETS = [(GET_A, "for sale"), (GET_B, "asleep"), (SELL_A, "ok"), (GET_A, "sold")]


def effects(world):
    return {tool.name: tool.effect for tool in world.tools}


def test_arguments_are_compared_by_value(build, play):
    world = build([(act("find", city="Oslo", nights=2), "3 hotels")])
    assert play(world, act("find", nights=2.0, city="Oslo")) == ("recorded", "3 hotels")
    assert play(world, act("find", nights="2", city="Oslo")) == "unknown"


def test_a_read_follows_the_writes_of_its_own_episode(build, play):
    world = build(PETS)
    assert play(world, SELL_A, GET_A) == ("recorded", "sold")
    assert play(world, GET_A) == ("recorded", "for sale")
    assert play(world, SELL_A, GET_B) == ("recorded", "asleep")


def test_a_write_that_got_no_answer_still_makes_its_record_stale(build, play):
    world = build(PETS)
    assert play(world, GET_B, act("sell_pet", pet_id="b2"), GET_B) == "unknown"
    assert play(world, act("sell_pet", pet_id="b2"), GET_A) == ("recorded", "for sale")


def test_a_refused_write_changes_nothing(build, play):
    world = build([(GET_A, "for sale")], [(SELL_A, "Error: closed today")])
    assert play(world, SELL_A, GET_A) == ("recorded", "for sale")


def test_a_write_may_touch_a_list_that_does_not_name_it(build, play):
    world = build([(act("list_pets"), ["b2"]), (act("add_pet", pet_id="c3"), "ok")])
    assert play(world, act("add_pet", pet_id="c3"), act("list_pets")) == ("assumed", ["b2", "c3"])


def test_the_traces_show_when_a_write_reaches_another_record(build, play):
    till = act("get_till", till_id="t1")
    world = build(
        [(till, "5"), (SELL_A, "ok"), (till, "9")], [(act("sell_pet", pet_id="b2"), "ok")]
    )
    assert play(world, act("sell_pet", pet_id="b2"), till) == "unknown"


def test_clocks_and_fresh_ids_are_not_replayed(build, play):
    make = act("create_pet", kind="cat")
    made = uuid4()
    world = build([(act("get_time"), "10:01"), (make, str(made))], [(act("get_time"), "10:07")])
    assert play(world, act("get_time")) == "unknown"
    source, fresh = play(world, make)
    assert source == "assumed" and UUID(fresh) != made


def test_a_tool_that_contradicted_itself_is_not_trusted_on_one_sighting(build, play):
    oslo, rome = act("get_weather", city="Oslo"), act("get_weather", city="Rome")
    world = build([(oslo, "rain"), (rome, "sun")], [(oslo, "snow")])
    assert play(world, rome) == "unknown"


def test_a_timeout_says_nothing_about_the_world(build, play):
    world = build([(GET_A, "Error: timed out"), (GET_A, "for sale")], [(GET_B, "Error: timed out")])
    assert (play(world, GET_A), play(world, GET_B)) == (("recorded", "for sale"), "unknown")


def test_a_result_that_was_cut_short_is_never_replayed(build, play):
    world = build([(GET_A, Observation(content='{"na', metadata={"cut": True}))])
    assert play(world, GET_A) == "unknown"


def test_what_the_episode_was_told_beats_the_recording(build):
    told = Step(action=GET_A, observation=Observation(content="on loan"))
    assert build(PETS).env([told]).step(GET_A).content == "on loan"


def test_an_unknown_tool_is_an_error_that_spoils_nothing_else(build):
    env = build(PETS).env()
    given = env.step(act("get_pets"))
    assert (given.is_error, given.metadata["source"]) == (True, "unknown")
    assert 'Did you mean "get_pet"?' in given.content
    env.step(act("launch", target="moon"))
    env.step(Action(kind=ActionKind.MESSAGE, content="Hello"))
    assert env.step(GET_A).content == "for sale"


def test_episodes_on_many_threads_do_not_see_each_other(build, play):
    world = build(PETS)
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda n: play(world, *[SELL_A][: n % 2], GET_A)[1], range(200)))
    assert seen == ["for sale", "sold"] * 100


def test_answering_leaves_the_session_alone(build):
    session = Session(id="s")
    assert build(PETS).answer(SELL_A, session).content == "ok"
    assert session == Session(id="s")


def test_effects_are_learned_from_evidence_before_names(build):
    look, peek = act("zorp", id="a1"), act("get_next")
    world = build(
        [(look, {"n": 1}), (act("blik", id="a1"), {"left": 4}), (look, {"n": 2})],
        [(act("zorp", id="b2"), {"n": 7}), (act("blik", id="b2"), {"left": 3}), (look, {"n": 1})],
        [(act("muse", text="hm"), ""), (act("delete_all"), ""), (act("ping", to="x"), "Sent to x")],
        *[[(peek, "first"), (peek, "second")]] * 3,
    )
    writers = dict.fromkeys(["blik", "delete_all", "ping", "get_next"], "write")
    assert effects(world) == {"zorp": "read", "muse": "none", **writers}


def test_a_record_that_comes_back_changed_shows_a_write(build):
    pet = {"id": "a1", "kind": "cat", "mood": "calm"}
    steps = [(GET_A, pet), (act("tickle", pet_id="a1"), pet | {"mood": "cross"})]
    assert effects(build(steps))["tickle"] == "write"


@pytest.mark.parametrize("setting", ["", '[service.worlds]\neffects = {get_pet = "none"}'])
def test_a_declared_effect_beats_the_evidence_and_the_user_beats_both(setting, request):
    Path("wmo.toml").write_text(setting)
    worlds = request.getfixturevalue("worlds")
    trace = Trace(trace_id="t", tools=[ToolSpec(name="get_pet", effect="write")])
    assert worlds.build("w", [trace]).tools[0].effect == ("none" if setting else "write")


@pytest.mark.timeout(20)
def test_looking_for_an_empty_value_in_a_result_ends():
    assert not mentions("shipped", "")
