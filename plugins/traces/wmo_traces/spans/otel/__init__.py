"""What OpenTelemetry's spans mean, whichever file format or platform carried them."""
