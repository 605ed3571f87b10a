import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import lockers
from endpoint import Raw
from fixtures import REPOSITORY
from lockers import fill, holding, look
from wmo import (
    DONE_SIGNAL,
    Action,
    Agent,
    Env,
    EnvState,
    Observation,
    StopReason,
    WorldModel,
    WorldModelEnv,
    run_episode,
)
from wmo.config.store import WorldModelStore
from wmo.engine.loader import load_world_model
from wmo.providers import Completion, TokenUsage
from wmo_core import InfrastructureError, UsageError

HELLO = Action(kind="message", content="Hello?")
BYE = Action(kind="message", content="Goodbye.")
DONE = Action(kind="message", content=DONE_SIGNAL)
GRADE = {"reward": 1.5, "success": True, "critique": " Good. ", "step_rewards": [0.5]}


class Mine:
    config = SimpleNamespace(model="mine")

    def __init__(self, reply):
        self.reply, self.asked = reply if isinstance(reply, str) else json.dumps(reply), []

    def complete(self, system, messages, *, temperature=0.7, max_tokens=8192):
        self.asked.append(messages[0].content)
        return Completion(text=self.reply, usage=TokenUsage(input_tokens=10, output_tokens=2))


class Script:
    def __init__(self, *actions):
        self.actions = actions

    def act(self, task, state, history):
        return self.actions[len(history)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return lockers.build(tmp_path_factory.mktemp("root")).folder


@pytest.fixture
def folder(built):
    return shutil.copytree(built, Path(".wmo/models/lockers"))


@pytest.fixture
def world(folder):
    return WorldModel.load(".wmo")


def test_importing_wmo_is_light_and_offers_fifteen_names():
    code = (
        "import sys, wmo; assert not {'pydantic', 'wmo_core'} & set(sys.modules);"
        "from wmo import *; import wmo.tracking, wmo.optimize.reward;"
        "assert wmo.core.types.Step is Step and wmo.env.Env is Env and wmo.config.WorldModelStore;"
        "print(len(wmo.__all__))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "15\n"


def test_a_world_loads_from_its_root_or_its_folder_with_no_provider(folder):
    moved = shutil.copytree(folder, "elsewhere/copy")
    for place in (".wmo", folder, moved):
        world = WorldModel.load(place)
        seen = world.step(world.new_session().id, look("L1"))
        assert (seen.content, seen.metadata["source"]) == (holding("L1", "nothing"), "recorded")
    assert [tool.name for tool in world.tools] == ["get_locker", "update_locker"]


def test_a_missing_or_ambiguous_world_raises_what_older_programs_catch(folder):
    with pytest.raises(FileNotFoundError, match="wmo build"):
        WorldModel.load("nowhere")
    with pytest.raises(FileNotFoundError, match="lockers"):
        WorldModelStore().resolve("other")
    shutil.copytree(folder, folder.with_name("other"))
    with pytest.raises(ValueError, match="lockers, other"):
        WorldModel.load(".wmo")
    with pytest.raises(ValueError, match="cannot name"):
        WorldModelStore().resolve("../models/other")
    assert WorldModel.load(".wmo", name="other").sample_steps(2)[1].action == fill("L0", "parcel 0")
    (folder / "world.json").write_text("{")
    with pytest.raises(UsageError, match="damaged"):
        WorldModel.load(folder)


def test_an_unknown_or_ended_session_is_a_key_error(world):
    ended = world.new_session().id
    assert re.fullmatch("[0-9a-f]{32}", ended)
    assert world.end_session(ended).kind == "serve"
    for name in ("get_session", "session_usage", "end_session", "score_session", "fork_session"):
        with pytest.raises(KeyError):
            getattr(world, name)(ended)
    with pytest.raises(KeyError):
        world.step(ended, look("L1"))


def test_a_call_that_nothing_can_answer_is_an_unknown_error(world):
    seen = world.step(world.new_session().id, Action(kind="tool_call", name="get_lockr"))
    assert seen.is_error and seen.metadata["source"] == "unknown" and "get_locker" in seen.content


def test_concurrent_sessions_do_not_see_each_others_writes(world):
    def play(number):
        session = world.new_session().id
        world.step(session, look("L1"))
        world.step(session, fill("L1", f"box {number}"))
        return world.step(session, look("L1")).value["item"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(play, range(16))) == [f"box {n}" for n in range(16)]


def test_a_fork_keeps_the_past_and_has_its_own_future(folder):
    world = WorldModel.load(
        folder, Mine({"output": "Hi.", "state_note": "met"}), None, None, Mine(GRADE)
    )
    parent = world.new_session("Store it.")
    world.step(parent.id, look("L1"))
    world.step(parent.id, fill("L1", "hat"))
    fork = world.fork_session(parent.id)
    assert fork.history == parent.history and fork.history[0] is parent.history[0]
    world.score_session(fork.id)
    assert world.step(fork.id, look("L1")).value["item"] == "hat"
    world.step(fork.id, fill("L1", "coat"))
    world.step(fork.id, HELLO)
    assert parent.history[-1].observation.reward is None and parent.state == EnvState()
    assert world.step(parent.id, look("L1")).value["item"] == "hat"
    assert world.session_usage(parent.id).total.calls == 0


def test_an_action_that_is_reused_does_not_rewrite_the_history(world):
    session, action = world.new_session(), look("L1")
    world.step(session.id, action)
    action.arguments["id"] = "L2"
    assert session.history[0].action == look("L1")


def test_a_provider_object_answers_what_the_traces_cannot_and_its_notes_reach_the_state(folder):
    mine = Mine({"output": "Hi.", "state_note": "met", "state_update": "friendly"})
    world, state = WorldModel.load(folder, provider=mine), EnvState(scratchpad="- new")
    session = world.new_session("Chat.", state)
    world.step(session.id, look("L1"))
    assert "Hello?" in world.render_step_prompt(session.id, HELLO) and not mine.asked
    assert world.step(session.id, HELLO).content == "Hi."
    assert session.state is state
    assert state == EnvState(structured={"profile": "friendly"}, scratchpad="- new\n- met")
    assert session.history[-1].state_before == EnvState(scratchpad="- new")
    total = world.session_usage(session.id).by_phase["serve"]
    assert (total.calls, total.total_tokens, total.unpriced_calls) == (1, 12, 1)


def test_open_loop_and_seeded_steps_take_the_place_of_the_worlds_own(world):
    session, actual = world.new_session(), Observation(content=holding("L1", "a cat"))
    with world.frozen():
        assert world.step_open_loop(session.id, look("L1"), actual).value["item"] == "nothing"
    assert session.history[0].observation == actual
    seeded = world.new_session().id
    world.seed_session(seeded, world.sample_steps(2))
    assert world.step(seeded, look("L0")).value["item"] == "parcel 0"


def test_the_reward_provider_scores_even_if_it_shares_the_models_name(folder):
    mine, judge = Mine("Hi."), Mine(f"Here:\n```json\n{json.dumps(GRADE)}\n```")
    world = WorldModel.load(folder, mine, reward_provider=judge)
    session = world.new_session("Greet.")
    assert world.score_session(session.id).reward == 0 and not judge.asked
    world.step(session.id, HELLO)
    world.step(session.id, Action(kind="tool_call", name="missing"))
    score = world.score_session(session.id)
    assert (score.reward, score.success, score.critique) == (1, True, "Good.")
    assert (score.step_rewards, score.unknown_steps) == ([0.5, 0], 1)
    assert session.history[-1].observation.reward == 1 and "Greet." in judge.asked[0]
    assert world.step(session.id, BYE).content == "Hi."
    usage = world.end_session(session.id)
    assert {phase: total.calls for phase, total in usage.by_phase.items()} == {
        "serve": 2,
        "judge": 1,
    }


@pytest.mark.parametrize("judge", [None, Mine("Splendid!"), Mine('{"reward":NaN,"success":true}')])
def test_a_missing_or_useless_judge_is_never_a_score(folder, judge):
    env = WorldModelEnv(WorldModel.load(folder, reward_provider=judge), score_on_close=True)
    assert run_episode(env, Script(look("L1"), DONE)).stop_reason is StopReason.AGENT_DONE
    with pytest.raises(RuntimeError, match=r"needs a model|gave no score"):
        _ = env.last_score


def test_a_failed_model_call_is_an_error_and_no_step(folder, endpoint, monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_METER_ATTEMPTS", "1")
    world = WorldModel.load(folder, "openai:gpt-4o")
    session = world.new_session()
    world.step(session.id, HELLO)
    assert world.session_usage(session.id).total.cost_usd > 0
    endpoint.script = lambda body: Raw(500)
    with pytest.raises(InfrastructureError):
        world.step(session.id, BYE)
    assert len(session.history) == 1


def test_a_world_calls_the_model_it_was_built_with_and_needs_no_key_until_then(
    endpoint, monkeypatch
):
    folder = lockers.build(model="openai:gpt-4o").folder
    world, provider = load_world_model(WorldModelStore().resolve(None))
    assert provider.config.model == "gpt-4o"
    assert world.step(world.new_session().id, HELLO).content == "Hello."
    without = WorldModel.load(folder, False)
    assert without.step(without.new_session().id, HELLO).metadata["source"] == "unknown"
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    keyless = WorldModel.load(".wmo")
    assert not keyless.step(keyless.new_session().id, look("L1")).is_error
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        keyless.step(keyless.new_session().id, HELLO)


def test_a_world_of_the_old_format_loads_with_its_provider(endpoint):
    (folder := Path(".wmo/models/old")).joinpath("index").mkdir(parents=True)
    steps = (step.model_dump_json() for step in next(lockers.traces()).steps)
    (folder / "index/steps.jsonl").write_text("\n".join(steps))
    config = 'serve_provider = "openai"\n[[providers]]\nkind = "openai"\nmodel = "gpt-4o"\n'
    (folder / "config.toml").write_text(config)
    world, _ = load_world_model(WorldModelStore().resolve("old"))
    session = world.new_session().id
    assert world.step(session, look("L0")).content == holding("L0", "nothing")
    assert world.step(session, HELLO).content == "Hello."


def test_an_episode_is_scored_as_it_closes(folder):
    env = WorldModelEnv(WorldModel.load(folder, Mine(GRADE)), score_on_close=True)
    agent = Script(look("L1"), fill("L1", "hat"), DONE)
    assert isinstance(env, Env) and isinstance(agent, Agent) and env.usage is None
    result = run_episode(env, agent, "Store a hat.")
    assert [step.task for step in result.steps] == ["Store a hat."] * 2
    assert env.last_score.reward == result.steps[-1].observation.reward == 1
    assert env.usage.total.calls == 1
    env.close()
    with pytest.raises(RuntimeError):
        _ = env.session_id


def test_an_episode_says_why_it_stopped_and_always_closes():
    class Counter:
        closed = 0

        def reset(self, task=None, seed_state=None):
            self.state = EnvState(structured={"n": 0})
            return self.state

        def step(self, action):
            self.state.structured["n"] += 1
            return Observation(content=action.name)

        def close(self):
            self.closed += 1
            raise OSError

    env, one = Counter(), look("L1")
    full = run_episode(env, Script(one, one, one), max_steps=2)
    assert full.stop_reason == "max_steps"
    assert [step.state_before.structured["n"] for step in full.steps] == [0, 1]
    for agent, reason, error in [
        (Script(one), "agent_error", "IndexError: "),
        (Script(one, None), "agent_error", "TypeError: "),
        (Script(one, HELLO), "env_error", "ValidationError: "),
    ]:
        result = run_episode(env, agent)
        assert (result.stop_reason, len(result.steps)) == (reason, 1)
        assert result.error.startswith(error) and "Traceback" in result.error_traceback
    assert env.closed == 4
    with pytest.raises(ValueError, match="max_steps"):
        run_episode(env, Script(), max_steps=0)


def test_the_examples_in_the_manual_run(wmo, capfd):
    traces = subprocess.check_output([sys.executable, REPOSITORY / "docs/examples/orders.py"])
    Path("orders.jsonl").write_bytes(traces)
    assert wmo("build", "--file", "orders.jsonl", "--name", "orders").status == 0
    manual = (REPOSITORY / "docs/python-api.md").read_text(encoding="utf-8")
    steps = manual.partition("## Take a step")[2]  # test_jobs.py runs the program above that
    code = "\n".join(re.findall(r"```python\n(.*?)```", steps, re.S))
    exec(code, {})
    assert capfd.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
