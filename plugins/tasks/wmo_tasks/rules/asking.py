"""Ask a model for JSON of a given shape, and tell it once if its reply cannot be used."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from wmo_core import ChatRequest, Json, Message, Model

TRIES = 2
MAX_TOKENS = 8192
SHORTEST_CITATION = 6  # letters and digits

Reply = TypeVar("Reply", bound=BaseModel)


class UnusableReplyError(Exception):
    """Its message completes "That reply cannot be used: …"."""


def prompt(name: str) -> str:
    return files("wmo_tasks.rules").joinpath(f"prompts/{name}.md").read_text(encoding="utf-8")


def ask(
    model: Model, system: str, case: Json, shape: type[Reply], verify: Callable[[Reply], None]
) -> Reply:
    """`case` is sent as JSON, so that no text in it can pass for another part of the request."""
    messages = [
        Message(role="system", content=system),
        Message(role="user", content=json.dumps(case, ensure_ascii=False, default=str)),
    ]
    schema = shape.model_json_schema()
    for _ in range(TRIES):
        request = ChatRequest(
            messages=messages, preamble=1, response_schema=schema, max_tokens=MAX_TOKENS
        )
        reply = model.chat(request)
        try:
            answer = _parsed(reply.message.content, shape)
            verify(answer)
            return answer
        except UnusableReplyError as error:
            fault = "it was cut short" if reply.finish == "length" else str(error)
        if reply.message.content:
            again = Message(role="user", content=f"That reply cannot be used: {fault}.")
            messages = [*messages, reply.message, again]
    raise UnusableReplyError(fault)


def quotes(quote: str, text: str) -> bool:
    """Whether the text has the quote. The model saw it escaped as JSON, and may copy it so."""
    words = _letters_and_digits(quote)
    forms = (text, json.dumps(text, ensure_ascii=False))
    if not words:  # an entry may be nothing but a symbol
        return bool(quote.strip()) and quote.strip() == text.strip()
    return any(words in _letters_and_digits(form) for form in forms)


def cites(quote: str, text: str) -> bool:
    """Whether it quotes enough of the text that nobody could have written it without reading."""
    enough = min(SHORTEST_CITATION, len(_letters_and_digits(text)))
    return len(_letters_and_digits(quote)) >= enough and quotes(quote, text)


def _letters_and_digits(text: str) -> str:
    """Models drop Markdown's marks, and change quotation marks, as they copy."""
    return "".join(filter(str.isalnum, text.casefold()))


def _parsed(text: str, shape: type[Reply]) -> Reply:
    """The object may stand in a code block, or after a sentence."""
    try:
        return shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        raise UnusableReplyError("it is not JSON of the shape asked for") from error
