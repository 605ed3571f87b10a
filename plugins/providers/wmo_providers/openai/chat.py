"""The Chat Completions API: from our request to its body, and from its answer to our reply."""

import json
from typing import Any, Literal

from wmo_core import (
    ChatReply,
    ChatRequest,
    Json,
    LostReplyError,
    Message,
    Reasoning,
    ToolCall,
    Usage,
)
from wmo_providers.openai.schemas import json_schema

PATH = "chat/completions"
API = "chat-completions"
FINISHES: dict[str, Literal["stop", "length", "filtered"]] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
}
# OpenAI returns no reasoning here. These are the fields of DeepSeek, vLLM and OpenRouter.
THOUGHTS = ("reasoning_content", "reasoning", "reasoning_details")


def write(request: ChatRequest, model: str, effort: str | None) -> Json:
    body: Json = {"model": model, "messages": [write_message(m) for m in request.messages]}
    body["max_tokens"] = request.max_tokens
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if effort:
        body["reasoning_effort"] = effort
    if request.tools:
        fields = {"name", "description", "parameters"}
        functions = [tool.model_dump(include=fields) for tool in request.tools]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if request.require_tool:
            body["tool_choice"] = "required"
    if request.response_schema is not None:
        schema = json_schema(request.response_schema)
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def read(answer: Json) -> ChatReply:
    usage = _usage(answer.get("usage"))
    choice = (answer["choices"] or [{}])[0]
    said, finish = choice.get("message"), choice.get("finish_reason")
    if finish == "content_filter":
        said = said or {}
    if said is None or finish in ("error", "abort", "insufficient_system_resource"):
        raise LostReplyError("the endpoint failed while the model was writing.", usage)
    ended = "filtered" if said.get("refusal") else FINISHES.get(finish or "", "stop")
    return ChatReply(message=read_message(said), usage=usage, finish=ended)


def read_message(said: Json) -> Message:
    calls = said.get("tool_calls") or []
    message = Message(
        role="assistant",
        content=_text(said.get("content")) or said.get("refusal") or "",
        tool_calls=[_read_call(call) for call in calls],
    )
    signed = any("extra_content" in call for call in calls)
    if signed or any(said.get(field) for field in THOUGHTS):
        text = _text(said.get("reasoning_content") or said.get("reasoning"))
        message.reasoning = Reasoning(text=text, api=API, blocks=[said])
    return message


def write_message(message: Message) -> Json:
    sent: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        sent["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        sent["content"] = message.content or None
        sent["tool_calls"] = [_write_call(call) for call in message.tool_calls]
    if message.reasoning and message.reasoning.api == API:
        said = message.reasoning.blocks[0]
        sent |= {field: said[field] for field in THOUGHTS if said.get(field)}
        for ours, theirs in zip(
            sent.get("tool_calls", []), said.get("tool_calls") or [], strict=False
        ):
            if "extra_content" in theirs:  # Gemini signs its thoughts on the call
                ours["extra_content"] = theirs["extra_content"]
    return sent


def _read_call(call: Json) -> ToolCall:
    function = call.get("function") or call
    return ToolCall.written(call.get("id"), function.get("name"), function.get("arguments"))


def _write_call(call: ToolCall) -> Json:
    """Broken arguments go back as `{}`: servers that parse the history refuse anything else."""
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _usage(used: Json | None) -> Usage | None:
    if not used or not used.get("prompt_tokens"):
        return None
    read = used.get("prompt_tokens_details") or {}
    written = used.get("completion_tokens_details") or {}
    # Gemini and xAI leave reasoning out of the completion's count, but bill it and total it.
    beyond_input = (used.get("total_tokens") or 0) - used["prompt_tokens"]
    return Usage(
        input_tokens=used["prompt_tokens"],
        output_tokens=max(used.get("completion_tokens") or 0, beyond_input),
        cached_input_tokens=read.get("cached_tokens") or used.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=read.get("cache_write_tokens") or 0,
        reasoning_tokens=written.get("reasoning_tokens") or 0,
    )


def _rename_the_limit(body: Json) -> None:
    """Every compatible server knows the old name, and OpenAI's reasoning models only the new."""
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


CONCESSIONS = {r"use\W+max_completion_tokens|max_tokens\W+is not supported": _rename_the_limit}
