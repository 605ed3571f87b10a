"""Saved harnesses, with their versions and aliases."""

from wmo_harness.store import HarnessStore

__all__ = ["HarnessStore"]
