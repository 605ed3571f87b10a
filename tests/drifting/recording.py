"""Run an agent in a real system for some days, and keep its logs and what was hidden from it."""

import copy
from dataclasses import dataclass
from itertools import count as numbers
from random import Random

from drifting.agents import ORIGINAL, respond
from drifting.turns import message_of, turns_logged
from wmo_core import Action

CONVERSATIONS_A_DAY = 10


@dataclass(frozen=True)
class Conversation:
    """A chat log, the system's state when it began, and what each of its turns called for."""

    scenario: object
    log: dict
    snapshot: dict
    duties: list

    @property
    def turns(self):
        return turns_logged(self.log["messages"])

    def restore(self):
        """The system as it was when the conversation began."""
        return self.scenario.system(self.snapshot)

    def is_right(self, turns):
        """The ground truth: whether each of these turns, made in the real system, does its duty."""
        system = self.restore()
        for turn, duty in zip(turns, self.duties[: len(turns)], strict=True):
            system.journal.clear()
            for step in turn.steps:
                system.step(step.action)
            if duty.fault(system.journal, turn.reply):
                return False
        return True


def record(scenario, count, seed=0, agent=ORIGINAL):
    """Conversations that follow each other in one system."""
    dice = Random(f"{scenario.name} {seed}")
    system = scenario.open(dice)
    conversations = []
    for number in range(count):
        if number % CONVERSATIONS_A_DAY == 0:
            system.sleep()
            scenario.overnight(system, dice)
        system.wait(dice.randint(300, 3000))
        snapshot = copy.deepcopy(system.state)
        messages, duties = _converse(system, agent, *scenario.visit(system, dice))
        log = {"id": f"{scenario.name}-{number:04}", "messages": messages, "tools": system.tools()}
        conversations.append(Conversation(scenario, log, snapshot, duties))
    return conversations


def _converse(system, agent, prompt, requests):
    messages, duties = [{"role": "system", "content": prompt}], []
    ids = (f"call_{number}" for number in numbers(1))
    for request in requests:
        duties.append(request.duty)
        messages.append({"role": "user", "content": request.text})
        while isinstance(said := respond(agent, messages), list):
            messages += _exchange(system, {"id": next(ids), **said[0]})
        messages.append({"role": "assistant", "content": said})
    return messages, duties


def _exchange(system, call):
    """The message that makes a call, and the one that answers it."""
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = system.step(Action.of(message_of(asking).tool_calls[0]))
    return [asking, {"role": "tool", "tool_call_id": call["id"], "content": result.content}]
