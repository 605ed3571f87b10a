import json
from pathlib import Path

import pytest

from endpoint import Raw
from oracles import act
from wmo_core import Context, InfrastructureError, Observation, Step, Trace, Worlds
from wmo_core.testing import check_simulator

WORDS = [
    "alpha",
    "bravo",
    "charlie",
    "delta",
    "echo",
    "foxtrot",
    "golf",
    "hotel",
    "india",
    "juliet",
]
NEW = act("mirror", word="zulu")
RIGHT = "return arguments['word'][::-1]"


@pytest.fixture
def build(endpoint, monkeypatch):
    """A world whose model gives these function bodies in turn, and "a guess" when asked to play."""
    monkeypatch.setenv("WMO_SERVICE_METER_ATTEMPTS", "1")
    monkeypatch.setenv("WMO_SIMULATOR_PROGRAM_SECONDS", "0.3")

    def build(*bodies):
        waiting = list(bodies)

        def script(request):
            if "def simulate" not in request["messages"][0]["content"]:
                return "a guess"
            body = waiting.pop(0) if waiting[1:] else waiting[0]
            return (
                body
                if isinstance(body, Raw)
                else f"```python\ndef simulate(arguments, history):\n    {body}\n```"
            )

        endpoint.script = script
        steps = [
            Step(action=act("mirror", word=w), observation=Observation(content=w[::-1]))
            for w in WORDS
        ]
        worlds = Context().service(Worlds)
        worlds.build(
            "w", [Trace(trace_id=str(n), steps=[s]) for n, s in enumerate(steps)], model="openai:m"
        )
        return worlds.open()

    return build


def answer(world, action=NEW):
    given = world.env().step(action)
    return given.metadata["source"], given.content


def test_a_right_program_is_written_once_and_then_answers_for_free(build, endpoint, wmo):
    world = build(RIGHT)
    assert answer(world) == ("program", "uluz")
    assert len(endpoint.requests) == 1
    assert "mirror: kept: answered 5 of 5 held-out steps" in wmo("show").out
    check_simulator("program", world=world, action=NEW)


def test_a_program_that_learned_its_examples_by_heart_is_thrown_away(build, endpoint, wmo):
    known = {word: word[::-1] for word in WORDS[::2]}
    assert answer(build(f"return {known}.get(arguments['word'], 'x')")) == ("model", "a guess")
    assert "bravo" not in json.dumps(endpoint.requests[0])
    assert "thrown away: on held-out steps it gave 'x'" in wmo("show").out


def test_the_model_may_mend_a_program_once(build):
    assert answer(build("return arguments['word']", RIGHT)) == ("program", "uluz")


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "return 'x' * 10**10",
        "return (",
        "return None",
        f"open('made.txt', 'w').write('x'); {RIGHT}",
        f"import os; os.environ['OPENAI_API_KEY']; {RIGHT}",
    ],
)
def test_an_endless_greedy_broken_idle_or_prying_program_is_thrown_away(build, body):
    assert answer(build(body))[0] == "model"
    assert not Path("made.txt").exists()


def test_a_kept_program_that_hangs_later_is_stopped(build):
    world = build(f"while arguments['word'] == 'zulu': pass\n    {RIGHT}")
    assert answer(world)[0] == "model"
    assert answer(world, act("mirror", word="kilo")) == ("program", "olik")


def test_a_program_can_refuse_a_call(build):
    world = build(f"if not arguments['word']: return failure('Too short')\n    {RIGHT}")
    given = world.env().step(act("mirror", word=""))
    assert (given.content, given.is_error) == ("Too short", True)


def test_a_failed_model_call_fails_the_build_and_leaves_the_old_world(build):
    build(RIGHT)
    with pytest.raises(InfrastructureError):
        build(Raw(500, {"error": {"message": "down"}}))
    assert answer(Context().service(Worlds).open()) == ("program", "uluz")
