"""Embeddings, dressed as a chat so that they pass the meter: a text a message, JSON in reply."""

import json
from collections.abc import Callable

from wmo_core import ChatReply, ChatRequest, Json, Message, Usage

PATH = "embeddings"
CONCESSIONS: dict[str, Callable[[Json], object]] = {}
SETTINGS: frozenset[str] = frozenset()


def write(request: ChatRequest, model: str, effort: str | None) -> Json:
    return {"model": model, "input": [message.content for message in request.messages]}


def read(answer: Json) -> ChatReply:
    vectors = [item["embedding"] for item in sorted(answer["data"], key=lambda item: item["index"])]
    tokens = (answer.get("usage") or {}).get("prompt_tokens")
    return ChatReply(
        message=Message(role="assistant", content=json.dumps(vectors)),
        usage=Usage(input_tokens=tokens) if tokens else None,
    )
