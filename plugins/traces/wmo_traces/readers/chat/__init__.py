"""Readers of logged requests to model APIs, and of plain conversations."""
