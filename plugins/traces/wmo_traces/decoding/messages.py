"""Messages as OpenAI, Anthropic, Gemini, Bedrock, LangChain, Vercel and OpenTelemetry log them."""

from collections.abc import Iterator
from typing import Any, Literal

from wmo_core import Json, Message, ToolCall, ToolResult
from wmo_traces.decoding.calls import decode_call, first, make_call
from wmo_traces.decoding.content import block_text, make_result, text_of
from wmo_traces.json_text import dumps, salvaged, structure

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolresult", "tool_result", "ipython"), "tool"),
}
_CALL_BLOCKS = ("tool_use", "tool_call", "tool-call", "toolCall", "server_tool_use", "mcp_tool_use")
_RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response", "tool-error")
_CALL_KEYS = ("functionCall", "function_call", "toolUse")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_RESULT_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
_RESULT_NAMES = ("name", "toolName", "tool_name", "function")
_OUTPUTS = ("content", "output", "result", "response", "results", "outputs", "error")
_USUAL_KEYS = {"role", "content", "tool_calls", "tool_call_id", "name"}
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_REQUEST_KEYS = ("messages", "contents", "input")
_RESPONSE_KEYS = ("message", "output")


def decode_messages(value: Any, role: str) -> list[Message]:
    default = _ROLES.get(role, "user")
    if not isinstance(value, str):
        return list(_walk(value, default))
    if (whole := structure(value)) is not value:
        messages = list(_walk(whole, default))
    elif messages := list(_walk(salvaged(value), default)):
        _mark_cut(messages[-1])
    return messages or list(_walk(value, default))


def _mark_cut(last: Message) -> None:
    if isinstance(last, ToolResult):
        last.cut = True
    elif last.tool_calls and (call := last.tool_calls[-1]).unparsed is None:
        # Half of the arguments must not pass for all of them.
        call.unparsed, call.arguments = dumps(call.arguments)[:-1] if call.arguments else '{"', {}


def _walk(value: Any, role: Role) -> Iterator[Message]:
    if isinstance(value, str):
        if value:
            yield _plain(role, value)
    elif isinstance(value, list):
        yield from _sequence(value, role)
    elif isinstance(value, dict):
        yield from _object(value, role)


def _plain(role: Role, text: str) -> Message:
    return make_result(text, None) if role == "tool" else Message(role=role, content=text)


def _sequence(items: list[Any], role: Role) -> list[Message]:
    if len(items) == 2 and isinstance(items[0], str) and items[0] in _ROLES:
        return list(_message({"content": items[1]}, _ROLES[items[0]]))
    messages: list[Message] = []
    for item in items:
        if usual := _usual(item):
            messages.append(usual)
            continue
        for message in _walk(structure(item), role):
            # The Responses API lists the calls of one reply as items of their own.
            loose = message.tool_calls and isinstance(item, dict) and "call_id" in item
            if loose and messages and messages[-1].role == "assistant":
                messages[-1].tool_calls += message.tool_calls
            else:
                messages.append(message)
    return messages


def _usual(item: Any) -> Message | None:
    """A short cut for plain Chat Completions messages, which large logs are made of."""
    if not (isinstance(item, dict) and item.keys() <= _USUAL_KEYS):
        return None
    role, text, calls = item.get("role"), item.get("content") or "", item.get("tool_calls") or []
    if not (isinstance(text, str) and isinstance(calls, list) and (text or calls)):
        return None
    if role == "tool":
        return make_result(text, item.get("tool_call_id"), name=item.get("name"))
    if role == "assistant" or (role in ("user", "system") and not calls):
        return Message(role=role, content=text, tool_calls=calls and list(map(decode_call, calls)))
    return None


def _object(fields: Json, role: Role) -> Iterator[Message]:
    kind, said = fields.get("type"), fields.get("role")
    kind = kind if isinstance(kind, str) else ""
    if isinstance(said, str):
        spoken = _ROLES.get(said.lower()) or ("tool" if first(fields, _RESULT_IDS) else "user")
        yield from _message(fields, spoken)
    elif kind == "constructor" and isinstance(path := fields.get("id"), list) and path:
        if isinstance(inner := fields.get("kwargs"), dict):
            yield from _object(inner | {"type": str(path[-1])}, role)
    elif (known := _langchain_role(kind)) and fields.keys() & {"content", "data"}:
        inner = fields.get("data")
        yield from _message(inner if isinstance(inner, dict) else fields, known)
    elif kind.endswith(("_call", "_call_output", "_search_output")) and kind not in _CALL_BLOCKS:
        yield from _responses_item(fields, kind)
    elif "parts" in fields or _is_block(fields, kind):
        yield from _message(fields if "parts" in fields else {"content": [fields]}, role)
    elif fields.get("tool_calls") or fields.get("toolCalls"):
        yield from _message(fields, "assistant")
    elif "tool_call_id" in fields:
        yield from _message(fields, "tool")
    else:
        yield from _envelope(fields, role)


def _langchain_role(kind: str) -> Role | None:
    name = kind.lower().removesuffix("chunk").removesuffix("message")
    return None if name == "tool_result" else _ROLES.get(name)


