"""The audit by a model: draw rules from the agent's prompt, and check traces against them."""
