"""Readers of the logs of coding agents."""
