"""What the audit's judges said of each trace. It is kept beside the world, and outlives a build."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel

from wmo_core import Trace, UsageError, World, WorldInfo, read_text, write_whole

FORMAT = 1
FILE = "labels.json"


class Judgement(BaseModel):
    """What one judge said of one trace. Only a full score passes, and None is "could not judge".

    A turn is named by the place of its user's message. Up to the end of each of the `right_turns`,
    the conversation passes. A trace that failed went wrong in the `wrong_turn`.
    """

    score: float | None
    reason: str = ""
    right_turns: list[int] = []
    wrong_turn: int | None = None


class JudgeRecord(BaseModel):
    """One judge's judgements by `trace_key`. `version` is a hash of the judge's file."""

    version: str = ""
    traces: dict[str, Judgement] = {}


class Labels(BaseModel):
    """Each judge that the world remembers, by its spec."""

    format: int = FORMAT
    judges: dict[str, JudgeRecord] = {}

    def of(self, trace: Trace) -> dict[str, Judgement]:
        """What each judge that has seen this trace said of it."""
        if not self.judges:
            return {}
        key = trace_key(trace)
        return {spec: one.traces[key] for spec, one in self.judges.items() if key in one.traces}

    def edited_judges(self) -> list[str]:
        """The judges whose files have changed since they gave their labels."""
        return [spec for spec, one in self.judges.items() if one.version != version_of(spec)]


def read_labels(world: World) -> Labels:
    folder = WorldInfo.of(world).folder
    path = folder / FILE
    if folder == Path() or not path.exists():
        return Labels()
    try:
        data = json.loads(read_text(path))
        if data["format"] > FORMAT:
            raise UsageError(f"{path} was written by a newer wmo. Upgrade this one.")
        return Labels.model_validate(data)
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Remove it, and run wmo audit again.") from error


def write_labels(world: World, labels: Labels) -> None:
    with write_whole(WorldInfo.of(world).folder / FILE) as file:
        file.write(json.dumps(labels.model_dump()))


def trace_key(trace: Trace) -> str:
    """A hash of what was said and done, so that a trace which has changed loses its label."""
    said = []
    for message in trace.messages:
        calls = [(call.name, call.arguments) for call in message.tool_calls]
        said.append((message.role, message.content, calls))
    text = json.dumps([trace.start, trace.system_prompt, said], default=str)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def version_of(spec: str) -> str:
    file = _file_of(spec)
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file else ""


def _file_of(spec: str) -> Path | None:
    place = spec.rpartition(":")[0]
    file = Path(place).expanduser()
    return file if place.endswith(".py") and file.is_file() else None
