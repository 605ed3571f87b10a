"""OpenAI's Chat Completions, from the server's side."""

from typing import Literal

from pydantic import BaseModel, PositiveInt

from wmo_agent.gateway.bodies import (
    Body,
    Content,
    Format,
    Function,
    arguments_of,
    chosen,
    text_of,
    unsupported_tool,
)
from wmo_agent.gateway.exchange import checked, json_response, plain_events
from wmo_agent.gateway.model_calls import Answer, ModelCalls
from wmo_agent.gateway.protocols import Response, UnsupportedRequest
from wmo_agent.gateway.tool_choice import ToolChoice, offer
from wmo_core import ChatReply, ChatRequest, Json, Message, ToolCall, Usage


class _Called(BaseModel):
    name: str = ""
    arguments: str | Json | None = None


class _Call(BaseModel):
    id: str | None = None
    function: _Called = _Called()


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Tool(BaseModel):
    type: str = "function"
    function: Function = Function()


class _ResponseFormat(Format):
    json_schema: Format = Format()


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class _Body(Body):
    messages: list[_Message]
    tools: list[_Tool] | None = None
    tool_choice: ToolChoice = None
    parallel_tool_calls: bool | None = None
    response_format: _ResponseFormat | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stream_options: _StreamOptions | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    n: PositiveInt | None = None
    modalities: list[str] | None = None
    web_search_options: Json | None = None
    functions: list[Json] | None = None


def answer(fields: object, calls: ModelCalls) -> Response:
    body = checked(_Body, fields)
    _refuse_unsupported(body)
    answered = calls.ask(
        "openai", body, _request(body), body.max_completion_tokens or body.max_tokens
    )
    if body.stream:
        return plain_events(_chunks(body, answered))
    reply = answered.reply
    choice = {"index": 0, "message": _said(reply.message), "finish_reason": _finish(reply)}
    completion = _head(body, answered, "chat.completion")
    completion["choices"] = [choice | {"logprobs": None}]
    if reply.usage:
        completion["usage"] = _usage(reply.usage)
    return json_response(completion)


def _refuse_unsupported(body: _Body) -> None:
    if body.web_search_options is not None:
        raise unsupported_tool("web_search_options")
    for tool in body.tools or []:
        if tool.type != "function":
            raise unsupported_tool(tool.type)
    if "audio" in (body.modalities or []):
        raise UnsupportedRequest('the agent asked for audio. Set "modalities" to ["text"].')
    if body.functions:
        raise UnsupportedRequest('the agent set the deprecated "functions". Send them as "tools".')
    if (body.n or 1) > 1:
        raise UnsupportedRequest(
            f'the agent asked for {body.n} replies at once, with "n". Make one request for each.'
        )


def _request(body: _Body) -> ChatRequest:
    functions = [tool.function for tool in body.tools or []]
    offered = offer(functions, body.tool_choice, body.parallel_tool_calls)
    form = body.response_format or _ResponseFormat(type="text")
    settings = chosen(
        reasoning_effort=body.reasoning_effort,
        verbosity=body.verbosity,
        top_p=body.top_p,
        stop=[body.stop] if isinstance(body.stop, str) else body.stop,
        seed=body.seed,
        frequency_penalty=body.frequency_penalty or None,
        presence_penalty=body.presence_penalty or None,
        logit_bias=body.logit_bias,
        json_object=True if form.type == "json_object" else None,
    )
    return ChatRequest(
        messages=[_message(message) for message in body.messages],
        tools=offered.tools,
        require_tool=offered.required,
        response_schema=form.json_schema.shape,
        temperature=body.temperature,
        settings=settings | offered.settings,
    )


def _message(message: _Message) -> Message:
    calls = message.tool_calls or []
    return Message(
        role="system" if message.role == "developer" else message.role,
        content=text_of(message.content) or message.refusal or "",
        tool_calls=[
            ToolCall.written(call.id, call.function.name, call.function.arguments) for call in calls
        ],
        tool_call_id=message.tool_call_id,
    )


def _head(body: _Body, answered: Answer, kind: str) -> Json:
    return {"id": f"chatcmpl-{answered.number}", "object": kind, "created": 0, "model": body.model}


def _said(message: Message) -> Json:
    said: Json = {"role": "assistant", "content": message.content, "refusal": None}
    if message.tool_calls:
        said["content"] = message.content or None
        said["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_of(call)},
            }
            for call in message.tool_calls
        ]
    return said


def _chunks(body: _Body, answered: Answer) -> list[Json]:
    reply = answered.reply
    head = _head(body, answered, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return head | {"choices": [choice]}

    chunks = [chunk({"role": "assistant", "content": None if reply.message.tool_calls else ""})]
    if reply.message.content:
        chunks.append(chunk({"content": reply.message.content}))
    for index, call in enumerate(_said(reply.message).get("tool_calls", [])):
        chunks.append(chunk({"tool_calls": [{"index": index, **call}]}))
    chunks.append(chunk({}, _finish(reply)))
    if reply.usage and body.stream_options and body.stream_options.include_usage:
        chunks.append(head | {"choices": [], "usage": _usage(reply.usage)})
    return chunks


def _finish(reply: ChatReply) -> str:
    if reply.finish == "stop" and reply.message.tool_calls:
        return "tool_calls"
    return "content_filter" if reply.finish == "filtered" else reply.finish


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_input_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
