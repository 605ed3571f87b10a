import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from oracles import Tracker, act, record
from wmo_core import Context, Observation, Session, Step, Trace, UsageError
from wmo_core.testing import check_command, check_simulator


def save(name, traces):
    Path(name).write_text("".join(trace.model_dump_json() + "\n" for trace in traces))
    return name


def weather(name, **skies):
    steps = [
        Step(action=act("get_sky", city=c), observation=Observation(content=s))
        for c, s in skies.items()
    ]
    return Trace(trace_id=name, steps=steps)


@pytest.fixture
def sky(wmo):
    assert (
        wmo(
            "build",
            "--file",
            save("a.jsonl", [weather("a", Oslo="rain", Rome="sun")]),
            "--name",
            "sky",
        ).status
        == 0
    )
    return Path(".wmo/models/sky")


def test_eval_counts_by_rung_and_tool_and_shows_the_misses(wmo, worlds, sky):
    save("b.jsonl", [weather("b", Oslo="rain", Rome="hail", Lima="fog")])
    found = wmo("eval", "b.jsonl", "--json").json
    assert (found["steps"], found["answered"], found["exact"]) == (3, 2, 1)
    assert found["by_source"] == {"recorded": 2, "unknown": 1}
    assert found["by_tool"] == {
        "get_sky": {"steps": 3, "answered": 2, "exact": 1, "assumed": 0, "assumed_right": 0}
    }
    assert "real: hail\n    recorded: sun" in wmo("eval", "b.jsonl").out
    assert worlds.list()[0].fidelity.exact == 1


def test_eval_makes_its_own_split_and_never_tests_on_a_trial_of_a_task_it_learned(wmo, worlds):
    trials = [weather(f"{n}-{k}", **{f"city{n}": str(n * n % 7)}) for n in range(8) for k in "ab"]
    worlds.build("w", [t.model_copy(update={"group": t.trace_id[0]}) for t in trials])
    found = wmo("eval", "--json").json
    assert (found["steps"], found["answered"]) == (4, 0)


def test_show_lists_tools_rules_and_gaps(wmo, worlds):
    worlds.build("tracker", record(Tracker, range(25)))
    out = wmo("show").out
    assert 'create_ticket → {id: "T-{(count + 116)}", title: title' in out
    assert "More traces would help most" in out
    assert "create_ticket" not in wmo("show", "tracker", "--json").json["gaps"]


def test_traces_can_be_added_and_adding_them_twice_changes_nothing(wmo, worlds, sky, play):
    before = worlds.open()
    save("b.jsonl", [weather("b", Lima="fog")])
    for _ in range(2):
        assert (
            wmo("build", "--file", "b.jsonl", "--name", "sky", "--add", "--json").json["steps"] == 3
        )
    assert play(worlds.open(), act("get_sky", city="Lima")) == ("recorded", "fog")
    assert play(worlds.open(), act("get_sky", city="Oslo")) == ("recorded", "rain")
    assert play(before, act("get_sky", city="Rome")) == ("recorded", "sun")
    assert "Rome" in before.step_prompt(act("get_sky", city="Lima"), Session(id=""))


def test_a_killed_build_leaves_the_old_world_whole(wmo, worlds, sky, play):
    script = (
        "import os, wmo_core as core\n"
        "def traces():\n"
        "    yield core.Trace(trace_id='new')\n"
        "    os._exit(9)\n"
        "core.Context().service(core.Worlds).build('sky', traces())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert play(worlds.open(), act("get_sky", city="Oslo")) == ("recorded", "rain")
    assert wmo("build", "--file", "a.jsonl", "--name", "sky").status == 0
    assert len(list(sky.glob("build-*"))) == 1


def test_a_second_build_of_one_world_is_refused(worlds):
    def traces():
        with pytest.raises(UsageError, match="being built already"):
            worlds.build("w", [weather("b")])
        yield weather("a", Oslo="rain")

    assert worlds.build("w", traces()).steps == 1


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("world.json", "cut"),
        *product(["traces.db", "answers.db", "rules.json", "shapes.json"], ["cut", "gone"]),
    ],
)
def test_a_damaged_world_is_named_as_such(wmo, sky, name, harm):
    [path] = sky.rglob(name)
    path.write_bytes(
        path.read_bytes()[: path.stat().st_size // 2]
    ) if harm == "cut" else path.unlink()
    ran = wmo("show", "sky")
    assert (ran.status, "is damaged" in ran.err) == (2, True), ran.err


def test_a_newer_format_is_named_as_such(wmo, sky):
    (sky / "world.json").write_text('{"format": 2}')
    assert "has the newer format 2" in wmo("show").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("show skyy", 'Did you mean "sky"?'),
        ("eval", "too few traces"),
        ("build --file a.jsonl --name ../up", "cannot name a world"),
        ("build --file a.jsonl --name other --add", 'unknown world "other"'),
        ("build --file a.jsonl --model openai:x", "OPENAI_API_KEY"),
        ("show --root empty", "wmo build"),
    ],
)
def test_bad_input_gets_one_clear_message(wmo, sky, words, message):
    ran = wmo(*words.split())
    assert (ran.status, message in ran.err) == (2, True), ran.err


