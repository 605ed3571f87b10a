"""What `complete_chat` takes and gives, and how one of our providers answers it."""

import wmo_core as core
from wmo.providers.base import DEFAULT_MAX_TOKENS
from wmo_core.chat_completions import read_message, write_message
from wmo_core.compat.provider_shapes import (
    ChatChoice,
    ChatMessage,
    ChatRequest,
    ChatResponse,
    ChatUsage,
    plain,
)

FINISH_REASONS = {"stop": "stop", "length": "length", "filtered": "content_filter"}
_REASONING = "wmo_reasoning"  # an extra field of a message, which comes back in the next request


def to_core(given: object) -> core.ChatRequest:
    """`given` is a `ChatRequest`, or a dictionary or any object with its fields."""
    request = ChatRequest.model_validate(plain(given))
    choice = request.tool_choice
    tools = [core.ToolSpec(**tool.function.model_dump()) for tool in request.tools or []]
    if choice == "none":
        tools = []
    elif isinstance(choice, dict):  # it names the one tool that must be called
        tools = [tool for tool in tools if tool.name == choice["function"]["name"]]
    return core.ChatRequest(
        messages=[_core_message(message) for message in request.messages],
        tools=tools,
        require_tool=choice == "required" or isinstance(choice, dict),
        temperature=request.temperature,
        max_tokens=request.max_completion_tokens or request.max_tokens or DEFAULT_MAX_TOKENS,
    )


def from_core(reply: core.ChatReply, model: str) -> ChatResponse:
    finish = FINISH_REASONS[reply.finish]
    if finish == "stop" and reply.message.tool_calls:
        finish = "tool_calls"
    usage = None
    if used := reply.usage:
        usage = ChatUsage(prompt_tokens=used.input_tokens, completion_tokens=used.output_tokens)
    choice = ChatChoice(message=_chat_message(reply.message), finish_reason=finish)
    return ChatResponse(choices=[choice], usage=usage, model=model)


def _chat_message(message: core.Message) -> ChatMessage:
    """The caller sees broken arguments as the model wrote them."""
    fields = write_message(message.model_copy(update={"reasoning": None}))
    for call, written in zip(message.tool_calls, fields.get("tool_calls", []), strict=True):
        if call.unparsed is not None:
            written["function"]["arguments"] = call.unparsed
    if message.reasoning:
        fields[_REASONING] = message.reasoning.model_dump()
    return ChatMessage(**fields)


def _core_message(message: ChatMessage) -> core.Message:
    fields = message.model_dump()
    read = read_message(fields)
    return core.Message.model_validate(
        {
            "role": "system" if message.role == "developer" else message.role,
            "content": read.content,
            "tool_calls": read.tool_calls,
            "tool_call_id": message.tool_call_id,
            "reasoning": fields.get(_REASONING),
        }
    )
