"""A world's traces and findings, arranged for a person who reads and labels them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from wmo_core.data.chat import Message
from wmo_core.data.tasks import Task


@dataclass(frozen=True)
class TraceQuery:
    """Which traces to list. An empty field lets all through.

    `label` is passed, failed or unlabelled, and `by` is person, reward, judge or model. A trace
    must hold every word of `search`. The order never depends on labels.
    """

    label: str = ""
    by: str = ""
    finding: str = ""
    search: str = ""
    suspects_first: bool = False


@dataclass(frozen=True)
class Remark:
    """What a finding, a signal or a judge says of a trace. Only a judge gives a `score`.

    It may cite a `message`, by its place in the conversation, and `quote` from it.
    """

    name: str
    reason: str = ""
    message: int | None = None
    quote: str = ""
    score: float | None = None


@dataclass(frozen=True)
class TraceRow:
    """A trace in a list. Ids may repeat, but its `number` is its own until the world is rebuilt.

    Its `label` is empty while labels are still being read.
    """

    number: int
    trace_id: str
    request: str
    label: str
    by: str | None
    faults: Sequence[Remark]
    signals: Sequence[Remark]


@dataclass(frozen=True)
class FindingRow:
    """A finding, with its traces counted by who decided, and a few of them as examples.

    `assertion` is what its tasks are judged by, except on the traces `with_right_calls` from a
    person. An example's faults are only this finding's. A long `name` is cut short to fit an
    address, and commands take the `full_name`.
    """

    name: str
    traces: int
    by: Mapping[str, int]
    assertion: str = ""
    examples: Sequence[TraceRow] = ()
    with_right_calls: int = 0
    full_name: str = ""


@dataclass(frozen=True)
class TraceList:
    """Some of the `matching` traces, with the whole world's labels and commonest findings.

    While `pending` says what is still being read, all the rest is of what has been read so far.
    """

    rows: Sequence[TraceRow]
    matching: int
    labels: Mapping[str, int]
    findings: Sequence[FindingRow]
    more_findings: int
    pending: str


class PersonLabel(BaseModel):
    """A person's word on a trace: pass, fail, or None to take their label back.

    `expected` are the right calls, as text. `message` is the place of the step that went wrong.
    """

    model_config = ConfigDict(extra="forbid")

    label: str | None
    note: str = ""
    expected: str = ""
    message: int | None = None
    at: str = ""


@dataclass(frozen=True)
class TraceReview:
    """One trace, with all that was said of it and the tasks that it now gives.

    `key` names its content. `labels` are people's, the oldest first, and the last may be
    `standing`. `outdated_labels` were given under its id before it changed. `before` and `after`
    are its neighbours in the list that was asked for, and `namesakes` are other traces with its id.
    """

    row: TraceRow
    key: str
    system_prompt: str
    messages: Sequence[Message]
    reward: float | None
    judgements: Sequence[Remark]
    labels: Sequence[PersonLabel]
    standing: PersonLabel | None
    outdated_labels: Sequence[PersonLabel]
    tasks: Sequence[Task]
    before: TraceRow | None
    after: TraceRow | None
    namesakes: Sequence[TraceRow]
    pending: str
