"""Write a benchmark SDK, or skills for coding agents, into a project."""
