"""A small world with state: lockers that can be looked into and filled."""

import json

from wmo_core import Action, Context, Observation, Step, Trace, Worlds


def look(locker):
    return Action(kind="tool_call", name="get_locker", arguments={"id": locker})


def fill(locker, item):
    return Action(kind="tool_call", name="update_locker", arguments={"id": locker, "item": item})


def holding(locker, item):
    return json.dumps({"id": locker, "item": item})


def traces(count=12):
    for number in range(count):
        locker, item = f"L{number}", f"parcel {number}"
        calls = [(look(locker), "nothing"), (fill(locker, item), item), (look(locker), item)]
        steps = [
            Step(action=action, observation=Observation(content=holding(locker, inside)))
            for action, inside in calls
        ]
        yield Trace(trace_id=locker, task=f"Put {item} in {locker}.", steps=steps)


def build(root=".wmo", name="lockers", *, count=12, model=None):
    return Context(root).service(Worlds).build(name, traces(count), model=model)
