"""OpenTelemetry: the file formats, and the conventions that name attributes."""
