"""Play episodes on a cluster's workers, while the judge, the meter and the keys stay here.

A worker has the world and the harness's code. Each of its model calls comes back to this machine,
so the budget and the receipts are those of a local run. `remote_worker.py` is the other side.
"""

from secrets import token_hex

from wmo_core import (
    CandidateError,
    Cluster,
    Context,
    Episode,
    InfrastructureError,
    Outcome,
    UsageError,
)
from wmo_harness.player import Attempt, Player, PlayOptions
from wmo_harness.remote_worker import (
    ENTRY_POINT,
    EpisodeRequest,
    ModelQuestion,
    settings_for_a_worker,
)


class RemotePlayer(Player):
    """A `Player` that has each episode played by a worker, and then judges it here."""

    def __init__(self, context: Context, options: PlayOptions, cluster: Cluster) -> None:
        if options.env and options.env.rpartition(":")[0].endswith(".py"):
            raise UsageError(
                "workers cannot see --env's file. Install it there, and write MODULE:NAME."
            )
        super().__init__(context, options)
        self._cluster = cluster
        self._id = token_hex(8)
        self._worker_settings = settings_for_a_worker(context.settings)
        # Only the fields of `PlayOptions`: a subclass adds the backend, which is ours alone.
        self._worker_options = PlayOptions.model_validate(options.model_dump())

    def _play(self, attempt: Attempt) -> Episode:
        def answer(question: ModelQuestion) -> object:
            with attempt.clock.calling("the model"):  # which ends an episode that nobody wants
                return question.put_to(self._context.model(question.spec, role=question.role))

        request = EpisodeRequest(
            player_id=self._id,
            options=self._worker_options,
            settings=self._worker_settings,
            has_world=self.world is not None,
            files=dict(attempt.harness.files),
            # The judges stay here, with the labels and the files that they need.
            task=attempt.task.model_copy(update={"judges": [], "must_act": False}),
        )
        folder = self.world.info.folder.resolve() if self.world else None
        with attempt.clock.paused():  # the worker keeps the time, so waiting for one is not counted
            outcome: Outcome = self._cluster.call(ENTRY_POINT, request, folder, answer)
        attempt.episode = outcome.episode
        if outcome.owner == "candidate":
            raise CandidateError(outcome.error)
        if outcome.error or not outcome.episode:
            raise InfrastructureError(str(outcome.error), retry=outcome.retry)
        return outcome.episode
