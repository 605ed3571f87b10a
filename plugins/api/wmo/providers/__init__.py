"""Provider objects in the shape of 0.2.0: ours for you to call, and yours behind the meter."""

from wmo.providers.base import (
    DEFAULT_MAX_TOKENS,
    Completion,
    Provider,
    ProviderConfig,
    ProviderKind,
    TokenUsage,
    VerifyResult,
)
from wmo.providers.ours import get_provider
from wmo_core.compat.provider_shapes import ChatRequest, ChatResponse, Message

__all__ = [
    "DEFAULT_MAX_TOKENS",
    "ChatRequest",
    "ChatResponse",
    "Completion",
    "Message",
    "Provider",
    "ProviderConfig",
    "ProviderKind",
    "TokenUsage",
    "VerifyResult",
    "get_provider",
]
