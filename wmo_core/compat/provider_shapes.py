"""What the provider objects of world-model-optimizer 0.2.0 take and give.

`complete` takes `Message`s. `complete_chat` takes and gives OpenAI's chat objects. These classes
keep 0.2.0's names, and are public in `wmo.providers`.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wmo_core.data.chat import Json


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class _KeepsExtras(BaseModel):
    """Vendors add fields of their own, which must pass through."""

    model_config = ConfigDict(extra="allow")


class Function(_KeepsExtras):
    name: str
    arguments: str = "{}"


class ChatToolCall(_KeepsExtras):
    id: str = ""
    type: str = "function"
    function: Function


class ChatMessage(_KeepsExtras):
    role: str
    content: Any = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None


class Definition(_KeepsExtras):
    name: str
    description: str = ""
    parameters: Json = {}


class ChatTool(_KeepsExtras):
    type: str = "function"
    function: Definition


class ChatRequest(_KeepsExtras):
    messages: list[ChatMessage] = []
    model: str | None = None
    tools: list[ChatTool] | None = None
    tool_choice: Any = None
    temperature: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None


class ChatUsage(_KeepsExtras):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class ChatChoice(_KeepsExtras):
    index: int = 0
    message: ChatMessage
    finish_reason: str | None = None


class ChatResponse(_KeepsExtras):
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
    try:
        fields = vars(value)
    except TypeError:  # a string, a number or None
        return value
    return plain(fields)
