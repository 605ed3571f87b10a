"""A program written for 0.2.0. `serving.py` runs it under both packages, on one world."""

import json
import sys

from wmo import DONE_SIGNAL, Action, EnvState, Observation, WorldModel, WorldModelEnv, run_episode
from wmo.config.store import WorldModelStore
from wmo.engine.loader import load_world_model
from wmo.providers import ProviderConfig, ProviderKind
from wmo.providers.base import Completion, TokenUsage

ROOT, URL, REPLY = sys.argv[1:4]
LOOK = Action(kind="tool_call", name="get_order", arguments={"id": "never recorded"})


class Mine:
    config = ProviderConfig(kind=ProviderKind.OPENAI, model="scripted", endpoint=URL)

    def complete(self, system, messages, *, temperature=0.7, max_tokens=8192):
        return Completion(text=REPLY, usage=TokenUsage(input_tokens=10, output_tokens=2))


class Clerk:
    def act(self, task, state, history):
        return Action(kind="message", content=["Hello?", DONE_SIGNAL][len(history)])


def build(traces):
    from wmo.config import HarnessConfig
    from wmo.engine.build import build

    config = HarnessConfig(
        providers=[Mine.config], serve_provider="openai", gepa_budget=0, trace_adapter="chat-json"
    )
    build(config, file=traces, root=f"{ROOT}/models/orders", serve_provider=Mine())


def raised(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return type(error).__name__


def results():
    store = WorldModelStore(ROOT)
    world = WorldModel.load(str(store.resolve(None)), Mine())
    session = world.new_session("Find it.", EnvState(scratchpad="- new"), enrich=False)
    yield "step", world.step(session.id, LOOK)
    yield (
        "open loop",
        world.step_open_loop(
            session.id, Action(kind="message", content="Well?"), Observation(content="real")
        ),
    )
    world.seed_session(session.id, world.sample_steps(1))
    yield "score", world.score_session(session.id)
    yield "session", world.get_session(session.id)
    yield "usage", world.end_session(session.id)
    env = WorldModelEnv(world, score_on_close=True)
    yield "episode", run_episode(env, Clerk(), "Greet.")
    yield "last score", env.last_score
    yield "env usage", env.usage
    loaded, provider = load_world_model(store.resolve("orders"))
    yield "loaded", loaded.step(loaded.new_session().id, LOOK)
    yield "provider", provider.config
    yield "knowledge", world.knowledge
    yield "no session", raised(world.step, "nobody", LOOK)
    yield "no world", raised(store.resolve, "other")
    yield "bad name", raised(store.resolve, "../other")
    yield "closed env", raised(env.step, LOOK)


if sys.argv[4:]:
    build(sys.argv[4])
else:
    print(json.dumps(dict(results()), default=lambda model: model.model_dump(mode="json")))
