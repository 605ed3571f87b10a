"""What `complete_chat` takes and gives: OpenAI's chat objects, and their translation to ours."""

from typing import Any

from pydantic import BaseModel, ConfigDict

import wmo_core as core
from wmo.providers.base import DEFAULT_MAX_TOKENS
from wmo_providers.openai import chat as wire

FINISH_REASONS = {"stop": "stop", "length": "length", "filtered": "content_filter"}


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Function(_Open):
    name: str
    arguments: str = "{}"


class ChatToolCall(_Open):
    id: str = ""
    type: str = "function"
    function: Function


class ChatMessage(_Open):
    role: str
    content: Any = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None


class Definition(_Open):
    name: str
    description: str = ""
    parameters: core.Json = {}


class ChatTool(_Open):
    type: str = "function"
    function: Definition


class ChatRequest(_Open):
    messages: list[ChatMessage] = []
    model: str | None = None
    tools: list[ChatTool] | None = None
    tool_choice: Any = None
    temperature: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None


class ChatUsage(_Open):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class ChatChoice(_Open):
    index: int = 0
    message: ChatMessage
    finish_reason: str | None = None


class ChatResponse(_Open):
    choices: list[ChatChoice]
    usage: ChatUsage | None = None
    model: str | None = None


def plain(value: Any) -> Any:
    """Objects of anyone's classes, or dictionaries, as JSON values."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    return plain(vars(value)) if hasattr(value, "__dict__") else value


def to_core(given: Any) -> core.ChatRequest:
    request = ChatRequest.model_validate(plain(given))
    choice, tools = request.tool_choice, [tool.function for tool in request.tools or []]
    if isinstance(choice, dict):
        tools = [tool for tool in tools if tool.name == choice["function"]["name"]]
    return core.ChatRequest(
        messages=[_core_message(message) for message in request.messages],
        tools=[] if choice == "none" else [core.ToolSpec(**tool.model_dump()) for tool in tools],
        require_tool=choice == "required" or isinstance(choice, dict),
        temperature=request.temperature,
        max_tokens=request.max_completion_tokens or request.max_tokens or DEFAULT_MAX_TOKENS,
    )


def from_core(reply: core.ChatReply, model: str) -> ChatResponse:
    said, used = reply.message, reply.usage
    message = wire.write_message(said.model_copy(update={"reasoning": None}))
    for ours, sent in zip(said.tool_calls, message.get("tool_calls", []), strict=True):
        if ours.unparsed is not None:
            sent["function"]["arguments"] = ours.unparsed
    if said.reasoning:
        message["wmo_reasoning"] = said.reasoning.model_dump()
    called = said.tool_calls and reply.finish == "stop"
    finish = "tool_calls" if called else FINISH_REASONS[reply.finish]
    usage = None
    if used:
        usage = ChatUsage(prompt_tokens=used.input_tokens, completion_tokens=used.output_tokens)
    choice = ChatChoice(message=ChatMessage(**message), finish_reason=finish)
    return ChatResponse(choices=[choice], usage=usage, model=model)


def _core_message(message: ChatMessage) -> core.Message:
    said = wire.read_message(message.model_dump())
    return core.Message.model_validate(
        dict(said)
        | {
            "role": "system" if message.role == "developer" else message.role,
            "tool_call_id": message.tool_call_id,
            "reasoning": getattr(message, "wmo_reasoning", None),
        }
    )
