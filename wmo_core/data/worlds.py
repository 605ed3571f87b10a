"""What a world is made of, and how right it is."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core.data.chat import ToolSpec
from wmo_core.data.traces import Action

__all__ = ["Agreement", "Fidelity", "Miss", "Tally", "WorldInfo"]


class Tally(BaseModel):
    """An answer is `exact` if it equals the real one as a JSON value, or else as text."""

    steps: int = 0
    answered: int = 0
    exact: int = 0


class Miss(BaseModel):
    """A wrong answer."""

    trace_id: str
    action: Action
    source: str
    expected: str
    got: str


class Agreement(BaseModel):
    """Held-out episodes played in the world and judged, against their real rewards."""

    episodes: int = 0
    agreed: int = 0
    unknown: int = 0
    agreed_without_unknown: int = 0


class Fidelity(Tally):
    """A world's answers to held-out steps. `by_source` counts steps, `unknown` ones too."""

    held_out: str = ""
    by_source: dict[str, int] = {}
    by_rung: dict[str, Tally] = {}
    by_tool: dict[str, Tally] = {}
    misses: list[Miss] = []
    agreement: Agreement | None = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class WorldInfo(BaseModel):
    """`calls` counts each tool's steps. `fidelity` is what `wmo eval` last found for this build."""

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
