"""Anthropic's Messages, from the server's side."""

import json
from typing import Literal

from pydantic import BaseModel, PositiveInt

from wmo_agent.gateway.bodies import (
    Body,
    Content,
    Format,
    Function,
    Part,
    chosen,
    text_of,
    unsupported_state,
    unsupported_tool,
)
from wmo_agent.gateway.exchange import checked, json_response, named_events
from wmo_agent.gateway.model_calls import Answer, ModelCalls
from wmo_agent.gateway.protocols import Response
from wmo_agent.gateway.tool_choice import Choice, Offer, ToolChoice, offer
from wmo_core import ChatRequest, Json, Message, ToolCall, Usage

NOT_TEXT = ("tool_use", "tool_result", "thinking", "redacted_thinking")
CUT_SHORT = {"length": "max_tokens", "filtered": "refusal"}


class _Block(Part):
    id: str | None = None
    name: str | None = None
    input: Json | None = None
    tool_use_id: str | None = None
    content: Content | Json = None
    is_error: bool | None = None


class _Turn(BaseModel):
    role: Literal["user", "assistant", "system"]
    content: str | list[_Block]


class _Tool(BaseModel):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    strict: bool | None = None


class _ToolChoice(BaseModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _Thinking(BaseModel):
    type: str
    budget_tokens: PositiveInt | None = None


class _OutputConfig(BaseModel):
    effort: str | None = None
    format: Format | None = None


class _Body(Body):
    messages: list[_Turn]
    max_tokens: PositiveInt
    system: Content = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    output_config: _OutputConfig | None = None
    output_format: Format | None = None
    thinking: _Thinking | None = None
    top_k: int | None = None
    stop_sequences: list[str] | None = None
    mcp_servers: list[Json] | None = None
    container: str | Json | None = None
    thread: Json | None = None


def answer(fields: object, calls: ModelCalls) -> Response:
    body = checked(_Body, fields)
    _refuse_unsupported(body)
    answered = calls.ask("anthropic", body, _request(body), body.max_tokens)
    message = _reply(answered, body.model)
    return named_events(_events(message)) if body.stream else json_response(message)


def _refuse_unsupported(body: _Body) -> None:
    for tool in body.tools or []:
        if tool.type and tool.type != "custom":
            raise unsupported_tool(tool.type)
    if body.mcp_servers:
        raise unsupported_tool("mcp_servers")
    if body.container:
        raise unsupported_state("container")
    if body.thread:
        raise unsupported_state("thread")


def _request(body: _Body) -> ChatRequest:
    system = text_of(body.system)
    messages = [Message(role="system", content=system)] if system else []
    for turn in body.messages:
        messages += _messages(turn)
    offered = _offer(body.tools or [], body.tool_choice or _ToolChoice())
    output = body.output_config or _OutputConfig()
    form = output.format or body.output_format or Format()
    settings = chosen(
        reasoning_effort=output.effort,
        thinking=body.thinking.model_dump(exclude_none=True) if body.thinking else None,
        top_p=body.top_p,
        top_k=body.top_k,
        stop=body.stop_sequences,
    )
    return ChatRequest(
        messages=messages,
        tools=offered.tools,
        require_tool=offered.required,
        response_schema=form.shape,
        temperature=body.temperature,
        settings=settings | offered.settings,
    )


def _offer(tools: list[_Tool], given: _ToolChoice) -> Offer:
    functions = [Function(parameters=tool.input_schema, **dict(tool)) for tool in tools]
    choices: dict[str, ToolChoice] = {
        "any": "required",
        "none": "none",
        "tool": Choice(type="function", name=given.name),
    }
    return offer(functions, choices.get(given.type), not given.disable_parallel_tool_use)


def _messages(turn: _Turn) -> list[Message]:
    """Each result in a turn is a message of its own, and comes before the rest."""
    if isinstance(turn.content, str):
        return [Message(role=turn.role, content=turn.content)]
    text = text_of([block for block in turn.content if block.type not in NOT_TEXT])
    calls = [
        ToolCall.written(block.id, block.name, block.input)
        for block in turn.content
        if block.type == "tool_use"
    ]
    messages = [_result(block) for block in turn.content if block.type == "tool_result"]
    if text or calls:
        messages.append(Message(role=turn.role, content=text, tool_calls=calls))
    return messages


def _result(block: _Block) -> Message:
    text = json.dumps(block.content) if isinstance(block.content, dict) else text_of(block.content)
    return Message(
        role="tool", content=text, tool_call_id=block.tool_use_id, is_error=bool(block.is_error)
    )


def _reply(answered: Answer, model: str) -> Json:
    said = answered.reply.message
    blocks: list[Json] = [{"type": "text", "text": said.content}] if said.content else []
    for call in said.tool_calls:
        # The input must be an object, and an empty one could pass for a valid call.
        given = call.arguments if call.unparsed is None else {"INVALID_JSON": call.unparsed}
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": given})
    return {
        "id": f"msg_{answered.number}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": _stop_reason(answered),
        "stop_sequence": answered.stop,
        "usage": _usage(answered.reply.usage or Usage()),
    }


def _stop_reason(answered: Answer) -> str:
    if answered.stop:
        return "stop_sequence"
    if answered.reply.finish in CUT_SHORT:
        return CUT_SHORT[answered.reply.finish]
    return "tool_use" if answered.reply.message.tool_calls else "end_turn"


def _usage(usage: Usage) -> Json:
    """Anthropic counts cached tokens beside the input, where we count them in it."""
    cached = usage.cached_input_tokens + usage.cache_write_tokens
    return {
        "input_tokens": max(usage.input_tokens - cached, 0),
        "cache_read_input_tokens": usage.cached_input_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }


def _events(message: Json) -> list[Json]:
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence")}
    begun: Json = message | dict.fromkeys(ending) | {"content": []}
    begun["usage"] = message["usage"] | {"output_tokens": 0}
    events: list[Json] = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": ending, "usage": message["usage"]})
    return [*events, {"type": "message_stop"}]