def _is_block(fields: Json, kind: str) -> bool:
    return kind in _CALL_BLOCKS or kind.endswith(_RESULT_BLOCKS) or bool(block_text(fields))


def _envelope(fields: Json, role: Role) -> Iterator[Message]:
    """A request, a response, or both in one. Of several choices, the first was the reply."""
    asked = [key for key in _REQUEST_KEYS if fields.get(key)][:1]
    if asked:
        for message in _walk(first(fields, _SYSTEM_KEYS), "system"):
            yield Message(role="system", content=message.content)
        yield from _walk(structure(fields[asked[0]]), role)
    for key in ("choices", "candidates", "generations"):
        if isinstance(choices := fields.get(key), list) and choices:
            best = choices[0][0] if isinstance(choices[0], list) and choices[0] else choices[0]
            if isinstance(best, dict):
                yield from _walk(first(best, ("message", "content", "text")) or best, "assistant")
            return
    reply = first(fields, _RESPONSE_KEYS)
    if isinstance(reply, dict | list):
        yield from _walk(reply, "assistant")


def _responses_item(item: Json, kind: str) -> Iterator[Message]:
    id = first(item, ("call_id", "id"))
    if kind.endswith("_output"):
        failed = True if item.get("status") == "failed" else None
        yield make_result(first(item, ("output", "tools")), id, is_error=failed)
        return
    arguments = first(item, ("arguments", "action", "operation"))
    if kind == "custom_tool_call" or arguments is None:
        arguments = {k: item[k] for k in ("input", "queries", "code", "actions") if k in item}
    call = make_call(item.get("name") or kind.removesuffix("_call"), arguments, id)
    yield Message(role="assistant", tool_calls=[call])
    # A tool that the API ran itself has its result in the same item.
    if "call_id" not in item and (output := first(item, _OUTPUTS)) is not None:
        yield make_result(output, id, is_error=bool(item.get("error")))


def _message(fields: Json, role: Role) -> Iterator[Message]:
    content = first(fields, ("content", "parts", "contents", "text"))
    if role == "tool" and not (isinstance(content, list) and any(map(_block_result, content))):
        yield _result(fields, first(fields, _OUTPUTS) if content is None else content)
        return
    listed = _listed_calls(fields)
    texts: list[str] = []
    calls: list[ToolCall] = []
    for block in content if isinstance(content, list) else [content]:
        if not isinstance(block, dict):
            texts.append(text_of(block))
        elif result := _block_result(block):
            if calls:  # a tool that the API ran in mid-reply
                yield Message(role="assistant", content=_joined(texts), tool_calls=calls)
                texts, calls = [], []
            yield result
        elif call := _block_call(block):
            # LangChain lists a call both as a block and beside the content.
            if not any(c.id == call.id or (not call.id and c.name == call.name) for c in listed):
                calls.append(call)
        elif (text := block_text(block)) is not None:
            texts.append(text)
        elif "type" not in block and not isinstance(content, list):
            texts.append(dumps(block))
    text, calls = _joined(texts), calls + listed
    if calls:
        yield Message(role="assistant", content=text, tool_calls=calls)
    elif text:
        yield Message(role="user" if role == "tool" else role, content=text, tool_calls=[])


def _joined(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))


def _listed_calls(fields: Json) -> list[ToolCall]:
    entries = structure(fields.get("tool_calls") or fields.get("toolCalls"))
    entries = entries or fields.get("function_call") or []
    extra = fields.get("additional_kwargs")
    if not entries and isinstance(extra, dict):
        return _listed_calls(extra)
    invalid = fields.get("invalid_tool_calls")
    entries = entries if isinstance(entries, list) else [entries]
    return [decode_call(e) for e in entries + (invalid if isinstance(invalid, list) else [])]


def _block_call(block: Json) -> ToolCall | None:
    if block.get("type") in (*_CALL_BLOCKS, "function_call"):
        return decode_call(block)
    if block.get("type") == "function" and isinstance(block.get("function"), dict):
        return decode_call(block)  # PostHog
    inner = first(block, _CALL_KEYS)
    return None if inner is None else decode_call(inner)


def _block_result(block: Any) -> ToolResult | None:
    if not isinstance(block, dict):
        return None
    if not str(block.get("type")).endswith(_RESULT_BLOCKS):
        block = first(block, _RESULT_KEYS)
    return _result(block, first(block, _OUTPUTS)) if isinstance(block, dict) else None


def _result(fields: Json, output: Any) -> ToolResult:
    id = first(fields, _RESULT_IDS)
    if id is None:  # SWE-agent keeps a list
        ids = fields.get("tool_call_ids")
        id = ids[0] if isinstance(ids, list) and ids else fields.get("id")
    failed = first(fields, ("is_error", "isError", "error"))
    if failed is None and fields.get("status") in ("error", "success"):
        failed = fields["status"] == "error"
    if not output and isinstance(failed, dict | str):
        output = failed.get("message", failed) if isinstance(failed, dict) else failed
    flag = None if failed is None else bool(failed)
    return make_result(output, id, name=first(fields, _RESULT_NAMES), is_error=flag)
