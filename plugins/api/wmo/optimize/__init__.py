"""The reward of an episode, where world-model-optimizer kept it."""
