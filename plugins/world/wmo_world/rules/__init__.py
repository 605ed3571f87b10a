"""The `rule` rung. A rule is a formula for a result, and a guard that says where it holds."""
