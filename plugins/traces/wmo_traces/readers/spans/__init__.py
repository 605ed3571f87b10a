"""Readers of OpenTelemetry files and of tracing platforms. Each is a `SpanReader`."""
