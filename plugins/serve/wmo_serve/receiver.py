"""`/v1/traces`: take spans from a running agent, and keep them where `wmo build` can read them."""

import gzip
import io
import json
import os
import shlex
import threading
import zlib
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from wmo_core import Context, Ingest, UsageError, describe
from wmo_serve import otlp
from wmo_serve.limits import MB, ServerLimits, how_to_raise

FORMAT = 1
_FOLDER = "traces"


class Receiver:
    def __init__(self, context: Context, flags: Namespace, limits: ServerLimits) -> None:
        self._context, self._megabytes = context, limits.max_request_mb
        self._redact = context.service(Ingest).redactor(flags)
        # A file of its own, so that two servers never write into each other's lines.
        self._name = f"otlp-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}.jsonl"
        self._spans = 0
        self._masks: set[str] = set()
        self._lock = threading.Lock()

    async def receive(self, request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        if media_type not in (otlp.JSON, otlp.PROTOBUF):
            raise HTTPException(415, f"send OTLP as {otlp.PROTOBUF} or {otlp.JSON}.")
        try:
            await run_in_threadpool(self._take, await request.body(), media_type, encoding)
        except HTTPException as error:
            # Exporters tend to fail quietly, so the person at the server is told too.
            self._context.say(f"warning: refused a batch of spans: {error.detail}")
            body = otlp.reply(media_type, error.detail)
            return Response(body, error.status_code, media_type=media_type)
        return Response(otlp.reply(media_type), media_type=media_type)

    def close(self) -> None:
        if self._spans:
            masked = f" and masked {len(self._masks):,} secrets" if self._masks else ""
            self._context.say(f"Received {self._spans:,} spans{masked}. {self._advice()}")

    def _take(self, content: bytes, media_type: str, encoding: str) -> None:
        try:
            batch = otlp.decode(self._unpacked(content, encoding), media_type)
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise HTTPException(400, f"this is not an OTLP trace export: {error!s:.200}") from error
        spans = otlp.count_spans(batch)
        if not spans:
            return
        with self._lock:
            self._masks |= otlp.mask(batch, self._redact)
            line = json.dumps(batch | {"wmoFormat": FORMAT}, separators=(",", ":")) + "\n"
            try:
                _append(self._context.folder(_FOLDER) / self._name, line.encode())
            except (OSError, UsageError) as error:  # on this status, an exporter tries again
                raise HTTPException(503, f"cannot store the spans: {describe(error)}") from error
            if not self._spans:
                self._context.say(f"Spans are arriving. {self._advice()}")
            self._spans += spans
            self._context.say(f"{self._spans:,} spans received", passing=True)

    def _unpacked(self, content: bytes, encoding: str) -> bytes:
        most = self._megabytes * MB
        if encoding == "gzip":
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most + 1)
        elif encoding == "deflate":
            stream = zlib.decompressobj()
            content = stream.decompress(content, most + 1)
            if len(content) <= most and not stream.eof:
                raise EOFError("it is cut short")
        elif encoding != "identity":
            raise HTTPException(415, f'cannot unpack "{encoding}". Use gzip, or no compression.')
        if len(content) > most:
            fix = f"Send smaller batches, or {how_to_raise('max_request_mb')}."
            raise HTTPException(413, f"the batch unpacks to over {self._megabytes} MB. {fix}")
        return content

    def _advice(self) -> str:
        root = self._context.root
        words = ["wmo", "build", "--file", str(root / _FOLDER), "--name", "live"]
        words += [] if root == Path(".wmo") else ["--root", str(root)]
        return f"To build a world from them:\n  {shlex.join(words)}"


def _append(path: Path, line: bytes) -> None:
    """The line is on the disk when this returns. If it raises, no part of the line is."""
    with open(path, "ab", buffering=0, opener=lambda p, how: os.open(p, how, 0o600)) as file:
        start = file.tell()
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(start)
            raise
    if not start:  # the file is new, so its name must reach the disk too
        with suppress(OSError):  # Windows cannot open a folder
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
