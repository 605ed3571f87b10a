"""What the user chose for a world: its agent, and its variables' names. It outlives a build."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from wmo_core import (
    RecordedAgent,
    UsageError,
    WorldInfo,
    fill_prompt,
    read_text,
    suggest,
    write_whole,
)
from wmo_world.agents import renamed

_FILE = "choices.json"


class Choices(BaseModel):
    """The contents of `choices.json`.

    The agent is remembered by one of its prompts, since its rank may change with more traces.
    `variables` maps the name that wmo gave a variable to the user's.
    """

    prompt: str | None = None
    variables: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> "Choices":
        if not (folder / _FILE).exists():
            return cls()
        try:
            return cls.model_validate_json(read_text(folder / _FILE))
        except ValidationError as error:
            raise UsageError(f"{folder / _FILE} is damaged. Remove it.") from error

    def write(self, folder: Path) -> None:
        if self != Choices():
            with write_whole(folder / _FILE) as file:
                file.write(self.model_dump_json(indent=2))

    def update(
        self,
        agents: Sequence[RecordedAgent],
        sub_agents: Sequence[int],
        number: int | None,
        names: Mapping[str, str],
    ) -> None:
        """Take in new choices. `number` counts from 1, and `names` renames what is now shown."""
        if number is not None:
            if number > len(agents):
                raise UsageError(f"there is no agent {number}: the traces hold {len(agents)}.")
            self.prompt = commonest_prompt(agents[number - 1])
        learned = agents[self.index_in(agents, sub_agents)].variables
        shown = {self.variables.get(name, name): name for name in learned}
        known = {name: name for name in learned} | shown
        for old, new in names.items():
            if old not in known:
                raise UsageError(f'the prompt has no variable "{old}". {suggest(old, shown)}')
            self.variables[known[old]] = new

    def index_in(self, agents: Sequence[RecordedAgent], sub_agents: Sequence[int]) -> int:
        """The chosen agent's index or else, as when it has gone, the commonest that users met."""
        indexes = range(len(agents))
        for index in indexes:
            if self.prompt is not None and _had_any(agents, index, [self.prompt]):
                return index
        return next((index for index in indexes if index not in sub_agents), 0)

    def apply(
        self, agents: Sequence[RecordedAgent], sub_agents: Sequence[int], info: WorldInfo
    ) -> None:
        """Set the world's agents, with the chosen one as its default."""
        info.agents = list(agents)
        info.sub_agents = list(sub_agents)
        info.agent = self.index_in(agents, sub_agents)
        info.agents[info.agent] = renamed(agents[info.agent], self.variables)
        info.system_prompt = commonest_prompt(info.recorded_agent)


def sub_agents_among(agents: Sequence[RecordedAgent], users_prompts: Collection[str]) -> list[int]:
    """The indexes of the agents that had none of the prompts under which a user was served."""
    return [index for index in range(len(agents)) if not _had_any(agents, index, users_prompts)]


def _had_any(agents: Sequence[RecordedAgent], index: int, prompts: Collection[str]) -> bool:
    info = WorldInfo(name="", agents=list(agents), agent=index)
    return any(info.variables_of(prompt) is not None for prompt in prompts)


def commonest_prompt(agent: RecordedAgent) -> str:
    return fill_prompt(agent.template, agent.variables)
