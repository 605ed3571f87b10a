"""The routes that build a world from an uploaded file."""

import json
import re
import shutil
import threading
from argparse import Namespace
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO, Literal
from uuid import uuid4

import anyio
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from wmo_core import Context, Ingest, Json, UsageError, Worlds, describe
from wmo_serve.catalog import WORLD_NAME, Catalog
from wmo_serve.guard import UPLOADS

_KEPT_UPLOADS, _KEPT_BUILDS, _AT_ONCE = 16, 1000, 4
_MODEL_NAME = re.compile(r"(?!.{200})\w[\w.:-]*(/\w[\w.:-]*)*", re.ASCII)


class NewBuild(BaseModel):
    name: str
    file: str
    title: str = ""
    description: str = ""
    tags: list[str] = []
    provider: str | None = None
    model: str | None = None


class Build(BaseModel):
    build_id: str = Field(default_factory=lambda: uuid4().hex)
    name: str
    status: Literal["running", "succeeded", "failed"] = "running"
    error: str | None = None
    events: list[Json] = []
    file: Path = Field(exclude=True)


class Builds:
    """The uploads and the builds of one server. Each build runs in a thread of its own."""

    def __init__(self, context: Context, catalog: Catalog, folder: Path, flags: Namespace) -> None:
        self._context, self._catalog, self._folder, self._flags = context, catalog, folder, flags
        # A client's text is only ever a key here, so no request can name a path.
        self._uploads: dict[str, Path] = {}
        self._builds: dict[str, Build] = {}
        self._lock = threading.Lock()

    async def upload(self, request: Request) -> Response:
        async with request.form(max_files=1, max_fields=10) as form:
            file = form.get("file")
            if not isinstance(file, UploadFile):
                raise HTTPException(422, 'send the traces as the multipart field "file".')
            return JSONResponse({"file": await run_in_threadpool(self._keep, file.file)})

    def start(self, body: NewBuild) -> Json:
        if not WORLD_NAME.fullmatch(body.name):
            raise HTTPException(422, 'a name is a letter or digit, then those or ".", "_" and "-".')
        model = self._model(body)
        with self._lock:
            if body.file not in self._uploads:
                raise HTTPException(400, f"there is no such upload. First POST it to {UPLOADS}.")
            running = [build.name for build in self._running()]
            taken = running + [info.name for info in self._context.service(Worlds).list()]
            # Some file systems take two spellings for one folder.
            if body.name.lower() in map(str.lower, taken):
                raise HTTPException(409, f'the name "{body.name}" is taken. Choose another.')
            if len(running) >= _AT_ONCE:
                raise HTTPException(429, f"{_AT_ONCE} builds are running. Wait for one to end.")
            build = Build(name=body.name, file=self._uploads[body.file])
            self._builds[build.build_id] = build
            if len(self._builds) > _KEPT_BUILDS:
                oldest = next(old for old in self._builds.values() if old.status != "running")
                del self._builds[oldest.build_id]
        threading.Thread(target=self._run, args=(build, body, model), daemon=True).start()
        return {"build_id": build.build_id}

    def show(self, id: str) -> Build:
        if id not in self._builds:
            raise HTTPException(404, f"there is no build {id}.")
        return self._builds[id]

    async def events(self, request: Request) -> Response:
        build = self.show(request.path_params["id"])
        last = request.headers.get("last-event-id", "")
        frames = _frames(build, int(last) + 1 if re.fullmatch(r"[0-9]{1,9}", last) else 0)
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(frames, headers=headers, media_type="text/event-stream")

    def _running(self) -> list[Build]:
        return [build for build in self._builds.values() if build.status == "running"]

    def _keep(self, content: BinaryIO) -> str:
        path = self._folder / uuid4().hex
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        with self._lock:
            self._uploads[path.name] = path
            busy = {build.file for build in self._running()}
            idle = [upload for upload in self._uploads.values() if upload not in busy]
            for old in idle[:-_KEPT_UPLOADS]:
                self._uploads.pop(old.name).unlink()
        return path.name

    def _model(self, body: NewBuild) -> str | None:
        """A spec can name code, a folder or a URL. A client may name only a provider's model."""
        if not body.model and not body.provider:
            return self._catalog.model
        spec = body.model or ""
        if body.provider:
            spec = f"{body.provider}:{spec}"
        provider, _, model = spec.partition(":")
        known = sorted(one.name for _, one in self._context.registry.components("provider"))
        if provider not in known or not _MODEL_NAME.fullmatch(model) or Path(model).exists():
            fix = f"provider must be one of {', '.join(known)}, and model the name of its model."
            raise HTTPException(422, fix)
        try:
            self._context.model(spec, role="world")
        except UsageError as error:
            raise HTTPException(422, str(error)) from error
        return spec

    def _run(self, build: Build, body: NewBuild, model: str | None) -> None:
        try:
            reading = self._context.service(Ingest).read([str(build.file)], flags=self._flags)
            counts = {key: reading.counts[key] for key in ("traces", "steps", "skipped")}
            build.events.append({"type": "ingest_done", **counts})
            info = self._context.service(Worlds).build(build.name, reading, model=model)
            build.events.append({"type": "index_done", "steps": info.steps})
            words = body.model_dump(include={"title", "description", "tags"}, exclude_defaults=True)
            self._catalog.add(info, words)
        except Exception as error:
            build.error = describe(error).replace(str(build.file), "the upload")
            build.events.append({"type": "error", "error": build.error})
            build.status = "failed"
        else:
            build.events.append({"type": "done", "name": build.name})
            build.status = "succeeded"


async def _frames(build: Build, sent: int) -> AsyncIterator[str]:
    while True:
        ended = build.status != "running"
        for event in build.events[sent:]:
            yield f"id: {sent}\ndata: {json.dumps(event)}\n\n"
            sent += 1
        if ended:
            return
        await anyio.sleep(0.1)
