"""The public airline runs."""

from collections import Counter

import pytest

from wmo_core import Context, Ingest, Session


@pytest.fixture(scope="module")
def traces(shared, tmp_path_factory):
    ingest = Context(tmp_path_factory.mktemp("root")).service(Ingest)
    return list(ingest.read([str(shared / "tau-bench/gpt-4o-airline.json")]))


def held_out(worlds, traces, is_held_out):
    worlds.build("airline", [trace for trace in traces if not is_held_out(trace)])
    world, counts = worlds.open(), Counter()
    for trace in filter(is_held_out, traces):
        for index, step in enumerate(trace.steps):
            given = world.answer(step.action, Session(id="", history=trace.steps[:index]))
            answered = given.metadata["source"] not in ("unknown", "assumed")
            counts.update(
                steps=1, answered=answered, exact=answered and given.matches(step.observation)
            )
    return counts


def test_every_recorded_call_gets_its_own_result(wmo, worlds, shared):
    built = wmo("build", "--file", shared / "tau-bench/gpt-4o-airline.json", "--json").json
    assert (built["traces"], built["steps"], built["tools"]) == (200, 1164, 14)
    world = worlds.open()
    for trace in world.traces():
        env = world.env()
        for step in trace.steps:
            given = env.step(step.action)
            assert (given.content, given.is_error) == (
                step.observation.content,
                step.observation.is_error,
            )
    real = wmo("eval", "--json").json["agreement"]
    assert real["agreed"] >= 0.9 * real["episodes"] > real["episodes"] - real["unknown"] > 0


def test_each_trial_held_out_in_turn(worlds, traces):
    parts = (held_out(worlds, traces, lambda t, n=n: t.metadata["trial"] == n) for n in range(4))
    counts = sum(parts, Counter())
    assert counts["steps"] == 1164
    assert counts["answered"] >= 0.85 * counts["steps"]
    assert counts["exact"] >= 0.99 * counts["answered"]


def test_tasks_that_were_never_seen(worlds, traces):
    counts = held_out(worlds, traces, lambda trace: int(trace.group) % 4 == 3)
    assert counts["answered"] >= 0.44 * counts["steps"] > 0
    assert counts["exact"] >= 0.99 * counts["answered"]
