"""Have a model write one tool's program, and judge it on steps that the model did not see."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel

from wmo_core import CandidateError, ChatRequest, Message, Model, Step, ToolSpec
from wmo_world.programs.interpreter import Interpreter, ProgramError, plain

_PROMPT = files("wmo_world.programs").joinpath("prompt.md").read_text(encoding="utf-8")
_CODE = re.compile(r"```\w*\n(.*?)```", re.S)
_SHOWN = 12
_SHOWN_CHARS = 40_000
_PROOF = 3  # the fewest held-out steps that a program must answer


class Case(NamedTuple):
    group: str
    step: Step
    history: Sequence[Step]


class Program(BaseModel):
    """`code` is empty unless the program was kept. `verdict` says why, either way."""

    code: str = ""
    verdict: str


def write_program(
    tool: ToolSpec, cases: Sequence[Case], model: Model, interpreter: Interpreter
) -> Program:
    shown, held_out = _split(cases)
    if len(held_out) < _PROOF:
        return Program(verdict="not written: too few different calls to test one on")
    messages = [
        Message(role="system", content=_PROMPT),
        Message(role="user", content=_brief(tool, shown)),
    ]
    # The model may mend what it gets wrong on the steps that it saw. It never hears of the others.
    for _ in range(2):
        try:
            reply = model.chat(ChatRequest(messages=messages)).message
        except CandidateError as error:
            return Program(verdict=f"not written: {error}")
        code = next(
            (block for block in _CODE.findall(reply.content) if "def simulate" in block),
            reply.content,
        )
        if "def simulate" not in code:
            return Program(verdict="thrown away: the model wrote no function")
        if not (fault := _test(code, shown, interpreter)[1]):
            break
        messages += [
            reply,
            Message(role="user", content=f"It {fault}\nReply with all the code again."),
        ]
    else:
        return Program(verdict=f"thrown away: it {fault}")
    right, fault = _test(code, held_out, interpreter)
    if fault or right < _PROOF:
        return Program(
            verdict=f"thrown away: on held-out steps it {fault or 'gave too few answers'}"
        )
    return Program(
        code=code, verdict=f"kept: answered {right} of {len(held_out)} held-out steps, all exactly"
    )


def _split(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """Trials of one task stay on one side. Failures are shown first, as there are fewer of them."""
    groups = list(dict.fromkeys(case.group for case in cases))
    teaching = set(groups[: 2 * _SHOWN : 2])
    ours = [case for case in cases if case.group in teaching]
    failures = [case for case in ours if case.step.observation.is_error][: _SHOWN // 3]
    shown = [case for case in ours if not case.step.observation.is_error][: _SHOWN - len(failures)]
    shown += failures
    seen = {case.step.action.key() for case in shown}
    return shown, [c for c in cases if c.group not in teaching and c.step.action.key() not in seen]


def _brief(tool: ToolSpec, shown: Sequence[Case]) -> str:
    parts = [f"The tool: {tool.model_dump_json(include={'name', 'description', 'parameters'})}"]
    room = _SHOWN_CHARS // len(shown)
    for number, case in enumerate(shown, 1):
        earlier: list[str] = []
        for step in reversed(case.history):
            if sum(map(len, earlier)) < room // 2:
                earlier.insert(0, _text(step, room // 2))
        lines = [f"Example {number}. The end of its history:", *earlier, "The step:"]
        parts.append("\n".join([*lines, _text(case.step, room // 2)]))
    return "\n\n".join(parts)


def _text(step: Step, limit: int) -> str:
    text = json.dumps(plain(step), ensure_ascii=False)
    return text if len(text) <= limit else f"{text[:limit]}…"


def _test(code: str, cases: Sequence[Case], interpreter: Interpreter) -> tuple[int, str]:
    """How many cases the program got right before its first fault, and that fault."""
    right = 0
    for _, step, history in cases:
        call = json.dumps(step.action.arguments, ensure_ascii=False)[:300]
        try:
            given = interpreter.run(code, step.action, history)
        except ProgramError as error:
            return right, f"failed on {call} with {error}"
        if given is not None and not given.matches(step.observation):
            real = step.observation.content
            return right, f"gave {given.content[:600]!r} for {call}, and not {real[:600]!r}"
        right += given is not None
    return right, ""
