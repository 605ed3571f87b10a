"""What a span's attributes mean, under each convention in use."""

from collections.abc import Sequence
from typing import Any

from wmo_core import Decoder, Json
from wmo_traces.spans.otel import keys
from wmo_traces.spans.otel.attributes import indexed
from wmo_traces.spans.otel.messages import event_message, indexed_messages
from wmo_traces.spans.span import Kind, Span, first, mapping, scores_of, unquoted, word

Event = tuple[str, Json]

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall", "tools/call"), "tool"),
    **dict.fromkeys(("llm", "chat", "chat_model", "generation", "call_llm"), "model"),
    **dict.fromkeys(("completion", "text_completion", "generate_content", "responses"), "model"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("embedding", "embeddings", "evaluator", "guardrail", "score"), "aside"),
    **dict.fromkeys(("chain", "task", "workflow", "prompt", "parser", "retriever"), ""),
}
_SPAN_PREFIXES = ("execute_tool", "tools/call", "running tool:", "Tool:")
_NO_NAMES = ("tool", "tool_call", "tool.call", "running tool", "ai.toolcall")


def interpret(span: Span, attributes: Json, events: Sequence[Event], decode: Decoder) -> Span:
    """Fill in a span that has its ids, name and times."""
    if "mlflow.spanType" in attributes:  # MLflow writes every value as JSON
        attributes = {key: unquoted(value) for key, value in attributes.items()}
    if "events" in attributes and isinstance(listed := decode.json(attributes["events"]), list):
        events = [*events, *(("", mapping(event)) for event in listed)]  # as Pydantic AI once did
    for name, fields in events:
        attributes = _with_event(
            span, attributes, word(fields, "event.name") or name, fields, decode
        )
    if "error.type" in attributes or attributes.get("gen_ai.tool.status") == "error":
        span.error = span.error or word(attributes, "error.message", "error.type")
    span.session = word(attributes, *keys.SESSIONS) or span.session
    span.kind = span.kind or _kind(span, attributes)
    if span.kind == "tool":
        _read_tool(span, attributes, decode)
    elif span.kind in ("model", "agent"):
        _read_model(span, attributes, decode)
    else:
        span.input = first(attributes, *keys.INPUTS, "gen_ai.prompt")
        span.output = first(attributes, *keys.OUTPUTS, "gen_ai.completion")
    return span


def _with_event(span: Span, attributes: Json, name: str, fields: Json, decode: Decoder) -> Json:
    if name == "exception":
        if span.error == "":  # an exception that was handled leaves the status alone
            span.error = word(fields, "exception.message", "exception.type")
    elif name == "gen_ai.evaluation.result":
        score = fields.get("gen_ai.evaluation.name"), fields.get("gen_ai.evaluation.score.value")
        span.scores |= scores_of([score])
    elif message := event_message(name, fields, decode):
        span.events.append(message)
    elif name.startswith("gen_ai."):  # such an event holds what could have been attributes
        return fields | attributes
    return attributes


def _kind(span: Span, attributes: Json) -> Kind:
    if attributes.get("gen_ai.tool.name") == "(merged tools)":
        return "aside"  # Google's ADK sums up parallel calls, which have their own spans too
    for key in keys.TYPES:
        if key in attributes and (name := word(attributes, key).lower()) in KINDS:
            return KINDS[name]
    if "openinference.span.kind" in attributes or "mlflow.spanType" in attributes:
        return ""
    if word(attributes, *keys.TOOL_NAMES) or span.name.startswith("execute_tool"):
        is_request = (
            "gen_ai.request.model" in attributes and first(attributes, *keys.RESULTS) is None
        )
        return "model" if is_request else "tool"
    return "model" if span.events or not keys.MODEL_SIGNS.isdisjoint(attributes) else ""


