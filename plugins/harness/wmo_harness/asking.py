"""`Model.ask` in terms of `Model.chat`, for the models here that wrap another."""

from wmo_core import ChatRequest, Message


def request_for(prompt: str, system: str, max_tokens: int) -> ChatRequest:
    messages = [Message(role="system", content=system)] if system else []
    messages.append(Message(role="user", content=prompt))
    return ChatRequest(messages=messages, max_tokens=max_tokens)
