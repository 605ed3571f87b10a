"""`local:MODEL`: a chat model that runs inside this process."""

import json
import math
import threading
import time
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from wmo_core import (
    CandidateError,
    ChatReply,
    ChatRequest,
    Context,
    InfrastructureError,
    Message,
    NoNativeToolsError,
    Usage,
    describe,
)
from wmo_local.batching import Batcher, Job
from wmo_local.cache import PromptCache
from wmo_local.checkpoint import Checkpoint, locate
from wmo_local.cores import Cores
from wmo_local.decoder import Decoder
from wmo_local.template import Template
from wmo_local.weights import Weights

_PROMPTS = Path(__file__).with_name("prompts")


class LocalOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_output_tokens: int = Field(default=256, ge=1)
    cache_mb: int = Field(default=1024, ge=1)
    threads: int | None = Field(default=None, ge=1, le=256)


class LocalProvider:
    Options = LocalOptions
    native_tools = False

    def __init__(self, context: Context) -> None:
        self._options: LocalOptions = context.options
        self._checkpoint = locate(context.arg, context.say)
        with _loading:
            key = (self._checkpoint.folder, self._options)
            if key not in _loaded:
                _loaded[key] = _load(self._checkpoint, self._options)
            self._template, self._batcher = _loaded[key]

    def chat(self, request: ChatRequest) -> ChatReply:
        if request.tools:
            raise NoNativeToolsError("local models take tools as text, not as schemas.")
        job = self._job(request)
        self._batcher.run(job)
        if job.error:
            reason = f"{self._checkpoint.name} failed: {describe(job.error)}"
            raise InfrastructureError(reason, retry=False) from job.error
        ended = bool(job.output) and job.output[-1] in self._template.end_tokens
        if not ended and len(job.output) < job.limit:
            raise InfrastructureError(
                f"{self._checkpoint.name} did not answer in time. "
                "Raise --timeout, or lower --concurrency.",
                retry=False,
            )
        return ChatReply(
            message=Message(role="assistant", content=self._template.text(job.output)),
            usage=Usage(
                input_tokens=len(job.prefix) + len(job.rest),
                cached_input_tokens=job.cached,
                output_tokens=len(job.output),
            ),
            finish="stop" if ended else "length",
        )

    def _job(self, request: ChatRequest) -> Job:
        prefix, rest = self._template.prompt(_with_schema(request), request.preamble)
        length, context = len(prefix) + len(rest), self._checkpoint.shape.context
        if length >= context:
            raise CandidateError(
                f"the prompt has {length:,} tokens, and {self._checkpoint.name} reads at most "
                f"{context:,}. Shorten it, or choose a larger model."
            )
        return Job(
            prefix,
            rest,
            limit=min(request.max_tokens, self._options.max_output_tokens, context - length),
            temperature=request.temperature or 0,
            deadline=time.monotonic() + (request.timeout or math.inf),
        )


def _with_schema(request: ChatRequest) -> list[Message]:
    """The messages, with any schema put as a wish: decoding cannot be held to one."""
    if request.response_schema is None or not request.messages:
        return request.messages
    *earlier, last = request.messages
    wish = _prompt("schema.txt").format(schema=json.dumps(request.response_schema))
    return [*earlier, last.model_copy(update={"content": f"{last.content}\n\n{wish}"})]


def _prompt(name: str) -> str:
    return (_PROMPTS / name).read_text(encoding="utf-8").strip()


# However many roles name a model, it is in memory once, and their requests share its batches.
_loaded: dict[tuple[Path, LocalOptions], tuple[Template, Batcher]] = {}
_loading = threading.Lock()


def _load(checkpoint: Checkpoint, options: LocalOptions) -> tuple[Template, Batcher]:
    shape, template = checkpoint.shape, Template(checkpoint)
    decoder = Decoder(Weights(checkpoint.weights), shape, Cores(options.threads))
    room = options.cache_mb * 2**20 // shape.token_bytes
    return template, Batcher(decoder, PromptCache(shape, room), template.end_tokens, room)
