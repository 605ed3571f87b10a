"""The `model` rung, and the benchmark that measures its prompt."""
