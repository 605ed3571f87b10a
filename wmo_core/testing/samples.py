"""A tiny shop: its world, its tasks, an agent, and the evidence of how that agent did."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wmo_core import (
    Action,
    Candidate,
    Context,
    EnvState,
    Episode,
    Evidence,
    Message,
    Model,
    Observation,
    Outcome,
    Step,
    Task,
    ToolCall,
    ToolSpec,
    Trace,
    steps_in,
)

PROMPT = "You work in a shop. Use the tools, then answer briefly."
FILES = {"SYSTEM.md": f"{PROMPT}\n", "config.toml": "[harness]\nmax_turns = 4\n"}

_ORDER = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
TOOLS = (
    ToolSpec(name="get_order", description="Show an order.", parameters=_ORDER, effect="read"),
    ToolSpec(name="cancel_order", description="Cancel it.", parameters=_ORDER, effect="write"),
)

# What the user says, the tool that answers it, the order, and the order's status afterwards.
_VISITS = (
    ("Please cancel order A1.", "cancel_order", "A1", "cancelled"),
    ("Where is my order B2?", "get_order", "B2", "shipped"),
    ("I no longer want C3.", "cancel_order", "C3", "cancelled"),
    ("Any news of D4? It is for Zoë.", "get_order", "D4", "packed"),
)


def sample_tasks() -> list[Task]:
    """Four tasks, each with its expected call, its required output and its reference messages."""
    tasks = []
    for instruction, tool, order, status in _VISITS:
        call = ToolCall(id=f"call_{order}", name=tool, arguments={"id": order})
        result = json.dumps({"id": order, "status": status})
        answer = f"Order {order} is {status}."
        reference = [
            Message(role="assistant", tool_calls=[call]),
            Message(role="tool", content=result, tool_call_id=call.id),
            Message(role="assistant", content=answer),
        ]
        task = Task(task_id=order, group=order, instruction=instruction, outputs=[status])
        task.expected, task.harmless, task.reference = [call], ["get_order"], reference
        task.gold = [f"The agent says that order {order} is {status}."]
        tasks.append(task)
    return tasks


def sample_episode(task: Task, *, good: bool = True) -> Episode:
    """An episode that follows the task's reference, or else one that gives up at once."""
    messages = task.reference if good else [Message(role="assistant", content="I cannot help.")]
    answer = messages[-1].content if messages else ""
    return Episode(messages=messages, steps=steps_in(messages), answer=answer)


def sample_candidate() -> Candidate:
    """The shop's harness."""
    return Candidate("sample", dict(FILES))


def sample_evidence(context: Context) -> Evidence:
    """An agent that looks orders up, and fails to cancel them."""
    tasks, outcomes = sample_tasks(), []
    for task, (_, tool, _, _) in zip(tasks, _VISITS, strict=True):
        good = tool == "get_order"
        episode, reason = sample_episode(task, good=good), "" if good else f"never called {tool}"
        outcomes.append(
            Outcome(task_id=task.task_id, score=float(good), reason=reason, episode=episode)
        )
    return Evidence(
        goal="Raise the score of this harness.",
        brief="The agent passes 2 of 4 tasks. It never calls cancel_order.",
        tasks=tasks,
        outcomes=outcomes,
        tools=TOOLS,
        focus=list(FILES),
        folder=context.folder("sample", "evidence").resolve(),
        memory=context.folder("sample", "memory").resolve(),
    )


class TinyWorld:
    """A `World` of four traces. It answers the calls in them, and any other is `unknown`."""

    name = "tiny"
    system_prompt = PROMPT
    tools = TOOLS

    def __init__(self, model: Model | None = None) -> None:
        self.model = model

    def traces(self, *, messages: bool = True) -> Iterator[Trace]:
        for task in sample_tasks():
            yield Trace(
                trace_id=task.task_id,
                task=task.instruction,
                messages=[Message(role="user", content=task.instruction), *task.reference],
                steps=steps_in(task.reference),
                system_prompt=PROMPT,
                tools=list(TOOLS),
                reward=1.0,
            )

    def env(self, earlier: Sequence[Step] = ()) -> "TinyEnv":
        steps = (step for trace in self.traces() for step in trace.steps)
        return TinyEnv({step.action.key(): step.observation.content for step in steps})


@dataclass
class TinyEnv:
    """`actions` are those of the episode so far."""

    answers: dict[str, str]
    actions: list[Action] = field(default_factory=list)

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        self.actions = []
        return seed_state or EnvState()

    def step(self, action: Action) -> Observation:
        self.actions.append(action)
        if (content := self.answers.get(action.key())) is None:
            return Observation(content="Unknown.", is_error=True, metadata={"source": "unknown"})
        return Observation(content=content, metadata={"source": "recorded"})

    def close(self) -> None:
        pass
