"""A `WorldModel` as an `Env`."""

from wmo.engine.world_model import WorldModel
from wmo_core import Action, Env, EnvState, EpisodeScore, Observation, RunRecord

__all__ = ["Env", "WorldModelEnv"]


class WorldModelEnv:
    """An `Env` that plays one session of a world at a time.

    With `score_on_close`, each session is scored just before it ends.
    """

    def __init__(self, world_model: WorldModel, *, score_on_close: bool = False) -> None:
        self._world, self._scores = world_model, score_on_close
        self._id: str | None = None
        self._last_usage: RunRecord | None = None
        self._last_score: EpisodeScore | Exception | None = None

    @property
    def session_id(self) -> str:
        if self._id is None:
            raise RuntimeError("no episode is open. Call reset() first.")
        return self._id

    @property
    def usage(self) -> RunRecord | None:
        """That of the open episode, or else of the last one."""
        return self._world.session_usage(self._id) if self._id else self._last_usage

    @property
    def last_score(self) -> EpisodeScore:
        if isinstance(self._last_score, Exception):
            raise RuntimeError(f"scoring failed: {self._last_score}") from self._last_score
        if self._last_score is None:
            raise RuntimeError("nothing was scored. Pass score_on_close=True and end an episode.")
        return self._last_score

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        self.close()
        session = self._world.new_session(task=task, seed_state=seed_state)
        self._id = session.id
        return session.state

    def step(self, action: Action) -> Observation:
        return self._world.step(self.session_id, action)

    def close(self) -> None:
        ending, self._id = self._id, None
        if ending is None:
            return
        self._last_score = None
        try:
            if self._scores:
                self._last_score = self._world.score_session(ending)
        except Exception as error:  # `last_score` raises it, since `run_episode` would drop it
            self._last_score = error
        finally:
            self._last_usage = self._world.end_session(ending)
