"""A user's object in the shape of 0.2.0's providers, put behind the meter."""

from typing import Any

import wmo_core as core
from wmo.providers import chat
from wmo.providers.base import Message
from wmo.providers.ours import MeteredProvider
from wmo_providers.openai import chat as wire


def attach(context: core.Context, provider: Any) -> str:
    """The spec by which `context.model` now finds a provider object. A spec stays as it is."""
    if isinstance(provider, str):
        return provider
    if isinstance(provider, MeteredProvider):
        spec, inner = provider.spec, provider.unmetered  # so that no call is billed twice
    else:
        config = getattr(provider, "config", None)
        model = getattr(config, "model", None) or type(provider).__name__
        spec, inner = f"{getattr(config, 'kind', 'custom')}:{model}", _adapted(provider, model)
    context.service(core.Meter).adopt(spec, inner)
    return spec


def _adapted(provider: Any, model: str) -> core.Provider:
    if hasattr(provider, "complete") or hasattr(provider, "complete_chat"):
        return _Adapter(provider, model)
    if hasattr(provider, "chat"):
        ready: core.Provider = provider
        return ready
    raise core.UsageError(
        f"{type(provider).__name__} is not a provider. Give it complete(system, messages, *, "
        "temperature, max_tokens), or use wmo.providers.get_provider."
    )


class _Adapter:
    def __init__(self, provider: Any, model: str) -> None:
        self._provider, self._model = provider, model
        self.native_tools = hasattr(provider, "complete_chat")

    def chat(self, request: core.ChatRequest) -> core.ChatReply:
        if self.native_tools and (request.tools or not hasattr(self._provider, "complete")):
            asked = chat.ChatRequest(**wire.write(request, self._model, None))
            return wire.read(chat.plain(self._provider.complete_chat(asked)))
        system = "\n\n".join(m.content for m in request.messages if m.role == "system")
        messages = [
            Message(role="assistant" if m.role == "assistant" else "user", content=m.content)
            for m in request.messages
            if m.role != "system"
        ]
        limits = request.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        done = self._provider.complete(system, messages, **limits)
        usage = core.Usage(**chat.plain(getattr(done, "usage", None) or {}))
        said = core.Message(role="assistant", content=done.text)
        return core.ChatReply(message=said, usage=usage if usage != core.Usage() else None)
