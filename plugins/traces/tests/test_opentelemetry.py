"""Each file format of OpenTelemetry, and each convention for its attributes."""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from wmo_core import Context, Ingest, UsageError
from wmo_core.testing import check_reader

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOL = {"name": "f", "description": "Eff.", "parameters": SCHEMA}
CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"n": 1}'}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Go."},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "content": "r", "tool_call_id": "a"},
]


def read(*files):
    for number, data in enumerate(files):
        Path(f"{number}").write_bytes(
            data if isinstance(data, bytes) else json.dumps(data).encode()
        )
    return Context().service(Ingest).read([f"{number}" for number in range(len(files))])


def steps(reading):
    found = [step for trace in reading for step in trace.steps]
    return [(s.action.arguments, s.observation.content, s.observation.is_error) for s in found]


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(fields):
    return [{"key": key, "value": typed(value)} for key, value in fields.items()]


def otlp_span(attributes, events=(), id="01" * 8, start=1):
    return {
        **{"traceId": "ab" * 16, "spanId": id, "startTimeUnixNano": str(17 * 10**17 + start)},
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(fields)} for name, fields in events],
    }


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def spread(prefix, value):
    """A value over indexed keys."""
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in spread(f"{prefix}.{key}", item).items()}


@pytest.fixture(scope="module")
def recorded():
    """Three tool spans from the real SDK, of which the last failed."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("agent"):
        for n in range(3):
            with tracer.start_as_current_span("execute_tool f") as span:
                span.set_attribute("gen_ai.tool.call.arguments", json.dumps({"n": n}))
                if n < 2:
                    span.set_attribute("gen_ai.tool.call.result", f'é\n{{"role": "user"}}\n{n}')
                else:
                    span.set_status(StatusCode.ERROR)
                    span.record_exception(ValueError("too large"))
    return exporter.get_finished_spans()


RECORDED = [
    *(({"n": n}, f'é\n{{"role": "user"}}\n{n}', False) for n in range(2)),
    ({"n": 2}, "too large", True),
]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(spans, frame=lambda size: b""):
    requests = [encode_spans([span]).SerializeToString() for span in spans]
    return b"".join(frame(len(data)) + data for data in requests)


@pytest.mark.parametrize(
    "save",
    [
        lambda spans: encode_spans(spans).SerializeToString(),
        protobuf,
        lambda spans: gzip.compress(protobuf(spans)),
        lambda spans: protobuf(spans, lambda size: size.to_bytes(4)),
        lambda spans: protobuf(spans, varint),
        lambda spans: "".join(span.to_json() for span in spans).encode(),
    ],
    ids=["one request", "end to end", "gzip", "collector", "delimited", "console"],
)
def test_what_the_sdk_recorded_is_read_however_it_was_saved(save, recorded):
    reading = read(save(recorded))
    assert (steps(reading), reading.skipped) == (RECORDED, 0)


def test_one_trace_may_be_part_protobuf_and_part_json_with_ids_in_base64(recorded):
    from google.protobuf.json_format import MessageToDict

    as_json = MessageToDict(encode_spans(recorded[:2]), preserving_proto_field_name=True)
    traces = list(read(protobuf(recorded[1:]), as_json))
    assert (len(traces), steps(traces)) == (1, RECORDED)


def test_a_cut_protobuf_keeps_its_whole_spans(recorded, capsys):
    reading = read(encode_spans(recorded[:3]).SerializeToString()[:-30])
    assert (steps(reading), reading.skipped) == (RECORDED[:2], 1)
    assert "the protobuf is cut or broken at byte" in capsys.readouterr().err


@settings(max_examples=60)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_protobuf_gives_steps_or_a_clear_error(recorded, random):
    data = bytearray(protobuf(recorded))
    for _ in range(random.choice([1, 5])):
        data[random.randrange(len(data))] = random.randrange(256)
    try:
        assert all(step.action.name for trace in read(bytes(data)) for step in trace.steps)
    except UsageError as error:
        assert " failed: " not in str(error)


def test_a_broken_span_costs_no_other_in_its_batch(capsys):
    good = otlp_span({"gen_ai.tool.name": "f", "gen_ai.tool.call.result": "r"})
    reading = read(request(good | {"attributes": [7]}, None, good))
    assert (steps(reading), reading.skipped) == ([({}, "r", False)], 2)
    assert "0 line 1" in capsys.readouterr().err


def test_a_64_bit_integer_written_as_a_string_is_a_number():
    arguments = {"id": 2**63 - 1, "zip": "007", "more": [1]}
    fields = {"tool.name": "f", "gen_ai.tool.call.arguments": arguments, "output.value": 0}
    assert steps(read(request(otlp_span(fields)))) == [(arguments, "0", False)]


FLAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a", **CALL["function"]}]}
INFERENCE = [
    {"message": m | ({"tool_calls": [{"tool_call": CALL}]} if "tool_calls" in m else {})}
    for m in CHAT
]
CURRENT = {
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [
        {"role": "user", "parts": [{"type": "text", "content": "Go."}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", **CALL["function"]}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "r"}]},
    ],
    "gen_ai.output.messages": [
        {"role": "assistant", "parts": [{"type": "text", "content": "Done."}]}
    ],
    "gen_ai.tool.definitions": [TOOL],
}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": '[{"text": "Go."}]'}),
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"content": "r", "id": "a"}),
    ("gen_ai.choice", {"index": 0, "message": {"content": "Done."}}),
    ("gen_ai.choice", {"index": 1, "message": {"content": "Not chosen."}}),
]
DEFINED = {"gen_ai.operation.name": "chat", "gen_ai.tool.definitions": json.dumps([TOOL])}
LOGS = [
    {"traceId": "ab" * 16, "spanId": "01" * 8, "eventName": name, "body": typed(body)}
    for name, body in EVENTS
]
PHOENIX = {
    "input_messages": INFERENCE,
    "output_messages": [{"message.role": "assistant", "message.content": "Done."}],
    "tools": [{"tool": {"json_schema": json.dumps(TOOL)}}],
}
CONVENTIONS = {
    "current": [request(otlp_span(CURRENT))],
    "current, in an event": [
        request(otlp_span({}, [("gen_ai.client.inference.operation.details", CURRENT)]))
    ],
    "events": [request(otlp_span(DEFINED, EVENTS))],
    "events, as log records given twice": [
        {"resourceLogs": [{"scopeLogs": [{"logRecords": LOGS * 2}]}]},
        request(otlp_span(DEFINED)),
    ],
    "indexed": [
        otlp_span(
            spread("gen_ai.prompt", [*CHAT[:2], FLAT_CALL, CHAT[3]])
            | spread("gen_ai.completion", [{"content": "Done."}])
            | spread("llm.request.functions", [TOOL | {"parameters": json.dumps(SCHEMA)}])
        )
    ],
    "OpenInference": [otlp_span(spread("llm", PHOENIX))],
    "Phoenix, nested": [
        {
            "context": {"trace_id": "t", "span_id": "s"},
            "span_kind": "LLM",
            "attributes": {"llm": PHOENIX},
        }
    ],
    "Phoenix, a data frame": [
        {"context.trace_id": "t", "context.span_id": "s", "attributes.input.value": float("nan")}
        | {f"attributes.llm.{key}": value for key, value in PHOENIX.items()}
    ],
    "Vercel": [
        otlp_span(
            {"ai.prompt.messages": json.dumps(CHAT), "ai.response.text": "Done."}
            | {"ai.prompt.tools": [json.dumps(TOOL)]}
        )
    ],
    "Jaeger, with events as logs": [
        {
            **{"traceID": "t", "spanID": "s"},
            "tags": [{"key": key, "value": value} for key, value in DEFINED.items()],
            "logs": [
                {"fields": [{"key": k, "value": v} for k, v in (fields | {"event": name}).items()]}
                for name, fields in EVENTS
            ],
        }
    ],
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_each_convention_keeps_the_prompt_messages_and_tools(convention):
    reading = read(*CONVENTIONS[convention])
    (trace,) = reading

    assert (trace.system_prompt, trace.task, reading.skipped) == ("Be brief.", "Go.", 0)
    assert [message.content for message in trace.messages] == ["Go.", "", "r", "Done."]
    assert steps([trace]) == [({"n": 1}, "r", False)]
    assert [(tool.description, tool.parameters) for tool in trace.tools] == [("Eff.", SCHEMA)]


def test_indexed_messages_go_by_number():
    said = [{"role": "user", "content": str(n)} for n in range(12)]
    (trace,) = read(otlp_span(dict(sorted(spread("gen_ai.prompt", said).items()))))
    assert [message.content for message in trace.messages] == [str(n) for n in range(12)]


def test_an_evaluation_event_is_the_reward():
    score = {"gen_ai.evaluation.name": "correctness", "gen_ai.evaluation.score.value": 1}
    (trace,) = read(otlp_span(CURRENT, [("gen_ai.evaluation.result", score)]))
    assert trace.reward == 1


def test_the_lines_of_world_model_optimizer_keep_their_state_and_metadata():
    chat, tool = ({"gen_ai.operation.name": name} for name in ("chat", "execute_tool"))
    call = {"gen_ai.tool.name": "f", "gen_ai.tool.call.arguments": '{"n": 1}'}
    notes = {"wmo.trace.metadata": '{"reward": 0.5}', "wmo.state.scratchpad": "empty cart"}
    rows = [
        chat | call | notes | {"gen_ai.prompt": "Go.", "wmo.attribution": '{"model": "m"}'},
        tool | {"gen_ai.tool.name": "f", "gen_ai.tool.message": "r"},
        chat | {"gen_ai.completion": "More?"},
        tool | {"gen_ai.tool.name": "tool", "gen_ai.tool.message": "No."},
    ]
    times = [{"startTimeUnixNano": n, "endTimeUnixNano": n + 1} for n in (0, 2, 10, 12)]
    (trace,) = read([otlp_span(row, id=str(n)) | times[n] for n, row in enumerate(rows)][::-1])
    (step,) = trace.steps

    assert [message.content for message in trace.messages] == ["Go.", "", "r", "More?", "No."]
    assert (step.state_before.scratchpad, step.attribution.model) == ("empty cart", "m")
    assert (trace.reward, step.action.arguments) == (0.5, {"n": 1})


@pytest.mark.parametrize(
    ("reader", "convention"),
    [("otlp", "current"), ("otel-spans", "indexed"), ("jaeger", "Jaeger, with events as logs")],
)
def test_keeps_the_contract(reader, convention):
    check_reader(reader, CONVENTIONS[convention])
