"""A world on disk. `world.json` names the build in use, so replacing it switches builds."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

from pydantic import BaseModel, Field

from wmo_core import Fidelity, UsageError, WorldInfo, read_text, write_whole
from wmo_world.database import damaged

FORMAT = 1
# What a build has learned from its traces. An earlier revision is learned again when it is opened.
REVISION = 2
MANIFEST = "world.json"
TRACES = "traces.db"
OLD_STEPS = "index/steps.jsonl"
_FIDELITY = "fidelity.json"
_OTHER_FIDELITY = "other-fidelity.json"


class Manifest(BaseModel):
    """The contents of `world.json`."""

    format: int = FORMAT
    revision: int = 1
    build: str = Field(pattern=r"^build-\w+$")
    info: WorldInfo


class Build(NamedTuple):
    """One build of a world: what the world is, the build's folder, and its revision."""

    info: WorldInfo
    path: Path
    revision: int

    @property
    def is_current(self) -> bool:
        return self.revision >= REVISION


def holds_world(folder: Path) -> bool:
    return (folder / MANIFEST).exists() or (folder / OLD_STEPS).exists()


def is_old(folder: Path) -> bool:
    """Whether only world-model-optimizer 0.2.0 has built here."""
    return (folder / OLD_STEPS).exists() and not (folder / MANIFEST).exists()


def read_manifest(folder: Path) -> Build:
    """The build that is in use."""
    try:
        data = json.loads(read_text(folder / MANIFEST))
        if data["format"] > FORMAT:
            raise UsageError(
                f"the world at {folder} has the newer format {data['format']}, and this wmo reads "
                f"format {FORMAT}. Upgrade wmo, or build the world again."
            )
        manifest = Manifest.model_validate(data)
        build = folder / manifest.build
        _read_fidelity(build, manifest.info)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{MANIFEST} or {_FIDELITY} is unreadable") from error
    info = manifest.info.model_copy(update={"folder": folder, "name": folder.resolve().name})
    return Build(info, build, manifest.revision)


def _read_fidelity(build: Path, info: WorldInfo) -> None:
    own, other = (
        Fidelity.model_validate_json(read_text(path)) if path.exists() else None
        for path in (build / _FIDELITY, build / _OTHER_FIDELITY)
    )
    # The first release saved any model's figures as the world's own.
    if own and not info.model and own.by_rung.keys() & {"model", "program"}:
        other = other or own.model_copy(update={"model": own.model or "a model"})
        own = None
    info.fidelity, info.other_fidelity = own, other


def require_its_traces(build: Build) -> None:
    """A check that is cheap enough for a list of worlds. Opening one checks the rest."""
    if not (build.path / TRACES).is_file() or not (build.path / TRACES).stat().st_size:
        raise damaged(build.info.folder, f"{TRACES} is missing or empty")


def save_fidelity(build: Path, fidelity: Fidelity, *, is_its_own: bool = True) -> None:
    """Figures that were got with another model are kept apart from the world's own."""
    if build.is_dir():  # else a rebuild has made the figures stale
        with write_whole(build / (_FIDELITY if is_its_own else _OTHER_FIDELITY)) as file:
            file.write(fidelity.model_dump_json(indent=2))


@contextmanager
def new_build(folder: Path, wait: float = 0) -> Iterator[Path]:
    """An empty folder for a build, which is removed unless `publish` made it the one in use."""
    if not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write in {folder}. Copy it to a place where you can.")
    with closing(sqlite3.connect(folder / ".lock", timeout=wait)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")  # a lock that every system frees when its owner dies
        except sqlite3.OperationalError as error:
            message = f"the world {folder.name} is being built already. Wait for that to end."
            raise UsageError(message) from error
        build = folder / f"build-{uuid4().hex[:12]}"
        build.mkdir()
        try:
            yield build
        finally:
            for unused in _unused_builds(build):
                shutil.rmtree(unused, ignore_errors=True)


def _unused_builds(build: Path) -> set[Path]:
    """All the others if this build was published, and else this one."""
    manifest = build.parent / MANIFEST
    if manifest.exists() and build.name.encode() in manifest.read_bytes():
        return set(build.parent.glob("build-*")) - {build}
    return {build}


def scratch_folder() -> TemporaryDirectory[str]:
    """A folder for a build that is never saved. It is removed when nothing refers to it."""
    return TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True)


def publish(build: Path, info: WorldInfo) -> None:
    manifest = Manifest(revision=REVISION, build=build.name, info=info)
    with write_whole(build.parent / MANIFEST) as file:
        kept_apart = {"folder", "fidelity", "other_fidelity"}
        file.write(manifest.model_dump_json(indent=2, exclude={"info": kept_apart}))
