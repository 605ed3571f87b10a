"""OpenAI's Responses, from the server's side: what a request asks, and what it refers to."""

from typing import Literal

from pydantic import BaseModel, PositiveInt

from wmo_agent.gateway import response_objects
from wmo_agent.gateway.bodies import (
    Body,
    Content,
    Format,
    Function,
    chosen,
    text_of,
    unsupported_content,
    unsupported_state,
    unsupported_tool,
)
from wmo_agent.gateway.exchange import BadRequest, checked, json_response, named_events
from wmo_agent.gateway.model_calls import ModelCalls
from wmo_agent.gateway.protocols import Response
from wmo_agent.gateway.tool_choice import ToolChoice, offer
from wmo_core import ChatRequest, Json, Message, ToolCall


class _Item(BaseModel):
    """A message, a call, a call's result, or a reference to an earlier item."""

    type: str | None = None
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | Json | None = None
    output: Content | Json = None

    def kind(self) -> str:
        """Two kinds of item may leave out their type."""
        return self.type or ("item_reference" if self.id and not self.role else "message")


class _Tool(Function):
    type: str


class _Text(BaseModel):
    format: Format | None = None
    verbosity: str | None = None


class _Reasoning(BaseModel):
    effort: str | None = None
    mode: str | None = None
    context: str | None = None


class _Body(Body):
    input: str | list[_Item] | None = None
    instructions: str | None = None
    previous_response_id: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: ToolChoice = None
    parallel_tool_calls: bool | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    truncation: str | None = None
    max_output_tokens: PositiveInt | None = None
    conversation: str | Json | None = None
    prompt: Json | None = None


class Responses:
    """The API for one episode. It keeps each response, for later requests to refer to."""

    def __init__(self) -> None:
        self._conversations: dict[str, list[_Item]] = {}
        self._items: dict[str, _Item] = {}

    def answer(self, fields: object, calls: ModelCalls) -> Response:
        body = checked(_Body, fields)
        _refuse_unsupported(body)
        items = self._earlier_items(body) + self._new_items(body)
        request = _request(body, items)
        answered = calls.ask("openai_responses", body, request, body.max_output_tokens)
        response = response_objects.response(answered) | _echo(body)
        output = [_Item.model_validate(item) for item in response["output"]]
        self._conversations[response["id"]] = items + output
        self._items |= {item.id: item for item in output if item.id}
        if body.stream:
            return named_events(response_objects.events(response))
        return json_response(response)

    def _earlier_items(self, body: _Body) -> list[_Item]:
        previous = body.previous_response_id
        if not previous:
            return []
        if previous not in self._conversations:
            raise BadRequest(f"previous_response_id: this episode has no response {previous!r}.")
        return self._conversations[previous]

    def _new_items(self, body: _Body) -> list[_Item]:
        if isinstance(body.input, str):
            return [_Item(role="user", content=body.input)]
        return [self._resolved(item) for item in body.input or []]

    def _resolved(self, item: _Item) -> _Item:
        if item.kind() != "item_reference":
            return item
        if item.id not in self._items:
            raise BadRequest(f"input: this episode has no item {item.id!r}.")
        return self._items[item.id]


def _refuse_unsupported(body: _Body) -> None:
    if body.conversation:
        raise unsupported_state("conversation")
    if body.prompt:
        raise unsupported_state("prompt")
    for tool in body.tools or []:
        if tool.type != "function":
            raise unsupported_tool(tool.type)


def _request(body: _Body, items: list[_Item]) -> ChatRequest:
    offered = offer(list(body.tools or []), body.tool_choice, body.parallel_tool_calls)
    text, reasoning = body.text or _Text(), body.reasoning or _Reasoning()
    form = text.format or Format(type="text")
    settings = chosen(
        reasoning_effort=reasoning.effort,
        reasoning_mode=reasoning.mode,
        reasoning_context=reasoning.context,
        verbosity=text.verbosity,
        top_p=body.top_p,
        truncation="auto" if body.truncation == "auto" else None,
        json_object=True if form.type == "json_object" else None,
    )
    messages = [Message(role="system", content=body.instructions)] if body.instructions else []
    for item in items:
        _add(item, messages)
    return ChatRequest(
        messages=messages,
        tools=offered.tools,
        require_tool=offered.required,
        response_schema=form.shape,
        temperature=body.temperature,
        settings=settings | offered.settings,
    )


def _add(item: _Item, messages: list[Message]) -> None:
    """The text and the calls of one reply are several items, and make one message."""
    kind = item.kind()
    reply = messages[-1] if messages and messages[-1].role == "assistant" else None
    if kind == "message":
        if item.role is None:
            raise BadRequest("input: a message has no role.")
        if item.role == "assistant" and reply and reply.tool_calls:
            reply.content += text_of(item.content)
        else:
            role = "system" if item.role == "developer" else item.role
            messages.append(Message(role=role, content=text_of(item.content)))
    elif kind == "function_call":
        call = ToolCall.written(item.call_id, item.name, item.arguments)
        if reply:
            reply.tool_calls.append(call)
        else:
            messages.append(Message(role="assistant", tool_calls=[call]))
    elif kind == "function_call_output":
        if isinstance(item.output, dict):
            raise BadRequest("input: a call's output must be text, or a list of parts.")
        result = text_of(item.output)
        messages.append(Message(role="tool", content=result, tool_call_id=item.call_id))
    elif kind != "reasoning":  # we hand out none, so it is from a model outside this episode
        raise unsupported_content(kind)


def _echo(body: _Body) -> Json:
    """The fields of a request that its response repeats."""
    names = {"model", "instructions", "previous_response_id", "max_output_tokens"}
    choice = body.tool_choice or "auto"
    return body.model_dump(include=names | {"temperature", "top_p"}) | {
        "tools": [tool.model_dump() for tool in body.tools or []],
        "tool_choice": choice if isinstance(choice, str) else choice.model_dump(exclude_unset=True),
        "parallel_tool_calls": body.parallel_tool_calls is not False,
    }
