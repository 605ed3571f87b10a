"""Where a model is served, which key goes there, and which API it speaks."""

import os
from urllib.parse import urlsplit

from pydantic import BaseModel

from wmo_core import ChatApi, ChatReply, ChatRequest, Context, Http, UsageError
from wmo_openai import chat

OPENAI = "https://api.openai.com/v1"


class OpenAIProvider:
    native_tools = True

    class Options(BaseModel):
        reasoning_effort: str | None = None

    def __init__(self, context: Context) -> None:
        if not context.arg:
            raise UsageError("name a model, such as openai:gpt-5-mini.")
        base = os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        official = urlsplit(base).hostname == "api.openai.com"
        if official and not key:
            raise UsageError("OPENAI_API_KEY is not set. Set it, or OPENAI_BASE_URL.")
        field = "max_completion_tokens" if official else "max_tokens"
        api = ChatApi(
            f"{base.rstrip('/')}/{chat.PATH}",
            lambda _: {"Authorization": f"Bearer {key}"} if key else {},
            "OPENAI_API_KEY",
            lambda r: chat.write(r, context.arg, context.options.reasoning_effort, field),
            chat.read,
            chat.CONCESSIONS,
        )
        self._provider = context.service(Http).provider(api)

    def chat(self, request: ChatRequest) -> ChatReply:
        return self._provider.chat(request)
