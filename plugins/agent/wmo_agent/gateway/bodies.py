"""What the bodies of the three model APIs have in common."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from wmo_agent.gateway.protocols import UnsupportedRequest
from wmo_core import Json, ToolCall, ToolSpec

TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


class Body(BaseModel):
    """A request to a model. The fields that no class names are kept, to be warned of."""

    model_config = ConfigDict(extra="allow")

    model: str
    stream: bool | None = None
    temperature: float | None = None
    top_p: float | None = None


class Part(BaseModel):
    """A piece of a message's content."""

    type: str
    text: str = ""
    refusal: str | None = None


Content = str | list[Part] | None


class Function(BaseModel):
    """A tool, as both of OpenAI's APIs describe it."""

    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None

    def spec(self) -> ToolSpec:
        parameters = self.parameters or {"type": "object", "properties": {}}
        return ToolSpec(name=self.name, description=self.description or "", parameters=parameters)


class Format(BaseModel):
    """The form that a reply must have."""

    type: Literal["text", "json_object", "json_schema"] = "json_schema"
    shape: Json | None = Field(default=None, alias="schema")


def text_of(content: Content) -> str:
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part.type not in TEXT_PARTS:
            raise unsupported_content(part.type)
    return "\n".join(part.text or part.refusal or "" for part in content)


def arguments_of(call: ToolCall) -> str:
    """The arguments as the model wrote them, even if they are not JSON."""
    if call.unparsed is not None:
        return call.unparsed
    return json.dumps(call.arguments, ensure_ascii=False)


def chosen(**settings: object) -> Json:
    """The settings to which the agent gave a value."""
    return {name: value for name, value in settings.items() if value not in (None, [], {})}


def unsupported_content(kind: str) -> UnsupportedRequest:
    return UnsupportedRequest(
        f'the agent sent its model content of the type "{kind}", and wmo passes on only text and '
        "calls to function tools. Send text in its place."
    )


def unsupported_tool(kind: str) -> UnsupportedRequest:
    return UnsupportedRequest(
        f'the agent gave its model the tool "{kind}", which is not a function tool, so the world '
        "cannot answer it. Remove it, or put a function tool in its place."
    )


def unsupported_state(field: str) -> UnsupportedRequest:
    return UnsupportedRequest(
        f'the agent set "{field}", which needs state on the vendor\'s servers that wmo cannot '
        "stand in for. Remove it, and send the whole conversation with each request."
    )
