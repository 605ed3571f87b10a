"""Read traces from OpenTelemetry spans and from tracing platforms' exports."""
