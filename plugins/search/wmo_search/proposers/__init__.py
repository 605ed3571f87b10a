"""Proposers that call no model."""
