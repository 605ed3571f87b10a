"""A reply as the Responses API gives it: one object, or the events that build it."""

from wmo_agent.gateway.bodies import arguments_of
from wmo_agent.gateway.model_calls import Answer
from wmo_core import Json, Usage

CUT_SHORT = {"length": "max_output_tokens", "filtered": "content_filter"}


def response(answered: Answer) -> Json:
    reply = answered.reply
    cut = CUT_SHORT.get(reply.finish)
    status = "incomplete" if cut else "completed"
    return {
        "id": f"resp_{answered.number}",
        "object": "response",
        "created_at": 0,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": cut} if cut else None,
        "output": _output(answered, status),
        "usage": _usage(reply.usage) if reply.usage else None,
        "metadata": {},
    }


def events(whole: Json) -> list[Json]:
    begun: Json = whole | {"status": "in_progress", "output": [], "usage": None}
    begun["incomplete_details"] = None
    stream: list[Json] = [
        {"type": "response.created", "response": begun},
        {"type": "response.in_progress", "response": begun},
    ]
    for index, item in enumerate(whole["output"]):
        stream += [event | {"output_index": index} for event in _item_events(item)]
    stream.append({"type": f"response.{whole['status']}", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(stream)]


def _output(answered: Answer, status: str) -> list[Json]:
    message = answered.reply.message
    items: list[Json] = []
    if message.content or not message.tool_calls:
        text = {"type": "output_text", "text": message.content, "annotations": [], "logprobs": []}
        said = {"type": "message", "role": "assistant", "content": [text]}
        items.append({"id": f"msg_{answered.number}", "status": status, **said})
    for place, call in enumerate(message.tool_calls):
        items.append(
            {
                "id": f"fc_{answered.number}_{place}",
                "status": status,
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": arguments_of(call),
            }
        )
    return items


def _item_events(item: Json) -> list[Json]:
    empty: Json
    if item["type"] == "message":
        empty, filling = item | {"content": []}, _text_events(item["content"][0])
    else:
        empty, filling = item | {"arguments": ""}, _argument_events(item)
    return [
        {"type": "response.output_item.added", "item": empty | {"status": "in_progress"}},
        *(event | {"item_id": item["id"]} for event in filling),
        {"type": "response.output_item.done", "item": item},
    ]


def _text_events(part: Json) -> list[Json]:
    stream: list[Json] = [
        {"type": "response.content_part.added", "part": part | {"text": ""}},
        {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []},
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
        {"type": "response.content_part.done", "part": part},
    ]
    return [event | {"content_index": 0} for event in stream]


def _argument_events(call: Json) -> list[Json]:
    whole = {"name": call["name"], "arguments": call["arguments"]}
    return [
        {"type": "response.function_call_arguments.delta", "delta": call["arguments"]},
        {"type": "response.function_call_arguments.done", **whole},
    ]


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_input_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
