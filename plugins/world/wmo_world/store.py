"""The `Worlds` service: build worlds under the root, and open them."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, Field

from wmo_core import (
    Context,
    Json,
    Model,
    Simulator,
    ToolSpec,
    Trace,
    UsageError,
    WorldInfo,
    Worlds,
    describe,
    suggest,
)
from wmo_world import folders
from wmo_world.agents import learn_agents
from wmo_world.archive import Archive, Census, write_archive
from wmo_world.choices import Choices
from wmo_world.database import damaged
from wmo_world.effects import learn_effects
from wmo_world.free_text import learn_free_text
from wmo_world.list_order import learn_unordered
from wmo_world.old_format import old_traces
from wmo_world.tool_names import Effect
from wmo_world.world import LadderWorld

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
# Evidence comes first and guesses last. Other plugins' rungs stand in between.
_RANK = {"recorded": -2, "rule": -1, "program": 1, "assumed": 2, "model": 3}
# The rungs that are learned from the traces alone, and so at no cost.
_FREE_RUNGS = ("recorded", "rule", "assumed", "model")


class WorldStore:
    class Options(BaseModel):
        effects: dict[str, Effect] = Field({}, description="What a tool does, by its name.")
        free_text: dict[str, bool] = Field({}, description="Whether TOOL.ARGUMENT is free text.")
        unordered: dict[str, bool] = Field({}, description="Whether a list's order is free.")
        rungs: list[str] | None = Field(None, description="The ladder, from first to last.")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._home = context.root / "models"
        self._scratch: dict[Path, tuple[WorldInfo, TemporaryDirectory[str]]] = {}

    def list(self) -> Sequence[WorldInfo]:
        found = []
        for name in self._names():
            try:
                found.append(self._built(self._home / name)[0])
            except UsageError as error:
                self._context.log.warning(str(error))
        return found

    def open(
        self, name: str | Path | None = None, *, model: Model | str | Literal[False] | None = None
    ) -> LadderWorld:
        info, build = self._built(self._find(name))
        world = LadderWorld(info, build, self._model(info.model if model is None else model))
        for rung, simulator in self._rungs().items():
            if rung not in info.rungs:
                self._context.log.warning(
                    f"the {rung} rung will join {info.name} when it is rebuilt"
                )
                continue
            try:
                simulator.load(world, build / rung)
            except (OSError, ValueError) as error:
                raise damaged(build / rung, describe(error)[:200]) from error
            world.rungs[rung] = simulator
        return world

    def build(
        self,
        name: str,
        traces: Iterable[Trace],
        *,
        model: str | None = None,
        add: bool = False,
        agent: int | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> WorldInfo:
        """`agent` picks one of the traces' agents, from 1, and `variables` renames its own."""
        if not _NAME.fullmatch(name):
            raise UsageError(
                f'"{name}" cannot name a world. Use letters, digits, ".", "_" and "-", '
                "and begin with a letter or digit."
            )
        old = self.open(name, model=False) if add else None
        model = model or (old.info.model if old else None)
        ready = self._model(model)
        folder = old.info.folder if old else self._context.folder("models", name)
        with folders.new_build(folder) as build:
            known = self.open(name, model=False).traces() if add else ()
            info = WorldInfo(name=name, folder=folder, model=model)
            census = _archived(build, traces, known)
            agents, choices = learn_agents([*census.prompts.values()]), Choices.read(folder)
            choices.update(agents, agent, variables or {})
            choices.apply(agents, info)
            self._learn(info, build, census, ready)
            choices.write(folder)
            folders.publish(build, info)
        return info

    def trial(self, like: LadderWorld, traces: Iterable[Trace]) -> LadderWorld:
        """A world with the same model and prompt but other traces, which is never saved."""
        scratch = TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True)
        info = WorldInfo(name=like.name, folder=like.info.folder)
        world = self._learn_from(info, Path(scratch.name), traces, like.model)
        world.scratch = scratch
        return world

    def _built(self, folder: Path) -> tuple[WorldInfo, Path]:
        """A world of 0.2.0 is built on first use, beside its own files, which stay as they are."""
        if folders.is_old(folder):
            with folders.new_build(folder, wait=600) as build:
                if folders.is_old(folder):
                    info = WorldInfo(name=folder.name, folder=folder)
                    self._learn_from(info, build, old_traces(folder), None)
                    folders.publish(build, info)
        info, build, revision = folders.read_manifest(folder)
        if revision >= folders.REVISION:
            return info, build
        if not os.access(folder, os.W_OK):
            return self._relearned_aside(info, build)
        with folders.new_build(folder, wait=600) as new:
            info, build, revision = folders.read_manifest(folder)  # another process may be done
            if revision < folders.REVISION:
                self._relearn(info, build, new)
                folders.publish(new, info)
        return folders.read_manifest(folder)[:2]

    def _relearned_aside(self, info: WorldInfo, old: Path) -> tuple[WorldInfo, Path]:
        """For a folder that cannot be written, in one that lasts as long as this process."""
        if old not in self._scratch:
            scratch = TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True)
            self._relearn(info, old, Path(scratch.name))
            self._scratch[old] = info, scratch
        info, scratch = self._scratch[old]
        return info, Path(scratch.name)

    def _relearn(self, info: WorldInfo, old: Path, new: Path) -> None:
        """Learn an earlier revision's traces again. What a model was paid for is carried over."""
        self._context.say(f"Updating the world {info.name}", passing=True)
        kept = [rung for rung in info.rungs if rung not in _FREE_RUNGS]
        for rung in kept:
            shutil.copytree(old / rung, new / rung)
        if info.fidelity:
            folders.save_fidelity(new, info.fidelity)
        self._learn_from(info, new, Archive(old / "traces.db").traces(), None, kept)
        info.rungs += [rung for rung in kept if rung not in info.rungs]

    def _learn_from(
        self,
        info: WorldInfo,
        build: Path,
        traces: Iterable[Trace],
        model: Model | None,
        kept: Sequence[str] | None = None,
    ) -> LadderWorld:
        census = _archived(build, traces, ())
        Choices.read(info.folder).apply(learn_agents([*census.prompts.values()]), info)
        return self._learn(info, build, census, model, kept)

    def _learn(
        self,
        info: WorldInfo,
        build: Path,
        census: Census,
        model: Model | None,
        kept: Sequence[str] | None = None,
    ) -> LadderWorld:
        """With `kept` rungs, which are in the build already, only the free ones are learned."""
        info.traces, info.steps, info.calls = census.traces, census.steps, dict(census.calls)
        world = LadderWorld(info, build, model)
        info.tools = [*self._tools(census, world)]
        options = self._context.options
        free_text = learn_free_text(world.sampled_traces, info.tools)
        info.free_text = _overruled(free_text, options.free_text)
        info.unordered = _overruled(learn_unordered(world.sample), options.unordered)
        for name, rung in self._rungs().items():
            if kept is not None and name not in _FREE_RUNGS:
                continue
            self._context.say(f"Learning the {name} rung", passing=True)
            (build / name).mkdir()
            rung.learn(world, build / name)
            rung.load(world, build / name)
            world.rungs[name] = rung
        info.rungs = [*world.rungs]
        return world

    def _tools(self, census: Census, world: LadderWorld) -> Sequence[ToolSpec]:
        episodes = world.sample
        specs = dict(census.tools)
        for name in census.calls.keys() - specs.keys():
            calls = (call for _, episode in episodes for call in episode if call.tool == name)
            fields: Json = {field: {} for call in calls for field in call.action.arguments}
            schema = {"type": "object", "properties": fields}
            specs[name] = ToolSpec(name=name, parameters=schema, inferred=True)
        declared = {name: spec.effect for name, spec in specs.items() if spec.effect}
        message = ToolSpec(name="")
        declared |= self._context.options.effects
        effects = learn_effects([message, *specs.values()], episodes, declared)
        return [specs[name].model_copy(update={"effect": effects[name]}) for name in sorted(specs)]

    def _rungs(self) -> dict[str, Simulator]:
        if (specs := self._context.options.rungs) is not None:
            return {re.split(r"[:/]", s)[-1]: self._context.create(Simulator, s) for s in specs}
        rungs = self._context.every(Simulator)
        return {name: rungs[name] for name in sorted(rungs, key=lambda name: _RANK.get(name, 0))}

    def _model(self, model: Model | str | Literal[False] | None) -> Model | None:
        return self._context.model(model, role="world") if isinstance(model, str) else model or None

    def _names(self) -> Sequence[str]:
        return sorted(path.name for path in self._home.glob("*") if folders.holds_world(path))

    def _find(self, name: str | Path | None) -> Path:
        names = self._names()
        if name in names or (name is None and len(names) == 1):
            return self._home / (name or names[0])
        if name is not None and folders.holds_world(Path(name)):
            return Path(name)
        if not names:
            wanted = "no world" if name is None else f'no world "{name}"'
            raise UsageError(
                f"there is {wanted} in {self._context.root}. "
                "Build one: wmo build --file TRACES --name NAME"
            )
        if name is None:
            raise UsageError(f"there are several worlds. Name one of: {', '.join(names)}.")
        raise UsageError(f'unknown world "{name}". {suggest(str(name), names)}')


def _archived(build: Path, traces: Iterable[Trace], known: Iterable[Trace]) -> Census:
    census = write_archive(build / "traces.db", traces, known)
    if not census.traces:
        raise UsageError("there are no traces to build a world from. Check the files.")
    return census


def _overruled(learned: Sequence[str], chosen: Mapping[str, bool]) -> list[str]:
    return sorted(name for name in {*learned, *chosen} if chosen.get(name, True))


def own_store(context: Context) -> WorldStore:
    """The service, for the commands that need more of it than its protocol offers."""
    if not isinstance(store := context.service(Worlds), WorldStore):
        raise UsageError("another plugin keeps the worlds, and this command cannot read them.")
    return store
