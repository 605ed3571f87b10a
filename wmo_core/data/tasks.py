"""A task, one attempt at it, and what that attempt was worth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from wmo_core.data.chat import Bill, Json, Message, Reasoning, ToolCall
from wmo_core.data.criteria import usable_criteria
from wmo_core.data.measuring import Reporting, Timing
from wmo_core.data.traces import Step
from wmo_core.inline_reasoning import split_reasoning

# What a score says: how good the agent is, how like the recorded agent it is, or some of each.
Measures = Literal["quality", "agreement", "mixed"]


class Task(BaseModel):
    """A user's message (`instruction`), what came before it, and what a good answer does.

    Tasks of one `group` are not independent evidence. The `expected` calls must be made, the
    `optional` ones may be, and so may any call to a `harmless` tool. The agent must say each of
    the `outputs`, and each `gold` assertion must hold. `reference` is what followed in the trace
    that the task was cut from. In a `conversation`, the agent never sees the instruction: a model
    plays the user from it.

    `variables` fill the placeholders of the agent's prompt, and `system_prompt` is the prompt as it
    was recorded. `start` names the trace whose records the episode starts from, and `label` says
    what is known of that trace, perhaps `by_person`. `judges` are the audit's that check it. With
    `must_act`, an episode that makes no call fails. `lookups` are what a failed trace had read
    before it wrote, so that an agent cannot hide the same mistake from a judge by not looking.
    `follow_ups` are the user's later messages, each sent once the agent has replied. They need a
    call to each tool of the `follow_up_writes`. `findings` name what the audit found wrong with a
    failed trace. A `guard` is a turn that went right, and that only the `judges` check.

    Arguments are named as `TOOL.ARGUMENT`. An `exempt` one is not compared, `free_text` may be
    worded anew, and an `unordered` list may be in any order. None leaves that to the world.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1)
    instruction: str
    gold: list[str] = []
    group: str | None = None
    history: list[Message] = []
    expected: list[ToolCall] | None = None
    optional: list[ToolCall] = []
    harmless: list[str] | None = None
    outputs: list[str] = []
    reference: list[Message] = []
    conversation: bool = False
    metadata: Json = {}
    variables: dict[str, str] = {}
    system_prompt: str = ""
    start: str | None = None
    label: Literal["passed", "failed", "unlabelled"] | None = None
    judges: list[str] = []
    must_act: bool = False
    lookups: list[Step] = []
    follow_ups: list[str] = []
    exempt: list[str] = []
    free_text: list[str] | None = None
    unordered: list[str] | None = None
    findings: list[str] = []
    follow_up_writes: list[str] = []
    guard: bool = False
    by_person: bool = False

    @property
    def is_audited(self) -> bool:
        """Whether an audit's judges check it, or only what was said of its trace's failure."""
        by_assertions = self.label == "failed" and bool(self.gold) and not self.expected
        return bool(self.judges) or by_assertions

    def with_defaults(
        self,
        *,
        harmless: list[str] | None = None,
        free_text: list[str] | None = None,
        unordered: list[str] | None = None,
    ) -> Self:
        """A copy that has these values, usually a world's, wherever this task has None."""
        filled = {
            "harmless": harmless if self.harmless is None else self.harmless,
            "free_text": free_text if self.free_text is None else self.free_text,
            "unordered": unordered if self.unordered is None else self.unordered,
        }
        return self.model_copy(update=filled)


def conversations_of(tasks: Sequence[Task]) -> list[list[Task]]:
    """The turns of each trace that an audit or a person judged together, and other tasks alone."""
    audited = {task.start for task in tasks if task.is_audited or task.by_person} - {None}
    conversations: dict[str, list[Task]] = {}
    for task in tasks:
        key = f"trace {task.start}" if task.start in audited else f"task {task.task_id}"
        conversations.setdefault(key, []).append(task)
    return list(conversations.values())


def measures_of(tasks: Sequence[Task], *, own_checks: bool = True) -> Measures:
    """A task from an unlabelled trace expects whatever was recorded, be it right or wrong."""
    unlabelled = [task for task in tasks if task.label == "unlabelled"]
    if not own_checks or not unlabelled:
        return "quality"
    return "agreement" if len(unlabelled) == len(tasks) else "mixed"


