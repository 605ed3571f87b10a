"""The root of a call in 0.2.0's shape, which has no argument to name one."""

from wmo_core.roots import default_root

__all__ = ["default_root"]
