"""The shape of a provider object, and its plain data."""

from enum import StrEnum
from typing import Literal, Protocol, runtime_checkable

from pydantic import BaseModel, Field

from wmo_core.compat.provider_shapes import Message

DEFAULT_MAX_TOKENS = 8192


class ProviderKind(StrEnum):
    ANTHROPIC = "anthropic"
    BEDROCK = "bedrock"
    AZURE_OPENAI = "azure"
    OPENAI = "openai"
    OPENAI_RESPONSES = "openai_responses"
    TINKER = "tinker"
    LOCAL = "local"


class ProviderConfig(BaseModel):
    """`kind` may also be the name of any installed provider."""

    kind: ProviderKind | str = Field(union_mode="left_to_right")
    model: str
    model_type: str | None = None
    embed_model: str | None = None
    embed_dim: int | None = None
    endpoint: str | None = None
    region: str | None = None
    deployment: str | None = None
    api_version: str | None = None
    reasoning_effort: str | None = None
    chat_max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"


class TokenUsage(BaseModel):
    """Cached tokens are a part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0


class Completion(BaseModel):
    text: str
    usage: TokenUsage = Field(default_factory=TokenUsage)
    model: str | None = None


class VerifyResult(BaseModel):
    ok: bool
    kind: ProviderKind | str = Field(union_mode="left_to_right")
    model: str
    detail: str = ""


@runtime_checkable
class Provider(Protocol):
    """A world model needs only `config` and `complete`. `complete_chat` adds native tool calls."""

    config: ProviderConfig

    def complete(
        self,
        system: str,
        messages: list[Message],
        *,
        temperature: float = 0.7,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> Completion: ...

    def embed(self, texts: list[str]) -> list[list[float]]: ...

    def verify(self) -> VerifyResult: ...
