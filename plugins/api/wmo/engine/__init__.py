"""A world that is open, and its sessions."""

from wmo.engine.world_model import WorldModel

__all__ = ["WorldModel"]
