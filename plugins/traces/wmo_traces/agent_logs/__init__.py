"""Read traces from the logs of coding agents."""
