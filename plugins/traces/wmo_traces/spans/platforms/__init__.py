"""The exports of tracing platforms."""
