"""Run an agent in an environment, simulated or real."""

from wmo.env.base import Env, WorldModelEnv
from wmo.env.episode import DONE_SIGNAL, Agent, EpisodeResult, StopReason, run_episode

__all__ = [
    "DONE_SIGNAL",
    "Agent",
    "Env",
    "EpisodeResult",
    "StopReason",
    "WorldModelEnv",
    "run_episode",
]
