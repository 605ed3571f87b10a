"""The `model` rung: a model's guess, from the episode and from similar recorded steps."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter

from wmo_core import (
    Action,
    CandidateError,
    ChatRequest,
    Context,
    InfrastructureError,
    Message,
    Model,
    Observation,
    Session,
    ToolSpec,
    Trace,
    World,
)
from wmo_world.calls import UNKNOWN, asking, calls_of
from wmo_world.model.examples import EXAMPLE_CHARS, Examples, call_text, clipped, step_text
from wmo_world.model.shapes import Shape, observation_in
from wmo_world.sampling import group_of, sample

DEFAULT_PROMPT, _REPLY = (
    files("wmo_world.model").joinpath(name).read_text(encoding="utf-8")
    for name in ("prompt.md", "reply.md")
)
_SHAPES = TypeAdapter(dict[str, Shape])
_RECORDS = 6
_CALL = "The call to answer"


class ModelRung:
    class Options(BaseModel):
        examples: int = Field(20, ge=0, description="How many recorded steps to show at most.")
        max_chars: int = Field(40_000, gt=0, description="The room for the episode and examples.")
        max_tokens: int = Field(4096, gt=0, description="The longest reply.")

    def __init__(self, context: Context) -> None:
        self._options: ModelRung.Options = context.options

    def learn(self, world: World, folder: Path) -> None:
        results: dict[str, set[str]] = defaultdict(set)
        for _, calls in sample(world):
            for call in calls:
                if call.is_reliable and not call.failed and len(results[call.tool]) < 100:
                    results[call.tool].add(call.result)
        shapes = {tool: Shape.of(sorted(texts)) for tool, texts in results.items()}
        (folder / "shapes.json").write_bytes(_SHAPES.dump_json(shapes))

    def load(self, world: World, folder: Path) -> None:
        self._world, self._examples = world, Examples(world, folder)
        self._shapes = _SHAPES.validate_json((folder / "shapes.json").read_bytes())
        self._tools = "\n".join(map(_tool_text, world.tools))
        traces = islice(world.traces(messages=False), 20)
        self._lessons = dict(lesson for trace in traces for lesson in _lessons_in(trace))
        if world.model is not None:
            self._examples.prepare()

    def answer(self, action: Action, session: Session) -> Observation | None:
        world = self._world
        if world.model is None or action.name not in (None, *(tool.name for tool in world.tools)):
            return None
        return self.guess(world.model, getattr(world, "prompt", DEFAULT_PROMPT), action, session)

    def guess(
        self, model: Model, prompt: str, action: Action, session: Session, without: str = ""
    ) -> Observation | None:
        """None if the model twice gave what the tool cannot return. `without` hides a group."""
        shape, room = self._shapes.get(action.name or "", Shape()), self._options.max_chars
        corrections: list[Message] = []
        while len(corrections) < 4:
            messages = self.messages(prompt, action, session, without, room) + corrections
            try:
                reply = model.chat(
                    ChatRequest(messages=messages, max_tokens=self._options.max_tokens)
                )
            except CandidateError as error:
                # The prompt is ours, so its length must never count against the agent.
                if (room := room // 3) < 500:
                    raise InfrastructureError(
                        f"the world's model failed: {error}", retry=False
                    ) from error
                continue
            if reply.finish != "stop":
                return None
            observation = observation_in(reply.message.content)
            if not (complaint := shape.complaint(observation)):
                return observation
            corrections += [reply.message, Message(role="user", content=f"{complaint} {_REPLY}")]
        return None

    def messages(
        self, prompt: str, action: Action, session: Session, without: str = "", room: int = 0
    ) -> list[Message]:
        """What changes least comes first, so that providers can cache it."""
        room, call = room or self._options.max_chars, asking(action)
        history = [
            c for c in calls_of(session.history) if c.observation.metadata.get("source") != UNKNOWN
        ]
        episode = _within(room // 2, map(step_text, reversed(history)))[::-1]
        room -= sum(map(len, episode))
        found = self._examples.records(call, _RECORDS)
        records = [e.text for e in found if e.group != without and e.text not in episode]
        records = _within(room // 2, records)
        found = self._examples.like(call, self._options.examples)
        alike = (e.text for e in found if e.group != without and e.text not in records)
        state = session.state
        sections = {
            "Task": [clipped(session.task or "")],
            "State": [json.dumps(state.structured) if state.structured else "", state.scratchpad],
            "This episode so far": episode,
            "Known records, as they were before this episode": records,
            "Recorded examples, from other episodes": _within(room - sum(map(len, records)), alike)[
                ::-1
            ],
            _CALL: [call_text(action)],
        }
        parts = [_section(title, texts) for title, texts in sections.items() if any(texts)]
        system = f"{prompt.strip()}\n\n{_REPLY.strip()}\n\n{_section('Tools', [self._tools])}"
        lesson = next((turns for group, turns in self._lessons.items() if group != without), [])
        return [
            Message(role="system", content=system),
            *lesson,
            Message(role="user", content="\n\n".join(parts)),
        ]


def _lessons_in(trace: Trace) -> Iterator[tuple[str, list[Message]]]:
    """Short steps as an exchange in the reply format, which small models follow only if shown."""
    for call in calls_of(trace.steps):
        asked = _section(_CALL, [call_text(call.action)])
        reply = json.dumps({"output": call.result, "is_error": False}, ensure_ascii=False)
        if (
            call.is_reliable
            and call.result
            and not call.failed
            and len(asked + reply) < EXAMPLE_CHARS
        ):
            turns = [Message(role="user", content=asked), Message(role="assistant", content=reply)]
            yield group_of(trace), turns


def _section(title: str, texts: Sequence[str]) -> str:
    return "\n\n".join([f"# {title}", *filter(None, texts)])


def _within(room: int, texts: Iterable[str]) -> list[str]:
    taken = []
    for text in texts:
        if (room := room - len(text)) < 0:
            break
        taken.append(text)
    return taken


def _tool_text(tool: ToolSpec) -> str:
    fields = ", ".join(tool.parameters.get("properties", {}))
    return f"- {tool.name}({fields}) {clipped(' '.join(tool.description.split()), 300)}".rstrip()
