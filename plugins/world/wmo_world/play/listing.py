"""`wmo list`."""

from argparse import ArgumentParser, Namespace

from wmo_core import (
    Context,
    DamagedWorld,
    InspectableWorlds,
    Report,
    WorldInfo,
    Worlds,
    fits,
    table,
)

_COLUMNS = ("world", "traces", "steps", "tools", "model", "built", "fidelity")
_FIELDS = {"name", "folder", "traces", "steps", "model", "built"}


class ListCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        """It takes no arguments."""

    def run(self, args: Namespace) -> Report:
        store = self._context.service(Worlds)
        worlds = store.list()
        every = store.survey() if fits(store, InspectableWorlds) else worlds
        if not every:
            advice = "Build one: wmo build --file TRACES --name NAME"
            return Report([], f"There is no world in {self._context.root}. {advice}")
        rows = [_row(world) for world in every]
        return Report([_data(info) for info in worlds], table([_COLUMNS, *rows]))


def _data(info: WorldInfo) -> dict[str, object]:
    fidelity = None
    if info.fidelity:
        fidelity = info.fidelity.model_dump(include={"steps", "answered", "exact"})
    plain = info.model_dump(mode="json", include=_FIELDS)
    return plain | {"tools": len(info.tools), "fidelity": fidelity}


def _row(info: WorldInfo | DamagedWorld) -> tuple[object, ...]:
    if isinstance(info, DamagedWorld):
        return info.name, "-", "-", "-", "-", "-", "cannot be read"
    fidelity = "not measured: run wmo eval"
    if found := info.fidelity:
        fidelity = f"{found.answered:,} of {found.steps:,} answered, {found.exact:,} exact"
    built = f"{info.built.astimezone():%Y-%m-%d %H:%M}"
    counts = f"{info.traces:,}", f"{info.steps:,}", len(info.tools)
    return info.name, *counts, info.model or "none", built, fidelity
