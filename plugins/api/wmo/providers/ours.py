"""Our providers, in the shape of 0.2.0's. Their calls pass the meter like any other."""

import copy
import inspect
import json
from functools import cached_property
from typing import Any

import wmo_core as core
from wmo.providers import chat
from wmo.providers.base import (
    DEFAULT_MAX_TOKENS,
    Completion,
    ProviderConfig,
    TokenUsage,
    VerifyResult,
)
from wmo_core.compat.provider_shapes import ChatResponse, Message, plain
from wmo_core.compat.providers import AlreadyMetered
from wmo_core.compat.root import default_root
from wmo_meter.verify import verify

EMBEDDERS = {
    "openai": "text-embedding-3-small",
    "openai_responses": "text-embedding-3-small",
    "azure": "text-embedding-3-small",
    "bedrock": "amazon.titan-embed-text-v2:0",
}


def get_provider(config: ProviderConfig, *, api_key: str | None = None) -> "MeteredProvider":
    """Nothing is checked until the first call, so that `verify` can report what is wrong."""
    return MeteredProvider(config, api_key)


class MeteredProvider(AlreadyMetered):
    """One of our providers, with the methods that 0.2.0 gives one."""

    def __init__(
        self,
        config: ProviderConfig,
        api_key: str | None = None,
        context: core.Context | None = None,
    ) -> None:
        self.config = config
        self.spec = self._spec(config.deployment or config.model)
        self._key = api_key
        self._context = context or core.Context(default_root())

    def complete(
        self,
        system: str,
        messages: list[Message],
        *,
        temperature: float = 0.7,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> Completion:
        said = [core.Message(role="system", content=system)] if system else []
        said += [core.Message(**plain(message)) for message in messages]
        request = core.ChatRequest(messages=said, temperature=temperature, max_tokens=max_tokens)
        reply = self._model.chat(request)
        usage = TokenUsage(**dict(reply.usage or {}))
        return Completion(text=reply.message.content, usage=usage)

    def complete_chat(self, request: object) -> ChatResponse:
        asked = chat.to_core(request)
        if asked.tools and not self._model.native_tools:
            raise core.NoNativeToolsError(f"{self.spec} takes no tool schemas.")
        return chat.from_core(self._model.chat(asked), self.config.model)

    def embed(self, texts: list[str]) -> list[list[float]]:
        size = 1 if self.config.kind == "bedrock" else 256  # texts in one request
        vectors = []
        for start in range(0, len(texts), size):
            batch = [
                core.Message(role="user", content=text) for text in texts[start : start + size]
            ]
            reply = self._embedder.chat(core.ChatRequest(messages=batch))
            vectors += json.loads(reply.message.content)
        return vectors

    def verify(self) -> VerifyResult:
        try:
            ok, detail = True, verify(self._context, self.spec, provider=self.unmetered)
        except core.WmoError as error:
            ok, detail = False, str(error)
        return VerifyResult(ok=ok, kind=self.config.kind, model=self.config.model, detail=detail)

    @cached_property
    def unmetered(self) -> core.Provider:
        return self._build(self.spec)

    @cached_property
    def _model(self) -> core.Model:
        return self._metered(self.spec, self.unmetered, "other")

    @cached_property
    def _embedder(self) -> core.Model:
        config = self.config
        if config.kind not in EMBEDDERS:
            raise NotImplementedError(f"{config.kind} has no embeddings. Use openai or bedrock.")
        spec = self._spec(config.embed_model or EMBEDDERS[config.kind])
        extra = {"dimensions": config.embed_dim} if config.embed_dim else {}
        return self._metered(spec, self._build(spec, api="embeddings", extra_body=extra), "embed")

    def _metered(self, spec: str, provider: core.Provider, role: str) -> core.Model:
        self._context.service(core.Meter).adopt(spec, provider)
        return self._context.model(spec, role=role)

    def _spec(self, model: str) -> str:
        kind, endpoint = self.config.kind, self.config.endpoint
        elsewhere = endpoint and kind in ("openai", "openai_responses", "anthropic")
        return f"{kind}:{model}@{endpoint}" if elsewhere else f"{kind}:{model}"

    def _build(self, spec: str, **overrides: Any) -> core.Provider:
        """By hand, since `Context.create` takes only options, and a key must never be one."""
        own = copy.copy(self._context)
        own.kind, (own.name, _, own.arg) = "provider", spec.partition(":")
        factory = own.registry.find(own.kind, own.name).load()
        if "key" not in inspect.signature(factory).parameters:
            return own.create(core.Provider, spec, **dict(self.config), api_key=self._key)
        options = own.settings.options(own.kind, own.name, factory.Options, dict(self.config))
        own.options = options and options.model_copy(update=overrides)
        provider: core.Provider = factory(own, key=self._key)
        return provider
