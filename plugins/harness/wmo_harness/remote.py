"""Play episodes on a cluster's workers, while the judge, the meter and the keys stay here.

A worker has the world and the harness's code. Each of its model calls comes back to this machine,
so the budget and the receipts are those of a local run. `remote_worker.py` is the other side.
"""

import shutil
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from wmo_core import (
    Candidate,
    CandidateError,
    Cluster,
    Context,
    Episode,
    Harness,
    InfrastructureError,
    UsageError,
)
from wmo_harness.player import Attempt, Player, PlayOptions
from wmo_harness.remote_worker import (
    ENTRY_POINT,
    EpisodeRequest,
    ModelQuestion,
    PlayedEpisode,
    ProjectQuestion,
    settings_for_a_worker,
)


class RemotePlayer(Player):
    """A `Player` that has each episode played by a worker, and then judges it here."""

    def __init__(self, context: Context, options: PlayOptions, cluster: Cluster) -> None:
        if options.env and options.env.rpartition(":")[0].endswith(".py"):
            raise UsageError(
                "workers cannot see --env's file. Install it there, and write MODULE:NAME."
            )
        if options.agent and options.agent.live:
            raise UsageError("--live tools run on this machine only. Drop --live or --backend.")
        super().__init__(context, options)
        self._cluster = cluster
        self._id = token_hex(8)
        self._worker_settings = settings_for_a_worker(context.settings)
        # Only the fields of `PlayOptions`: a subclass adds the backend, which is ours alone.
        self._worker_options = PlayOptions.model_validate(options.model_dump())
        self._workers_conditions: dict[str, str] = {}
        self._scratch = TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True)
        self._world_folder = self._copy_of_the_world()

    def _copy_of_the_world(self) -> Path | None:
        """A worker that joins after a rebuild must get the same world as the others did."""
        if self.world is None:
            return None
        folder = self.world.info.folder.resolve()
        try:
            return Path(shutil.copytree(folder, Path(self._scratch.name, folder.name)))
        except OSError as error:
            message = f"cannot copy the world {self.world.name} for the workers: {error}"
            raise InfrastructureError(message, retry=False) from error

    def _play(self, attempt: Attempt) -> Episode:
        def answer(question: ModelQuestion | ProjectQuestion) -> object:
            if isinstance(question, ProjectQuestion):
                return dict(attempt.played.files)
            with attempt.clock.calling("the model"):  # which ends an episode that nobody wants
                return question.put_to(self._context.model(question.spec, role=question.role))

        request = EpisodeRequest(
            player_id=self._id,
            options=self._worker_options,
            settings=self._worker_settings,
            has_world=self.world is not None,
            files=dict(attempt.played.files) if isinstance(attempt.played, Harness) else {},
            project=attempt.played.id if isinstance(attempt.played, Candidate) else "",
            # The judges stay here, with the labels and the files that they need.
            task=attempt.task.model_copy(update={"judges": [], "must_act": False, "label": None}),
        )
        with attempt.clock.paused():  # the worker keeps the time, so waiting for one is not counted
            played: PlayedEpisode = self._cluster.call(
                ENTRY_POINT, request, self._world_folder, answer
            )
        self._require_workers_alike(played.conditions)
        outcome = played.outcome
        attempt.episode = outcome.episode
        if outcome.owner == "candidate":
            raise CandidateError(outcome.error)
        if outcome.error or not outcome.episode:
            raise InfrastructureError(str(outcome.error), retry=outcome.retry)
        return outcome.episode

    def _require_workers_alike(self, conditions: dict[str, str]) -> None:
        """Else a side could win by the workers that its episodes happened to be given."""
        for name, digest in conditions.items():
            if self._workers_conditions.setdefault(name, digest) != digest:
                raise UsageError(
                    f"the workers differ in {name}. Install and set the same on each, and "
                    "restart them."
                )
