"""Plain data that plugins exchange."""
