"""Put a provider object in the shape of world-model-optimizer 0.2.0 behind the meter."""

from abc import ABC, abstractmethod
from typing import Protocol

from wmo_core.chat_completions import chat_completions_body, chat_completions_reply
from wmo_core.compat import provider_shapes as shapes
from wmo_core.context import Context
from wmo_core.data.chat import ChatReply, ChatRequest, Message, Usage
from wmo_core.errors import UsageError
from wmo_core.protocols import fits
from wmo_core.protocols.models import Meter, Provider


class Completion(Protocol):
    """What `complete` returns. It may also have a `usage`, with the fields of our `Usage`."""

    text: str


class CompletesText(Protocol):
    """A provider object that answers in text, and so takes no tool schemas."""

    def complete(
        self,
        system: str,
        messages: list[shapes.Message],
        *,
        temperature: float = ...,
        max_tokens: int = ...,
    ) -> Completion: ...


class CompletesChat(Protocol):
    """A provider object that takes and gives OpenAI's chat objects, with native tool calls."""

    def complete_chat(self, request: shapes.ChatRequest) -> object:
        """A `ChatResponse`, or a dictionary or any object with its fields."""


class AlreadyMetered(ABC):
    """A provider object that bills its own calls, so only what is inside it may be attached."""

    spec: str

    @property
    @abstractmethod
    def unmetered(self) -> Provider: ...


def attach_provider(context: Context, provider: object, *, prefer_text: bool = False) -> str:
    """The spec by which `context.model` now finds a provider object. A spec stays as it is.

    The object has `complete`, `complete_chat` or both, or else is a `Provider`. One with both gets
    its tools through `complete_chat`, unless `prefer_text` is set.
    """
    if isinstance(provider, str):
        return provider
    if isinstance(provider, AlreadyMetered):
        spec, inner = provider.spec, provider.unmetered
    else:
        config = getattr(provider, "config", None)  # it and each of its fields are optional
        kind = getattr(config, "kind", "custom")
        model = getattr(config, "model", None) or type(provider).__name__
        spec, inner = f"{kind}:{model}", _adapted(provider, model, prefer_text)
    context.service(Meter).adopt(spec, inner)
    return spec


def _adapted(provider: object, model: str, prefer_text: bool) -> Provider:
    text = _TextAdapter(provider) if fits(provider, CompletesText) else None
    if text and prefer_text:
        return text
    if fits(provider, CompletesChat):
        return _ChatAdapter(provider, model, without_tools=text)
    if text:
        return text
    if fits(provider, Provider):
        return provider
    raise UsageError(
        f"{type(provider).__name__} is not a provider. Give it complete(system, messages, *, "
        "temperature, max_tokens), or use wmo.providers.get_provider."
    )


class _TextAdapter:
    """A `Provider` that calls `complete`."""

    native_tools = False

    def __init__(self, provider: CompletesText) -> None:
        self._provider = provider

    def chat(self, request: ChatRequest) -> ChatReply:
        prompts, messages = [], []
        for message in request.messages:
            if message.role == "system":
                prompts.append(message.content)
            elif message.role == "assistant":
                messages.append(shapes.Message(role="assistant", content=message.content))
            else:
                messages.append(shapes.Message(role="user", content=message.content))
        limits = request.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        completion = self._provider.complete("\n\n".join(prompts), messages, **limits)
        said = Message(role="assistant", content=completion.text)
        return ChatReply(message=said, usage=_usage_of(completion))


class _ChatAdapter:
    """A `Provider` that calls `complete_chat`, unless `without_tools` can take the request."""

    native_tools = True

    def __init__(self, provider: CompletesChat, model: str, without_tools: Provider | None) -> None:
        self._provider, self._model, self._without_tools = provider, model, without_tools

    def chat(self, request: ChatRequest) -> ChatReply:
        if self._without_tools and not request.tools:
            return self._without_tools.chat(request)
        body = chat_completions_body(request, self._model)
        response = self._provider.complete_chat(shapes.ChatRequest(**body))
        return chat_completions_reply(shapes.plain(response))


def _usage_of(completion: Completion) -> Usage | None:
    """None if no token was counted, since 0.2.0's default of zeros does not mean "free"."""
    reported = getattr(completion, "usage", None) or {}
    usage = Usage.model_validate(reported, from_attributes=True)
    return None if usage == Usage() else usage
