import json

import pytest

from wmo_core import Context, Observation, Step, Trace, Worlds


@pytest.fixture
def worlds():
    return Context().service(Worlds)


@pytest.fixture
def build(worlds):
    """A world of episodes, each a list of (action, result). A result may be an `Observation`."""

    def observation(result):
        if isinstance(result, Observation):
            return result
        text = result if isinstance(result, str) else json.dumps(result)
        return Observation(content=text, is_error=text.startswith("Error"))

    def build(*episodes, name="test", **options):
        traces = [
            Trace(
                trace_id=f"{name}-{n}",
                steps=[Step(action=a, observation=observation(r)) for a, r in steps],
            )
            for n, steps in enumerate(episodes)
        ]
        worlds.build(name, traces, **options)
        return worlds.open(name)

    return build


@pytest.fixture
def play():
    """Play actions in one episode. Returns the last answer's source and value."""

    def play(world, *actions):
        env = world.env()
        last = [env.step(action) for action in actions][-1]
        source = last.metadata["source"]
        return source if source == "unknown" else (source, last.value)

    return play
