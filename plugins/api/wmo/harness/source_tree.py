"""A harness as files."""

from wmo_core import HarnessSourceFile, HarnessSourceTree

__all__ = ["HarnessSourceFile", "HarnessSourceTree"]
