"""Read traces from OpenTelemetry spans and from tracing platforms' exports."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("otlp", "wmo_spans.otel.otlp:OtlpReader", "OTLP, as JSON or protobuf."),
        Component("otel-spans", "wmo_spans.otel.bare:BareReader", "Bare lists of spans."),
        Component("jaeger", "wmo_spans.otel.jaeger:JaegerReader", "Jaeger's JSON."),
        Component("langfuse", "wmo_spans.platforms.langfuse:LangfuseReader", "Langfuse exports."),
        Component(
            "langsmith", "wmo_spans.platforms.langsmith:LangSmithReader", "LangSmith exports."
        ),
        Component("mlflow", "wmo_spans.platforms.mlflow:MLflowReader", "MLflow exports."),
        Component(
            "braintrust", "wmo_spans.platforms.braintrust:BraintrustReader", "Braintrust exports."
        ),
        Component("mastra", "wmo_spans.platforms.mastra:MastraReader", "Mastra exports."),
        Component("posthog", "wmo_spans.platforms.posthog:PostHogReader", "PostHog exports."),
    ]
