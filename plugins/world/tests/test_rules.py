import pytest

from oracles import Bank, Shell, Tracker, act, compare, record
from wmo_core import Context, Worlds

NAMES = ["Ana", "Bo", "Chen", "Dev", "Eli", "Fay", "Gus", "Hana"]


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    worlds = Context(tmp_path_factory.mktemp("root")).service(Worlds)
    worlds.build("tracker", record(Tracker, range(150)))
    return worlds.open()


def test_a_store_of_records_is_answered_almost_always(tracker):
    counts = compare(tracker, Tracker, range(1000, 1100))
    assert counts["answered"] >= 0.9 * counts["calls"]
    assert counts["exact"] >= 0.99 * counts["answered"]


@pytest.mark.parametrize(
    ("oracle", "traces", "least", "most"), [(Bank, 100, 0.6, 0.9), (Shell, 60, 0.02, 0.4)]
)
def test_what_is_answered_is_right(worlds, oracle, traces, least, most):
    worlds.build("w", record(oracle, range(traces)))
    counts = compare(worlds.open(), oracle, range(1000, 1040))
    assert least <= counts["answered"] / counts["calls"] <= most
    assert counts["exact"] >= 0.99 * counts["answered"]


def test_a_new_write_shows_in_later_reads_of_its_episode_only(tracker, play):
    write = act("update_ticket", ticket_id="T-103", title="Never seen, «anywhere»")
    read = act("get_ticket", ticket_id="T-103")
    before = play(tracker, read)[1]
    changed = ("rule", before | {"title": "Never seen, «anywhere»"})
    assert play(tracker, write) == play(tracker, write, read) == changed
    assert play(tracker, read) == ("recorded", before)


def test_an_unknown_key_gets_the_recorded_error(tracker, play):
    assert play(tracker, act("get_ticket", ticket_id="T-7")) == ("rule", "Error: no ticket T-7")


def test_an_argument_that_no_trace_had_is_not_guessed_at(tracker, play):
    assert play(tracker, act("update_ticket", ticket_id="T-103", colour="red")) == "unknown"
    assert play(tracker, act("create_ticket", title="a b", priority="urgent")) == "unknown"


def test_a_new_key_is_no_error_where_new_keys_kept_turning_up(build, play):
    found = [[(act("get_user", user_id=f"u{n}"), {"age": n * n % 17})] for n in range(20)]
    missing = [[(act("get_user", user_id=f"u{n}"), "Error: not found")] for n in range(50, 60)]
    assert play(build(*found, *missing), act("get_user", user_id="u30")) == "unknown"


def test_a_key_that_a_write_touched_is_no_longer_taken_for_missing(build, play):
    found = [[(act("get_user", user_id=f"#{n}"), {"age": n * n % 17})] for n in range(9)]
    missing = [[(act("get_user", user_id=f"u{n}"), "Error: not found")] for n in range(9)]
    world = build(*found, *missing, [(act("import_all"), "ok")])
    assert play(world, act("get_user", user_id="u77")) == ("rule", "Error: not found")
    assert play(world, act("import_all"), act("get_user", user_id="u77")) == "unknown"


def test_constants_and_templates(build, play):
    world = build(
        *(
            [
                (act("escalate", summary=f"{name} is upset"), "Passed on."),
                (act("send_gift", to=name, dollars=7 * n + 1), f"{name} gets ${7 * n + 1:.2f}."),
            ]
            for n, name in enumerate(NAMES)
        )
    )
    assert play(world, act("escalate", summary="Zoe is cross")) == ("rule", "Passed on.")
    assert play(world, act("send_gift", to="Zoe", dollars=2.5)) == ("rule", "Zoe gets $2.50.")
    assert play(world, act("send_gift", to="Zoe", dollars=-5)) == "unknown"


def test_one_contradiction_is_enough_to_drop_a_rule(build, play):
    steps = [[(act("invite", name=name), "Invited.")] for name in NAMES]
    assert play(build(*steps), act("invite", name="Zoe")) == ("rule", "Invited.")
    contradicted = build(*steps, [(act("invite", name="Ivo"), "Full.")])
    assert play(contradicted, act("invite", name="Zoe"))[0] == "assumed"


def test_a_search_that_never_found_anything_may_yet(build, play):
    world = build(*([(act("search", query=name), [])] for name in NAMES))
    assert play(world, act("search", query="Zoe")) == "unknown"


@pytest.mark.parametrize(
    ("sum", "expected"),
    [
        ("(2 + 5) * 3", ("rule", 21)),
        ("10 / 3", "unknown"),  # the traces do not show whether it rounds
        ("1 / 0", "unknown"),
        ("9 ** 9 ** 9", "unknown"),
        ("len('x')", "unknown"),
    ],
)
def test_arithmetic(build, play, sum, expected):
    world = build(*([(act("calculate", text=f"{n} * 4 + 1"), f"{n * 4 + 1}.0")] for n in range(8)))
    assert play(world, act("calculate", text=sum)) == expected
