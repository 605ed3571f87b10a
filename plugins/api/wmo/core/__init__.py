"""The data of an episode."""

from wmo.core.types import *  # noqa: F403
