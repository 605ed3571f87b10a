"""What `WorldModel.score_session` returns."""

from wmo_core import EpisodeScore

__all__ = ["EpisodeScore"]
