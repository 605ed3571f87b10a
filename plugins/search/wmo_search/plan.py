"""What a run was asked to do, in the form that is saved so that it can resume."""

from typing import Literal

from pydantic import BaseModel, Field

from wmo_core import Json, Subject
from wmo_search.splits import Split

FORMAT = 1

Frontier = Literal["pareto_per_task", "argmax", "top_k", "epsilon_greedy", "softmax"]


class Options(BaseModel, allow_inf_nan=False):
    """The table `[service.search]` of `wmo.toml`. A description is also its flag's help."""

    proposer: list[str] = Field([], description="who proposes changes; repeat for several")
    proposer_model: str | None = Field(None, description="the proposers' model (the agent's)")
    batch: int = Field(1, ge=1, description="proposals in each round, which then race together")
    frontier: Frontier = Field("pareto_per_task", description="how the next parent is chosen")
    frontier_k: int = Field(5, ge=1, le=50, description="how many parents a strategy returns")
    epsilon: float = Field(0.1, ge=0, le=1, description="epsilon_greedy's share of random picks")
    temperature: float = Field(0.5, ge=0.01, le=10, description="softmax's temperature")
    task_floor: float = Field(0, ge=0, le=1, description="a task is won only above this score")

    max_candidates: int = Field(8, ge=0, description="stop after this many proposals")
    max_usd: float | None = Field(None, gt=0, description="never spend more dollars on models")
    max_rollouts: int | None = Field(None, ge=1, description="the most episodes or benchmark runs")
    max_seconds: float | None = Field(None, gt=0, description="start no new work after this long")
    max_tasks: int | None = Field(None, ge=2, description="use only this many of the tasks")

    alpha: float = Field(0.05, ge=1e-6, le=0.4, description="the run's chance of a false win")
    objective: Literal["score", "cost"] = Field("score", description="cost: cheaper and no worse")
    margin: float = Field(0.1, ge=0.01, le=0.9, description="the score that cost may give up")
    k: int = Field(1, ge=1, description="episodes of each task")
    screen_tasks: int = Field(100, ge=1, description="the most validation tasks in a race")
    max_pairs: int = Field(40, ge=1, description="the most pairs of benchmark runs in a proof")
    deterministic: bool = Field(False, description="trust one run of a command benchmark")

    rng_seed: int | None = Field(None, description="make the search's choices repeatable")
    concurrency: int | None = Field(
        None, ge=1, description="episodes (8) or benchmark runs (1) at once"
    )
    backend: str | None = Field(None, description="where candidates run")
    timeout: float | None = Field(
        None, gt=0, description="seconds for one episode or benchmark run"
    )
    allow_unsandboxed: bool = Field(False, description="run a model's code even with no sandbox")

    @property
    def tolerance(self) -> float:
        """How much score a champion may lose."""
        return self.margin if self.objective == "cost" else 0.0


class Plan(BaseModel):
    """`challenger` is set where there is no search; its benchmark also gets `challenger_options`.

    `finalists` went to a proof, and the last is still in it while `proving`. `barren` pairs a
    parent with a proposer that has no more ideas for it. `void` numbers the saved errors that were
    no candidate's fault, and whose cause the user has since mended.
    """

    format: int = FORMAT
    subject: Subject
    options: Options
    split: Split = Split()
    challenger: str | None = None
    challenger_options: Json = {}
    finalists: list[str] = []
    proving: bool = False
    verdict: str = ""
    void: set[int] = set()
    barren: list[tuple[str, str]] = []
