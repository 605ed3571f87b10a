"""What judges and people have said of a world's traces."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from wmo_core import JudgeCheck, Message, ToolCall, Trace
from wmo_tasks.traces import conversation

# The name under which a world remembers the model that checks traces against its rules.
RULES_JUDGE = "audit-rules"


class TraceFacts(NamedTuple):
    """All that is needed of a trace to find its label.

    `key` is a hash of what was said and done, so that a trace which has changed loses its label.
    `earlier_keys` are those that it had before each of the user's messages, with spaces between.
    """

    trace_id: str
    key: str
    earlier_keys: str
    reward: float | None

    @classmethod
    def of(cls, trace: Trace) -> "TraceFacts":
        said = hashlib.blake2b(_encoded(trace.trace_id, trace.system_prompt), digest_size=10)
        earlier = []
        for place, message in enumerate(trace.messages or conversation(trace)):
            if place and message.role == "user":
                earlier.append(said.hexdigest())
            said.update(_content_of(message))
        return cls(trace.trace_id, said.hexdigest(), " ".join(earlier), trace.reward)


class Fault(BaseModel):
    """One thing that was wrong with a trace. `name` is its finding's.

    It may cite a `message`, by its place in the conversation, and `quote` from it. The `assertion`
    is what a task of this trace is judged by.
    """

    name: str
    reason: str = ""
    message: int | None = None
    quote: str = ""
    assertion: str = ""


class Judgement(BaseModel):
    """What one judge said of one trace. Only a full score passes, and None is "could not judge".

    A turn is named by the place of its user's message. Up to the end of each of the `right_turns`,
    the conversation passes. A trace that failed went wrong in the `wrong_turn`, likeliest at the
    `wrong_message`. But for that, it would have passed the `right_later_turns`. It has `faults` if
    the judge named them. `basis` names the rules and the model that it rests on.
    """

    score: float | None
    reason: str = ""
    right_turns: list[int] = []
    wrong_turn: int | None = None
    wrong_message: int | None = None
    right_later_turns: list[int] = []
    faults: list[Fault] = []
    basis: str = ""


class Rule(BaseModel):
    """Something that must hold of every conversation. `name` is that of the mistake."""

    name: str
    assertion: str


class JudgeRecord(BaseModel):
    """One judge, and its judgements by a trace's key. `version` is a hash of the judge's file.

    `model` is None unless it called one. The judge of rules keeps the `rules` that it last used.
    """

    version: str = ""
    model: str | None = None
    rules: list[Rule] = []
    traces: dict[str, Judgement] = Field(default={}, exclude=True)


class Correction(BaseModel):
    """A person's word on the trace with this id and `key`. With no `label`, they take it back.

    `expected` are the right calls, and `message` is the place in the conversation of the step that
    went wrong.
    """

    trace: str
    key: str
    label: Literal["pass", "fail"] | None
    note: str = ""
    expected: list[ToolCall] | None = None
    message: int | None = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    def says_the_same_as(self, other: "Correction | None") -> bool:
        return other is not None and self == other.model_copy(update={"at": self.at})


class CheckRecord(BaseModel):
    """What `wmo judge check` found of a judge, at this version and with this model."""

    version: str
    model: str | None
    check: JudgeCheck


class Labels(BaseModel):
    """The judges that the world remembers, by spec, and people's corrections, oldest first."""

    judges: dict[str, JudgeRecord] = {}
    corrections: list[Correction] = []
    checks: dict[str, CheckRecord] = {}

    def judgements_of(self, facts: TraceFacts) -> dict[str, Judgement]:
        """What each judge that has seen this trace said of it."""
        key = facts.key
        return {spec: one.traces[key] for spec, one in self.judges.items() if key in one.traces}

    def corrections_of(self, facts: TraceFacts) -> list[Correction]:
        """All that people said of this trace, also before it grew. The oldest is first."""
        of_this_id = self._corrections_by_id.get(facts.trace_id, [])
        return [one for one in of_this_id if one.key == facts.key or one.key in facts.earlier_keys]

    def correction_of(self, facts: TraceFacts) -> Correction | None:
        """The one in force. A failure outlasts further turns, and a pass says nothing of them."""
        corrections = self.corrections_of(facts)
        if not corrections:
            return None
        latest = corrections[-1]
        holds = latest.label == "fail" or (latest.label == "pass" and latest.key == facts.key)
        return latest if holds else None

    def edited_judges(self) -> list[str]:
        """The judges whose files have changed since they gave their labels."""
        return [
            spec
            for spec, one in self.judges.items()
            if spec != RULES_JUDGE and one.version != version_of(spec)
        ]

    @cached_property
    def _corrections_by_id(self) -> dict[str, list[Correction]]:
        by_id = defaultdict(list)
        for correction in self.corrections:
            by_id[correction.trace].append(correction)
        return by_id


def version_of(spec: str) -> str:
    file = _file_of(spec)
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file else ""


def model_name(spec: str | None) -> str:
    """A model's spec without the address that it is served at."""
    return (spec or "").partition("@http")[0]


def short_name(spec: str) -> str:
    """A judge's spec without the folders of its file."""
    return spec.rpartition("/")[2] if ".py:" in spec else spec


def _file_of(spec: str) -> Path | None:
    place = spec.rpartition(":")[0]
    file = Path(place).expanduser()
    return file if place.endswith(".py") and file.is_file() else None


def _content_of(message: Message) -> bytes:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    inner = [(one.call.name, one.call.arguments, one.result) for one in message.inner_calls or ()]
    return _encoded(message.role, message.content, calls, inner)


def _encoded(*values: object) -> bytes:
    return json.dumps(values, default=str).encode()
