"""A world on disk. `world.json` names the build in use, so replacing it switches builds."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, Field

from wmo_core import Fidelity, UsageError, WorldInfo, read_text, write_whole
from wmo_world.database import damaged

FORMAT = 1
# What a build has learned from its traces. An earlier revision is learned again when it is opened.
REVISION = 2
MANIFEST = "world.json"
OLD_STEPS = "index/steps.jsonl"
_FIDELITY = "fidelity.json"


class Manifest(BaseModel):
    format: int = FORMAT
    revision: int = 1
    build: str = Field(pattern=r"^build-\w+$")
    info: WorldInfo


def holds_world(folder: Path) -> bool:
    return (folder / MANIFEST).exists() or (folder / OLD_STEPS).exists()


def is_old(folder: Path) -> bool:
    """Whether only world-model-optimizer 0.2.0 has built here."""
    return (folder / OLD_STEPS).exists() and not (folder / MANIFEST).exists()


def read_manifest(folder: Path) -> tuple[WorldInfo, Path, int]:
    """What the world is, the folder of its build, and that build's revision."""
    try:
        data = json.loads(read_text(folder / MANIFEST))
        if data["format"] > FORMAT:
            raise UsageError(
                f"the world at {folder} has the newer format {data['format']}, and this wmo reads "
                f"format {FORMAT}. Upgrade wmo, or build the world again."
            )
        manifest = Manifest.model_validate(data)
        build = folder / manifest.build
        if (build / _FIDELITY).exists():
            manifest.info.fidelity = Fidelity.model_validate_json(read_text(build / _FIDELITY))
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{MANIFEST} or {_FIDELITY} is unreadable") from error
    info = manifest.info.model_copy(update={"folder": folder, "name": folder.resolve().name})
    return info, build, manifest.revision


def save_fidelity(build: Path, fidelity: Fidelity) -> None:
    if build.is_dir():  # else a rebuild has made the figures stale
        with write_whole(build / _FIDELITY) as file:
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
            manifest = folder / MANIFEST
            published = manifest.exists() and build.name.encode() in manifest.read_bytes()
            for unused in set(folder.glob("build-*")) - {build} if published else [build]:
                shutil.rmtree(unused, ignore_errors=True)


def publish(build: Path, info: WorldInfo) -> None:
    manifest = Manifest(revision=REVISION, build=build.name, info=info)
    with write_whole(build.parent / MANIFEST) as file:
        file.write(manifest.model_dump_json(indent=2, exclude={"info": {"folder", "fidelity"}}))