def test_a_world_of_the_old_tool_opens_and_its_trials_stay_apart(worlds, play):
    def line(action, content, span):
        step = {"action": action.model_dump(), "observation": {"content": content}, "task": "sell"}
        return json.dumps(step | {"raw_span_ids": [span]}) + "\n"

    get, sell = act("get_pet", pet_id="a1"), act("sell_pet", pet_id="a1")
    (index := Path(".wmo/models/old/index")).mkdir(parents=True)
    lines = [
        line(sell, "ok", "000000000000-first000000a"),
        line(get, "sold", "000000000002-first000002a"),
        line(get, "here", "000000000004-other000000a"),
    ]
    (index / "steps.jsonl").write_text("".join(lines))
    world = worlds.open(index.parent)
    assert (play(world, get), play(world, sell, get)) == (
        ("recorded", "here"),
        ("recorded", "sold"),
    )


def test_a_rung_of_the_users_own_joins_the_ladder(wmo, request, play):
    Path("mine.py").write_text(
        "from wmo_core import Observation\n"
        "class Fog:\n"
        "    def learn(self, world, folder): pass\n"
        "    def load(self, world, folder): pass\n"
        "    def answer(self, action, session): return Observation(content='fog')\n"
    )
    Path("wmo.toml").write_text('[service.worlds]\nrungs = ["recorded", "mine.py:Fog"]')
    request.getfixturevalue("sky")
    assert play(request.getfixturevalue("worlds").open(), act("get_sky", city="Lima")) == (
        "Fog",
        "fog",
    )


def test_a_rung_of_the_users_own_may_describe_itself(wmo, request):
    Path("mine.py").write_text(
        "class Mute:\n"
        "    def learn(self, world, folder): pass\n"
        "    def load(self, world, folder): pass\n"
        "    def answer(self, action, session): return None\n"
        "class Fog(Mute):\n"
        "    def describe(self): return ['always foggy']\n"
    )
    Path("wmo.toml").write_text('[service.worlds]\nrungs = ["mine.py:Mute", "mine.py:Fog"]')
    request.getfixturevalue("sky")
    assert wmo("show", "--json").json["learned"] == {"Fog": ["always foggy"]}


def test_components_keep_their_contracts(worlds):
    worlds.build("tracker", record(Tracker, range(12)))
    check_simulator("recorded")
    check_simulator(
        "rule", world=worlds.open(), action=act("create_ticket", title="a b", priority="low")
    )
    save("a.jsonl", record(Tracker, range(4)))
    context = Context()
    for name, words in {"show": [], "eval": [], "build": ["--file", "a.jsonl"]}.items():
        check_command(name, words, context=context)


def test_eval_names_the_calls_that_it_could_not_answer(wmo, sky):
    traces = [weather("b", Lima="fog", Oslo="rain"), weather("c", Quito="sun", Lima="fog")]
    found = wmo("eval", save("b.jsonl", traces), "--json").json["unanswered"]
    calls = [(call["action"]["arguments"]["city"], call["times"]) for call in found]
    assert calls == [("Lima", 2), ("Quito", 1)]
    assert "Quito" in wmo("eval", "b.jsonl").out


def test_figures_got_with_another_model_are_kept_apart(wmo, worlds, sky, endpoint):
    held_out = save("b.jsonl", [weather("b", Lima="fog")])
    wmo("eval", held_out)
    assert "kept apart" in wmo("eval", held_out, "--model", "openai:other").out
    [info] = worlds.list()
    assert (info.fidelity.answered, info.other_fidelity.answered) == (0, 1)
    assert "With openai:other instead: Answered 1 of 1" in wmo("show").out

    [other] = sky.glob("*/other-fidelity.json")
    other.replace(other.with_name("fidelity.json"))  # where the first release put them
    [info] = worlds.list()
    assert (info.fidelity, info.other_fidelity.answered) == (None, 1)


def test_the_list_names_a_world_that_cannot_be_read(wmo, sky):
    (sky / "world.json").write_text("{")
    listed = wmo("list")
    assert "cannot be read" in listed.out and "is damaged" in listed.err
