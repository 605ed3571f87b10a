"""Add worked examples from successful traces to a harness, with no model."""
