"""The real systems, for `wmo run --env drifting.real:NAME`."""

import json
from functools import partial
from pathlib import Path

from drifting.scenarios import SCENARIOS
from wmo_core import EnvState

SNAPSHOTS = Path("snapshots")


def save_snapshots(conversations, folder):
    """Leave the snapshots where `RealEnv` finds them, if wmo runs in that folder."""
    (folder / SNAPSHOTS).mkdir(exist_ok=True)
    for conversation in conversations:
        path = folder / SNAPSHOTS / f"{conversation.log['id']}.json"
        path.write_text(json.dumps(conversation.snapshot))


class RealEnv:
    """A system that starts each episode as it was when the task's conversation began."""

    def __init__(self, scenario):
        self.scenario = scenario

    def set_task(self, task):
        self.snapshot = json.loads((SNAPSHOTS / f"{task.metadata['trace']}.json").read_text())

    def reset(self, task=None, seed_state=None):
        self.system = self.scenario.system(self.snapshot)
        return EnvState()

    def step(self, action):
        return self.system.step(action)

    def close(self):
        pass


clinic = partial(RealEnv, SCENARIOS["clinic"])
helpdesk = partial(RealEnv, SCENARIOS["helpdesk"])
