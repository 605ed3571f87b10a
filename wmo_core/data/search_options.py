"""What a user may ask of a run. A field is also a flag, and its description is that flag's help."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field

from wmo_core.data.parsing import parse
from wmo_core.model_names import LARGE_MODEL

Specs = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class _Options(BaseModel, extra="forbid", allow_inf_nan=False):
    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """The options among these parsed flags. A flag that is None was not given."""
        own = {name: flags[name] for name in cls.model_fields if flags.get(name) is not None}
        return parse(cls, own, "the flags")


class SearchOptions(_Options):
    """How to search and to prove. What is not set here comes from `[service.search]`."""

    proposer: Specs = Field(default=[], description="who proposes changes; repeat for several")
    proposer_model: str | None = Field(
        default=None, description="the proposers' model (the agent's)"
    )
    batch: int = Field(
        default=1, ge=1, description="proposals in each round, which then race together"
    )
    frontier: str = Field(default="pareto_per_task", description="how the next parent is chosen")
    frontier_k: int = Field(
        default=5, ge=1, le=50, description="how many parents a strategy draws from"
    )
    epsilon: float = Field(
        default=0.1, ge=0, le=1, description="epsilon_greedy's share of random picks"
    )
    temperature: float = Field(default=0.5, ge=0.01, le=10, description="softmax's temperature")
    task_floor: float = Field(
        default=0, ge=0, le=1, description="a task is won only above this score"
    )

    max_candidates: int = Field(default=8, ge=0, description="stop after this many proposals")
    max_usd: float | None = Field(
        default=None, gt=0, description="never spend more dollars on models"
    )
    max_rollouts: int | None = Field(
        default=None, ge=1, description="the most episodes or benchmark runs"
    )
    max_seconds: float | None = Field(
        default=None, gt=0, description="start no new work after this long"
    )
    max_tasks: int | None = Field(default=None, ge=2, description="use only this many of the tasks")

    alpha: float = Field(
        default=0.05, ge=1e-6, le=0.4, description="the run's chance of a false win"
    )
    objective: Literal["score", "cost"] = Field(
        default="score", description="cost: cheaper and no worse"
    )
    margin: float = Field(
        default=0.1, ge=0.01, le=0.9, description="the loss that counts as no worse, as a share"
    )
    k: int = Field(
        default=1, ge=1, description="episodes of each task, unless noise calls for more"
    )
    screen_tasks: int = Field(default=100, ge=1, description="the most validation tasks in a race")
    max_pairs: int = Field(
        default=40, ge=1, description="the most pairs of benchmark runs in a proof"
    )
    deterministic: bool = Field(default=False, description="trust one run of a command benchmark")
    rng_seed: int | None = Field(default=None, description="make the search's choices repeatable")

    concurrency: int | None = Field(
        default=None, ge=1, description="episodes (8) or benchmark runs (1) at once"
    )
    backend: str | None = Field(default=None, description="where candidates run")
    timeout: float | None = Field(
        default=None, gt=0, description="seconds for one episode or benchmark run"
    )
    allow_unsandboxed: bool = Field(
        default=False, description="run a model's code even with no sandbox"
    )

    @property
    def tolerance(self) -> float:
        """How much score a champion may lose."""
        return self.margin if self.objective == "cost" else 0.0

    def over(self, defaults: "SearchOptions") -> "SearchOptions":
        """The `defaults`, with each option that was set here in place of theirs."""
        return defaults.model_copy(update=self.model_dump(exclude_unset=True))


class TaskOptions(_Options):
    """Which tasks an agent plays, where, with which models, and who judges it."""

    world: str | None = None
    model: str | None = Field(default=None, description=f"the agent's model, such as {LARGE_MODEL}")
    tasks: Path | None = Field(default=None, description="default: cut from the world's traces")
    judge: Specs = Field(default=[], description="repeat it, and the lowest score counts")
    user_model: str | None = Field(
        default=None, description="who plays the user (default: --model)"
    )
    judge_model: str | None = Field(
        default=None, description="the judges' model (default: --model)"
    )
    env: str | None = Field(default=None, description="a real environment; MODULE:NAME works too")
    benchmark: str | None = Field(
        default=None, description="a benchmark to use in place of the world's"
    )
    finding: str | None = Field(
        default=None, min_length=1, description="aim at one finding, with passed traces as guards"
    )


class AgentOptions(_Options):
    """How the user's own agent is run. What is not set here comes from `[service.agents]`."""

    python: Path | None = Field(
        default=None, description="its Python (the active environment's, or .venv's)"
    )
    live: Specs = Field(
        default=[], description="read-only tools that really run if the world has no answer"
    )
    delegate: Specs = Field(
        default=[], description="tools that hand work to another agent, and so really run"
    )
    link: Specs = Field(default=[], description="paths that it needs and that git does not track")


class Comparison(TaskOptions, AgentOptions):
    """What the user has, `a`, against what might replace it, `b`.

    Where the two `are_models`, each runs `agent`. Two commits run that too if it is the user's
    own, and otherwise the command `benchmark`.
    """

    a: str
    b: str
    are_models: bool = False
    agent: str = "default"
    gate: Specs = []
    metric: Literal["max", "min"] | None = None
    score: str | None = None
    require: Literal["better", "no-worse"] | None = None
    fail_on_regression: bool = False