class Episode(BaseModel):
    """What the agent said and did after the task's instruction. `answer` is its last word."""

    messages: list[Message] = []
    steps: list[Step] = []
    answer: str = ""
    stop: Literal["done", "max_turns"] = "done"

    @property
    def unknown_steps(self) -> int:
        return self._sources().count("unknown")

    @property
    def assumed_steps(self) -> int:
        return self._sources().count("assumed")

    def with_inner_steps(self) -> Episode:
        """The episode with the steps that a world took for a sub-agent, each before its call."""
        steps: list[Step] = []
        for step in self.steps:
            steps += map(Step.model_validate, step.observation.metadata.get("inner_steps", ()))
            steps.append(step)
        return self if len(steps) == len(self.steps) else self.model_copy(update={"steps": steps})

    def with_reasoning_apart(self) -> Episode:
        """The episode with speech alone in its answer and in the agent's messages.

        A user's own agent, a runtime or a trace may leave reasoning inline, as between `<think>`
        tags. That moves to the message's `reasoning`.
        """
        messages = [_spoken(message) for message in self.messages]
        answer = split_reasoning(self.answer).said
        return self.model_copy(update={"messages": messages, "answer": answer})

    def _sources(self) -> list[object]:
        return [step.observation.metadata.get("source") for step in self.steps]


def _spoken(message: Message) -> Message:
    if message.role != "assistant":
        return message
    speech = split_reasoning(message.content)
    if not speech.marks:
        return message
    reasoning = message.reasoning or Reasoning(text=speech.thought)
    return message.model_copy(update={"content": speech.said, "reasoning": reasoning})


class JudgeCheck(BaseModel):
    """How far a judge agreed with the traces that people had labelled, or that have a reward.

    `rewards` counts those of the `traces` that no person had labelled.
    """

    judge: str
    traces: int
    agree: int
    false_passes: int
    rewards: int = 0

    @staticmethod
    def in_words(check: JudgeCheck | None) -> str:
        """What a result that rests on a model judge says of it. None is an unchecked one."""
        if check is None:
            return (
                "This rests on a model judge that has not been checked. Label some traces in "
                "wmo dashboard or with wmo label, and then run wmo judge check."
            )
        truth = "people's labels and recorded rewards" if check.rewards else "people's labels"
        if check.rewards == check.traces:
            truth = "recorded rewards"
        text = (
            f"This rests on a model judge, which agreed with {truth} on {check.agree:,} of "
            f"{check.traces:,} traces"
        )
        if check.false_passes:
            text += f", and passed {check.false_passes:,} that had failed"
        return f"{text}."


class Outcome(BaseModel):
    """A score or an error, never both.

    An error names its `owner`. The candidate's counts against it. The infrastructure's is never
    scored, and the task is run again if `retry` says that it may pass.

    One run of a whole benchmark lists its own tasks as `parts`. A part may say by `metric` which
    way is better for it, and the whole may name its score's `unit`. `criteria` are its judge's,
    which made `judge_calls` of the calls on the `bill`. A whole run's `reporting` and `timing` let
    the gate check its score, as do the `signs_of_work` that its commands printed, where those
    were looked for.

    An episode is `stuck` if it passed an audited task by writing nothing, and gave up at a call
    that the world could not answer. Nobody knows what it would have done with an answer. One that
    `failed_before_unknown` had made a wrong write by then, so that no answer could have saved it.
    One that `passed_on_cut_reply` owes its score to words from a reply that met its limit of
    tokens, which may be unfinished reasoning.

    `dropped_settings`, such as "temperature", were left out of every request to the agent's model.
    """

    task_id: str
    score: float | None = Field(default=None, allow_inf_nan=False)
    reason: str = ""
    error: str | None = None
    owner: Literal["candidate", "infrastructure"] | None = None
    retry: bool = False
    episode: Episode | None = None
    bill: Bill = Field(default_factory=Bill)
    parts: list[Outcome] = []
    metric: Literal["max", "min"] | None = None
    stuck: bool = False
    failed_before_unknown: bool = False
    unit: str = ""
    criteria: Annotated[dict[str, float], BeforeValidator(usable_criteria)] = {}
    judge_calls: int = 0
    reporting: Reporting | None = None
    timing: Timing | None = None
    signs_of_work: list[str] | None = None
    dropped_settings: list[str] = []
    passed_on_cut_reply: bool = False

    @model_validator(mode="after")
    def _score_or_error(self) -> Self:
        if (self.score is None) == (self.error is None):
            raise ValueError("an outcome has a score or an error, never both or neither")
        if (self.error is None) != (self.owner is None):
            raise ValueError("an error, and only an error, names its owner")
        return self

    @property
    def unknown(self) -> bool:
        """Whether the world could not answer one of the episode's calls."""
        return self.episode is not None and self.episode.unknown_steps > 0

    @property
    def in_doubt(self) -> bool:
        """Whether it could not be judged, or its verdict may hang on an `unknown` or a cut."""
        if self.owner == "infrastructure" or self.stuck or self.passed_on_cut_reply:
            return True
        return self.unknown and not self.failed_before_unknown
