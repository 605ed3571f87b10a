"""Tool calls as text, for a model that has no native ones: `{"tool": …, "arguments": {…}}`."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from wmo_core import Message, ToolCall, ToolSpec, calls_in, tools_text

_PROMPT = Template((files(__package__) / "prompts/text-calls.md").read_text(encoding="utf-8"))
_MOST_OBJECTS = 64
_ARGUMENTS = ("arguments", "parameters", "args", "input")
_OPENING = re.compile(r"""\{\s*+["']?\w++["']?\s*+:""")
_NAMED = re.compile(r"""\{\s*["']?tool["']?\s*:\s*["']([\w.:/-]+)""")
_BETWEEN = re.compile(r"(?:[\s,\[\]]|```(?:json)?|</?tool_calls?>)*")
_LEAD_IN = re.compile(r"(?:\[|```(?:json)?|<tool_calls?>)\s*+\[?\s*+\Z")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|[A-Za-z_]\w*|[][{}]""", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONSTANTS = {"true": "True", "false": "False", "null": "None"}


def with_tools(prompt: str, tools: Sequence[ToolSpec]) -> str:
    listing = _PROMPT.substitute(tools=tools_text(tools)) if tools else ""
    return f"{prompt}\n\n{listing}".strip()


def as_text(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    """The same chat with no tool messages. It grows only at its end, so a cache can hold it."""
    names = {id(result): call.name for call, result in calls_in(messages)}
    system = "\n\n".join(message.content for message in messages if message.role == "system")
    system = with_tools(system, tools)
    chat = [Message(role="system", content=system)] if system else []
    for message in messages:
        if message.role == "system":
            continue
        role, text = message.role, message.content
        if message.role == "tool":
            how = "Error from" if message.is_error else "Result of"
            role, text = "user", f"{how} {names.get(id(message), 'the tool')}: {text}"
        elif message.tool_calls:
            text = "\n".join(filter(None, [text.strip(), *map(_written, message.tool_calls)]))
        if chat and chat[-1].role == role:  # many chat templates insist that roles alternate
            text = f"{chat.pop().content}\n{text}"
        chat.append(Message(role=role, content=text))
    return chat


def parse_calls(text: str, known: Collection[str], *, cut: bool = False) -> Message:
    """A reply as its calls and the words before them. A `cut` reply is never completed.

    What follows the calls is dropped: it is the model's guess at their results.
    """
    position = first = max(text.rfind("</think>"), 0)
    calls: list[ToolCall] = []
    for _ in range(_MOST_OBJECTS):
        opening = _OPENING.search(text, position)
        if not opening or (calls and not _BETWEEN.fullmatch(text, position, opening.start())):
            break
        start = opening.start()
        value, end = _object_at(text, start, cut)
        call = _call(value, known)
        if value is None and (named := _NAMED.match(text, start)):
            call = ToolCall(name=named[1], unparsed=text[start:end])
        if call and call not in calls:  # a small model often repeats itself
            first = first if calls else start
            calls.append(call)
        position = end if call else start + 1  # a call may be wrapped in another object
    if not calls:
        return Message(role="assistant", content=text)
    return Message(
        role="assistant", content=_LEAD_IN.sub("", text[:first]).strip(), tool_calls=calls
    )


def _written(call: ToolCall) -> str:
    if call.unparsed is not None and _NAMED.match(call.unparsed):
        return call.unparsed
    arguments = call.arguments if call.unparsed is None else call.unparsed
    return json.dumps({"tool": call.name, "arguments": arguments}, ensure_ascii=False)


def _object_at(text: str, start: int, cut: bool) -> tuple[Any, int]:
    """The object that begins here, or None, and its end. It may be JSON or a Python literal."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        pass
    closers, end = "", len(text)
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("{", "["):
            closers = {"{": "}", "[": "]"}[token[0]] + closers
        elif token[0] in ("}", "]") and not (closers := closers[1:]):
            end = token.end()
            break
    source = text[start:end].rstrip("` \n")
    if closers and (cut or not source.endswith("}")):
        return None, end
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_TOKEN.sub(_as_python, source) + closers)
        return json.loads(json.dumps(value)), end
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None, end


def _as_python(token: re.Match[str]) -> str:
    is_key = token[0].isidentifier() and token.string.startswith(":", token.end())
    return repr(token[0]) if is_key else _CONSTANTS.get(token[0], token[0])


def _call(value: Any, known: Collection[str]) -> ToolCall | None:
    """An answer may hold JSON too, so a call names a known tool or has a call's exact keys."""
    if not isinstance(value, dict):
        return None
    key = "tool" if "tool" in value else "name"
    name = value.get(key)
    if not isinstance(name, str) or not (name in known or {"tool", "arguments"} <= value.keys()):
        return None
    beside = {k: item for k, item in value.items() if k != key}
    arguments = next((value[k] for k in _ARGUMENTS if k in value), beside) or {}
    if isinstance(arguments, str) and arguments.startswith("{"):
        arguments = _object_at(arguments, 0, cut=True)[0] or arguments
    if not isinstance(arguments, dict) or _SURROGATE.search(json.dumps(value, ensure_ascii=False)):
        return ToolCall(name=_SURROGATE.sub("?", name), unparsed=json.dumps(value))
    return ToolCall(name=name, arguments=arguments)
