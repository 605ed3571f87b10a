"""Serve the customers for real, with pydantic-ai's own OpenTelemetry spans as the log."""

from pathlib import Path

import customers
from agent import agent
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic_ai import Agent, InstrumentationSettings

with Path("traces.jsonl").open("w") as traces:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=traces)))
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    customers.serve(lambda text, name: agent.run_sync(text, conversation_id=name))
