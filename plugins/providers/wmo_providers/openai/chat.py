"""The Chat Completions API. Its format is in the core, since others speak it too."""

from wmo_core import ChatReply, ChatRequest, Json, chat_completions_body, chat_completions_reply

PATH = "chat/completions"


def write(request: ChatRequest, model: str, effort: str | None) -> Json:
    body = chat_completions_body(request, model)
    if effort:
        body["reasoning_effort"] = effort
    return body


def read(answer: Json) -> ChatReply:
    return chat_completions_reply(answer)


def _rename_the_limit(body: Json) -> None:
    """Every compatible server knows the old name, and OpenAI's reasoning models only the new."""
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


CONCESSIONS = {r"use\W+max_completion_tokens|max_tokens\W+is not supported": _rename_the_limit}
