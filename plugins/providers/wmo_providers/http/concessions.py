"""What a request gives up when a model refuses it. No list of models could stay up to date."""

import json
import re
from collections.abc import Iterable
from importlib.resources import files

from wmo_core import ChatReply, ChatRequest, Message
from wmo_providers.http.failures import Failure

REFUSED = (400, 403, 422)
TEMPERATURE = r"temperature"
SCHEMA = r"response_format|json_schema|(text|output_config)\.?format|outputConfig|structured output"
THOUGHTS = r"signature|encrypted.content|reasoning(_content|_details|Content)?\b|thinking.? block"
REPLY_TOO_LONG = (
    r"max_?(\w+_)?tokens[^.]{0,40}(too large|exceed|less than|<=|>)|in the completion"
    r"|maximum tokens you requested|requested [1-9]\d* output tokens"
)
SHORTEST_LIMIT = 256


def lasting(
    failure: Failure, request: ChatRequest, vendors: Iterable[str], conceded: frozenset[str]
) -> str | None:
    """What the failure shows that this model will always refuse, if that is news."""
    if failure.status not in REFUSED:
        return None
    known = list(vendors)
    if request.temperature is not None:
        known.append(TEMPERATURE)
    if request.response_schema is not None and failure.says(SCHEMA):
        return _schema(request)  # it may take other schemas
    return next((one for one in known if one not in conceded and failure.says(one)), None)


def ignored(request: ChatRequest, reply: ChatReply) -> set[str]:
    """A server may take a schema and not apply it. From then on, it is told in words."""
    text = reply.message.content.lstrip()
    is_prose = request.response_schema and text and not text.startswith(("{", "["))
    return {_schema(request)} if is_prose and reply.finish != "filtered" else set()


def granted(request: ChatRequest, conceded: frozenset[str]) -> ChatRequest:
    if TEMPERATURE in conceded:
        request = request.model_copy(update={"temperature": None})
    if request.response_schema is not None and _schema(request) in conceded:
        wish = (
            files("wmo_providers.http").joinpath("schema.txt").read_text(encoding="utf-8").strip()
        )
        messages, text = list(request.messages), wish.format(schema=_schema(request))
        if messages and messages[-1].role == "user":  # some templates refuse two in a row
            text = f"{messages.pop().content}\n\n{text}"
        messages.append(Message(role="user", content=text))
        request = request.model_copy(update={"messages": messages, "response_schema": None})
    return request


def for_once(failure: Failure, request: ChatRequest) -> ChatRequest | None:
    """The request, changed in a way that says nothing about the next one."""
    if failure.status not in REFUSED:
        return None
    if request.max_tokens > SHORTEST_LIMIT and _a_shorter_reply_could_fit(failure):
        return request.model_copy(update={"max_tokens": request.max_tokens // 2})
    if failure.says(THOUGHTS) and any(message.reasoning for message in request.messages):
        bare = [message.model_copy(update={"reasoning": None}) for message in request.messages]
        return request.model_copy(update={"messages": bare})
    return None


def _a_shorter_reply_could_fit(failure: Failure) -> bool:
    """Some servers count the longest reply against the context, however short the prompt."""
    context = re.search(r"context length is (\d+)", failure.body)
    prompt = re.search(r"(\d+) (in the messages|input tokens|of text input)", failure.body)
    if context and prompt:
        return int(context[1]) - int(prompt[1]) >= SHORTEST_LIMIT
    return failure.says(REPLY_TOO_LONG)


def _schema(request: ChatRequest) -> str:
    return json.dumps(request.response_schema)