def _read_tool(span: Span, attributes: Json, decode: Decoder) -> None:
    name = word(attributes, *keys.TOOL_NAMES, "traceloop.entity.name")
    for prefix in _SPAN_PREFIXES:
        span.name = span.name.removeprefix(prefix)
    span.name = name or ("" if span.name.lower() in _NO_NAMES else span.name.strip())
    span.call_id = word(attributes, *keys.CALL_IDS)
    span.input = first(attributes, *keys.ARGUMENTS, *keys.INPUTS, "gen_ai.prompt")
    span.output = first(attributes, *keys.RESULTS, *keys.OUTPUTS, "gen_ai.completion")
    for side, message in span.events:
        if getattr(span, side) is None:
            setattr(span, side, decode.json(message.get("content")))
    if span.input is None:
        for message in decode.messages(attributes.get("gen_ai.input.messages")):
            span.input = next((call.arguments for call in message.tool_calls), message.content)
    if span.output is None:
        for message in decode.messages(attributes.get("gen_ai.output.messages"), "tool"):
            span.output = message.content
    _unwrap(span, attributes, decode)
    _read_schema(span, attributes, decode)


def _unwrap(span: Span, attributes: Json, decode: Decoder) -> None:
    if "traceloop.entity.input" in attributes:
        given, got = mapping(decode.json(span.input)), mapping(decode.json(span.output))
        span.input = first(given, "inputs", "input_str") if "input_str" in given else span.input
        span.output = got["output"] if got.keys() == {"output", "kwargs"} else span.output
    elif isinstance(span.output, str) and span.output.startswith(('{"output": {', '{"output": [')):
        got = mapping(decode.json(span.output))  # LangChain's key for what is not text
        span.output = got["output"] if len(got) == 1 and "metadata" in attributes else span.output


def _read_schema(span: Span, attributes: Json, decode: Decoder) -> None:
    if schema := first(attributes, "tool.parameters", "gen_ai.tool.json_schema"):
        schema = mapping(decode.json(schema))
        if schema.get("type") == "object" and "properties" in schema:
            about = word(attributes, "tool.description", "gen_ai.tool.description")
            span.tools = {"name": span.name, "description": about, "parameters": schema}
        elif span.input is None and "tool.parameters" in attributes:
            span.input = schema  # some tracers put the arguments here


def _read_model(span: Span, attributes: Json, decode: Decoder) -> None:
    span.input, span.output = first(attributes, *keys.REQUESTS), first(attributes, *keys.REPLIES)
    span.system = first(attributes, "gen_ai.system_instructions", "system_prompt")
    span.tools = first(attributes, *keys.TOOL_LISTS)
    if any(
        ".0." in key or key.endswith("put_messages") or key == "llm.tools" for key in attributes
    ):
        _read_indexed(span, attributes)
    if span.input is None:
        span.input = first(attributes, "gen_ai.prompt", *keys.INPUTS)
    if span.output is None:
        span.output = _reply(attributes, decode)


def _read_indexed(span: Span, attributes: Json) -> None:
    # Past its limit on attributes an SDK drops the oldest, and the raw request is then the fuller.
    beheaded = "input.value" in attributes and not (
        "llm.input_messages.0.message.role" in attributes or "llm.input_messages" in attributes
    )
    for name in ("gen_ai.prompt",) if beheaded else ("llm.input_messages", "gen_ai.prompt"):
        span.input = span.input or indexed_messages(attributes, name, "user")
    for name in ("llm.output_messages", "gen_ai.completion"):
        span.output = span.output or indexed_messages(attributes, name, "assistant")
    schemas = [
        mapping(mapping(t).get("tool")).get("json_schema") for t in indexed(attributes, "llm.tools")
    ]
    span.tools = span.tools or schemas or indexed(attributes, "llm.request.functions")


def _reply(attributes: Json, decode: Decoder) -> Any:
    if name := word(attributes, "gen_ai.tool.name"):
        call = {
            "name": name,
            "arguments": first(attributes, *keys.ARGUMENTS),
            "id": word(attributes, *keys.CALL_IDS),
        }
        return [{"role": "assistant", "tool_calls": [call]}]
    text, calls = first(attributes, "ai.response.text"), first(attributes, "ai.response.toolCalls")
    if text or calls:
        return {"role": "assistant", "content": text, "tool_calls": calls}
    reply = first(attributes, "gen_ai.completion", *keys.OUTPUTS)
    if isinstance(reply, str) and reply.startswith('[{"tool.name"'):  # any-agent
        listed = map(mapping, decode.json(reply))
        return {
            "tool_calls": [{"name": c.get("tool.name"), "args": c.get("tool.args")} for c in listed]
        }
    return reply
