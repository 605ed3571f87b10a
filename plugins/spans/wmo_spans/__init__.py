"""Read traces from OpenTelemetry spans and from tracing platforms' exports."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("otlp", "wmo_spans.otel.otlp:OtlpReader", "OTLP, as JSON or protobuf."),
        Component("otel-spans", "wmo_spans.otel.bare:BareReader", "Bare lists of spans."),
        Component("jaeger", "wmo_spans.otel.jaeger:JaegerReader", "Jaeger's JSON."),
    ]
