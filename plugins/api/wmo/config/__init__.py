"""Where worlds are kept."""

from wmo.config.store import WorldModelStore

__all__ = ["WorldModelStore"]
