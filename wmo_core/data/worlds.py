"""What a world is made of, and how right it is."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, runtime_checkable

from pydantic import BaseModel, Field

from wmo_core.data.chat import ToolSpec
from wmo_core.data.prompts import RecordedAgent
from wmo_core.data.traces import Action


class Tally(BaseModel):
    """Counts of a world's answers to recorded steps.

    An answer is `exact` if it equals the real one as a JSON value, or else as text. `assumed`
    answers are not among the `answered`. One is right if it differs from the real one only in the
    fields that it named as guessed.
    """

    steps: int = 0
    answered: int = 0
    exact: int = 0
    assumed: int = 0
    assumed_right: int = 0


class Miss(BaseModel):
    """A wrong answer."""

    trace_id: str
    action: Action
    source: str
    expected: str
    got: str


class UnansweredCall(BaseModel):
    """A call that a world had no answer to, and how many `times` it was made."""

    trace_id: str
    action: Action
    times: int = 1


class Agreement(BaseModel):
    """Held-out episodes played in the world and judged, against their real rewards."""

    episodes: int = 0
    agreed: int = 0
    unknown: int = 0
    agreed_without_unknown: int = 0


class Fidelity(Tally):
    """A world's answers to held-out steps. `by_source` counts steps, `unknown` ones too.

    `model` is the one that the world could call. `unanswered` holds a few calls to each tool.
    """

    held_out: str = ""
    by_source: dict[str, int] = {}
    by_rung: dict[str, Tally] = {}
    by_tool: dict[str, Tally] = {}
    misses: list[Miss] = []
    unanswered: list[UnansweredCall] = []
    model: str | None = None
    agreement: Agreement | None = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class DamagedWorld(BaseModel):
    """A world that is there and cannot be read. The `problem` says what to do about it."""

    name: str
    problem: str


class _AnyWorld(Protocol):
    """What every `World` tells of itself."""

    @property
    def name(self) -> str: ...

    @property
    def system_prompt(self) -> str: ...

    @property
    def tools(self) -> Sequence[ToolSpec]: ...


@runtime_checkable
class _WorldWithInfo(Protocol):
    """A `SavedWorld`, or a third party's world whose `info` may be something else."""

    @property
    def info(self) -> object: ...


class WorldInfo(BaseModel):
    """What is known of a world without opening it.

    `calls` counts each tool's steps. `fidelity` is what `wmo eval` last found for this build,
    and `other_fidelity` what it last found with another model than the world's own, or with none.
    `agents` are those in its traces, the commonest first, and `agent` is the place of the one in
    use. `sub_agents` are the places of those that only other agents spoke to, and
    `delegating_tools` ran a sub-agent that made calls. `free_text` and `unordered` name arguments
    as `TOOL.ARGUMENT`, as a task's do.
    """

    name: str
    folder: Path = Path()
    traces: int = 0
    steps: int = 0
    tools: list[ToolSpec] = []
    calls: dict[str, int] = {}
    rungs: list[str] = []
    system_prompt: str = ""
    model: str | None = None
    built: datetime = Field(default_factory=lambda: datetime.now(UTC))
    fidelity: Fidelity | None = None
    other_fidelity: Fidelity | None = None
    agents: list[RecordedAgent] = []
    agent: int = 0
    sub_agents: list[int] = []
    delegating_tools: list[str] = []
    free_text: list[str] = []
    unordered: list[str] = []

    @classmethod
    def of(cls, world: _AnyWorld) -> "WorldInfo":
        """A saved world's own, or as much as any other world tells."""
        if isinstance(world, _WorldWithInfo) and isinstance(world.info, cls):
            return world.info
        return cls(name=world.name, tools=list(world.tools), system_prompt=world.system_prompt)

    @property
    def recorded_agent(self) -> RecordedAgent:
        """The agent that `default` names."""
        if not self.agents:
            return RecordedAgent(template=self.system_prompt, traces=self.traces)
        return self.agents[self.agent]

    def variables_of(self, prompt: str) -> dict[str, str] | None:
        """A recorded prompt's variables, or None if it is the prompt of another agent."""
        fitting = [agent for agent in self.agents if agent.variables_in(prompt) is not None]
        if not fitting:
            return None if len(self.agents) > 1 else {}
        # A placeholder can swallow another agent's sentence, so the most fixed text decides.
        nearest = max(fitting, key=lambda agent: len("".join(agent.fixed_parts)))
        return nearest.variables_in(prompt) if nearest is self.recorded_agent else None
