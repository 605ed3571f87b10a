"""Tool calls as text, for a model that has no native ones: `{"tool": …, "arguments": {…}}`."""

import json
import re
from collections.abc import Collection, Sequence
from importlib.resources import files
from string import Template

from wmo_core import Json, Message, ToolCall, ToolSpec, calls_in, tools_text
from wmo_harness.loose_json import object_at

_PROMPT = Template((files(__package__) / "prompts/text-calls.md").read_text(encoding="utf-8"))
_MOST_OBJECTS = 64
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
# `{"key":`, with either kind of quotes or none
_OBJECT_START = re.compile(r"""\{\s*+["']?\w++["']?\s*+:""")
# `{"tool": "NAME`, which shows that even a broken object was meant as a call
_CALL_START = re.compile(r"""\{\s*["']?tool["']?\s*:\s*["']([\w.:/-]+)""")
# All that may stand between two calls: commas, brackets, code fences and <tool_call> tags
_BETWEEN_CALLS = re.compile(r"(?:[\s,\[\]]|```(?:json)?|</?tool_calls?>)*")
# The bracket, fence or tag that is left at the end of the words before the first call
_BEFORE_CALLS = re.compile(r"(?:\[|```(?:json)?|<tool_calls?>)\s*+\[?\s*+\Z")
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of a character, which UTF-8 cannot hold


def with_tools(prompt: str, tools: Sequence[ToolSpec]) -> str:
    """A system prompt that goes on to list the tools, and to say how a call is written."""
    listing = _PROMPT.substitute(tools=tools_text(tools)) if tools else ""
    return f"{prompt}\n\n{listing}".strip()


def as_text(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    """The same chat with no tool messages. It grows only at its end, so a cache can hold it."""
    tool_of_result = {id(result): call.name for call, result in calls_in(messages)}
    system = "\n\n".join(message.content for message in messages if message.role == "system")
    system = with_tools(system, tools)
    chat = [Message(role="system", content=system)] if system else []
    for message in messages:
        if message.role == "system":
            continue
        if message.role == "tool":
            plain = _result_as_text(message, tool_of_result.get(id(message), "the tool"))
        else:
            plain = Message(role=message.role, content=_content_with_calls(message))
        if chat and chat[-1].role == plain.role:  # many chat templates insist that roles alternate
            chat[-1].content += f"\n{plain.content}"
        else:
            chat.append(plain)
    return chat


def parse_calls(text: str, known: Collection[str], *, cut: bool = False) -> Message:
    """A reply as its calls and the words before them. A `cut` reply is never completed.

    What follows the calls is dropped: it is the model's guess at their results.
    """
    position = max(text.rfind("</think>"), 0)  # a call that was only thought of is not made
    words = ""
    calls: list[ToolCall] = []
    for _ in range(_MOST_OBJECTS):
        match = _OBJECT_START.search(text, position)
        if not match:
            break
        start = match.start()
        if calls and not _BETWEEN_CALLS.fullmatch(text, position, start):
            break
        found = object_at(text, start, cut=cut)
        if found.value is None:
            call = _broken_call(text, start, found.end)
        else:
            call = _call_in(found.value, known)
        if call is None:
            position = start + 1  # a call may be wrapped in this object
            continue
        if not calls:
            words = _BEFORE_CALLS.sub("", text[:start]).strip()
        if call not in calls:  # a small model often repeats itself
            calls.append(call)
        position = found.end
    return Message(role="assistant", content=words if calls else text, tool_calls=calls)


def _result_as_text(result: Message, tool: str) -> Message:
    heading = "Error from" if result.is_error else "Result of"
    return Message(role="user", content=f"{heading} {tool}: {result.content}")


def _content_with_calls(message: Message) -> str:
    if not message.tool_calls:
        return message.content
    lines = [message.content.strip(), *map(_call_as_text, message.tool_calls)]
    return "\n".join(line for line in lines if line)


def _call_as_text(call: ToolCall) -> str:
    """A broken call is shown to the model as the model wrote it."""
    if call.unparsed is not None and _CALL_START.match(call.unparsed):
        return call.unparsed
    arguments = call.arguments if call.unparsed is None else call.unparsed
    return json.dumps({"tool": call.name, "arguments": arguments}, ensure_ascii=False)


def _broken_call(text: str, start: int, end: int) -> ToolCall | None:
    """An object that cannot be read is still a call if it begins by naming a tool."""
    named = _CALL_START.match(text, start)
    return ToolCall(name=named[1], unparsed=text[start:end]) if named else None


def _call_in(value: object, known: Collection[str]) -> ToolCall | None:
    """An answer may hold JSON too, so a call names a known tool or has a call's exact keys."""
    if not isinstance(value, dict):
        return None
    name_key = "tool" if "tool" in value else "name"
    name = value.get(name_key)
    has_exact_keys = "tool" in value and "arguments" in value
    if not isinstance(name, str) or not (name in known or has_exact_keys):
        return None
    arguments = _arguments_in(value, name_key)
    if not isinstance(arguments, dict) or _SURROGATE.search(json.dumps(value, ensure_ascii=False)):
        return ToolCall(name=_SURROGATE.sub("?", name), unparsed=json.dumps(value))
    return ToolCall(name=name, arguments=arguments)


def _arguments_in(call: Json, name_key: str) -> object:
    """They have a key of their own, or stand beside the name, as in `{"tool": "get", "id": 1}`."""
    own_keys = [key for key in _ARGUMENT_KEYS if key in call]
    if not own_keys:
        return {key: value for key, value in call.items() if key != name_key}
    arguments = call[own_keys[0]] or {}
    if isinstance(arguments, str) and arguments.startswith("{"):  # JSON inside a string
        return object_at(arguments, 0, cut=True).value or arguments
    return arguments
