"""Check a world's answers, by making the same calls in the real system."""

from dataclasses import dataclass

from wmo_core import Action, Observation, steps_in


@dataclass(frozen=True)
class Answer:
    """What the world and the real system said to one call."""

    trace: str
    action: Action
    world: Observation
    real: Observation

    @property
    def source(self):
        return self.world.metadata.get("source", "unknown")

    @property
    def is_exact(self):
        return self.world.matches(self.real)

    @property
    def agrees_on_refusal(self):
        return self.world.failed == self.real.failed


def replay(conversation, task, episode):
    """An `Answer` for each of the episode's calls.

    Where a write got another id from the world than from the real system, later calls to the real
    system use the real id, as an agent there would.
    """
    system, fresh_id = conversation.restore(), conversation.scenario.fresh_id
    for step in steps_in(task.history):
        system.step(step.action)
    answers, real_ids = [], {}
    for step in episode.steps:
        writes_before = len(system.journal)
        real = system.step(_renamed(step.action, real_ids))
        if len(system.journal) > writes_before:
            ids = fresh_id.findall(step.observation.content), fresh_id.findall(real.content)
            real_ids.update(zip(*ids, strict=False))
        answers.append(Answer(conversation.log["id"], step.action, step.observation, real))
    return answers


def _renamed(action, real_ids):
    arguments = {
        name: real_ids.get(value, value) if isinstance(value, str) else value
        for name, value in action.arguments.items()
    }
    return action.model_copy(update={"arguments": arguments})
