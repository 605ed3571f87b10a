"""What the pages show of the root's worlds."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wmo_core import (
    Context,
    DamagedWorld,
    InspectableWorlds,
    UsageError,
    WorldInfo,
    Worlds,
    fits,
)
from wmo_dashboard.next_steps import NextStep, for_world, in_root


@dataclass(frozen=True)
class WorldView:
    """One world, and by rung what it has `learned`."""

    info: WorldInfo
    learned: dict[str, list[str]]
    root: Path

    @property
    def next_steps(self) -> list[NextStep]:
        return in_root(for_world(self.info), self.root)


def every_world(context: Context) -> tuple[list[WorldInfo], list[DamagedWorld]]:
    """Those that can be read, and those that cannot."""
    with suppress(UsageError):  # the runs are worth showing without the plugin for worlds
        worlds = context.service(Worlds)
        found = worlds.survey() if fits(worlds, InspectableWorlds) else worlds.list()
        sound = [one for one in found if isinstance(one, WorldInfo)]
        return sound, [one for one in found if isinstance(one, DamagedWorld)]
    return [], []


def one_world(context: Context, name: str) -> WorldView | DamagedWorld:
    sound, damaged = every_world(context)
    for broken in damaged:
        if broken.name == name:
            return broken
    info = next((info for info in sound if info.name == name), None)
    if info is None:
        raise UsageError(f'there is no world "{name}".')
    worlds = context.service(Worlds)
    try:
        learned = worlds.learned(name) if fits(worlds, InspectableWorlds) else {}
        return WorldView(info, learned, context.root)
    except UsageError as error:
        return DamagedWorld(name=name, problem=str(error))
