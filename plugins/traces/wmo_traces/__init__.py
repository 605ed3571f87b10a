"""Read traces: from chat logs, coding agents, evaluations and tracing platforms."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "ingest",
            "wmo_traces.command:IngestCommand",
            "Convert trace files to one JSON-lines file.",
        )
    ]


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("wmo", "wmo_traces.own_output:OwnReader", "The output of wmo ingest."),
        Component(
            "openai-chat", "wmo_traces.chat_logs.apis:OpenAIChat", "OpenAI Chat Completions."
        ),
        Component(
            "openai-responses", "wmo_traces.chat_logs.apis:OpenAIResponses", "OpenAI Responses."
        ),
        Component(
            "anthropic-messages", "wmo_traces.chat_logs.apis:Anthropic", "Anthropic Messages."
        ),
        Component(
            "claude-code", "wmo_traces.agent_logs.claude_code:ClaudeCode", "Claude Code sessions."
        ),
        Component("codex", "wmo_traces.agent_logs.codex:Codex", "Codex rollouts and exec events."),
        Component("pi", "wmo_traces.agent_logs.pi:Pi", "Sessions of the pi coding agent."),
        Component(
            "atif", "wmo_traces.agent_logs.atif:Atif", "Agent Trajectory Interchange Format."
        ),
        Component(
            "swe-agent", "wmo_traces.agent_logs.swe_agent:SweAgent", "SWE-agent trajectories."
        ),
        Component(
            "mini-swe-agent",
            "wmo_traces.agent_logs.mini:MiniSweAgent",
            "mini-swe-agent trajectories.",
        ),
        Component("inspect", "wmo_traces.eval_logs.inspect_ai:InspectReader", "Inspect logs."),
        Component(
            "tau-bench", "wmo_traces.eval_logs.tau_bench:TauBenchReader", "Runs of tau-bench."
        ),
        Component("tau2", "wmo_traces.eval_logs.tau2:Tau2Reader", "Results of tau2-bench."),
        Component("otlp", "wmo_traces.spans.otel.otlp:OtlpReader", "OTLP, as JSON or protobuf."),
        Component("otel-spans", "wmo_traces.spans.otel.bare:BareReader", "Bare lists of spans."),
        Component("jaeger", "wmo_traces.spans.otel.jaeger:JaegerReader", "Jaeger's JSON."),
        Component(
            "langfuse", "wmo_traces.spans.platforms.langfuse:LangfuseReader", "Langfuse exports."
        ),
        Component(
            "langsmith",
            "wmo_traces.spans.platforms.langsmith:LangSmithReader",
            "LangSmith exports.",
        ),
        Component("mlflow", "wmo_traces.spans.platforms.mlflow:MLflowReader", "MLflow exports."),
        Component(
            "braintrust",
            "wmo_traces.spans.platforms.braintrust:BraintrustReader",
            "Braintrust exports.",
        ),
        Component("mastra", "wmo_traces.spans.platforms.mastra:MastraReader", "Mastra exports."),
        Component(
            "posthog", "wmo_traces.spans.platforms.posthog:PostHogReader", "PostHog exports."
        ),
    ]


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component(
            "ingest", "wmo_traces.service:FileIngest", "Open trace files and pick their readers."
        ),
        Component(
            "decoder", "wmo_traces.decoding:ShapeDecoder", "Decode messages, calls and tools."
        ),
    ]
