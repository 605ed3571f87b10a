"""`WorldModel`: a world, and its open sessions by id."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self
from uuid import uuid4

from wmo.config.store import WorldModelStore
from wmo_core import (
    Action,
    ChatReply,
    ChatRequest,
    Context,
    EnvState,
    EpisodeScore,
    LiveSession,
    Model,
    Observation,
    RunRecord,
    SavedWorld,
    Session,
    Sessions,
    Step,
    ToolSpec,
    Worlds,
)
from wmo_core.compat.root import default_root
from wmo_world import folders

__all__ = ["WorldModel"]


class WorldModel:
    """An open world and its sessions, which many threads may use at once.

    An unknown session id raises `KeyError`.
    """

    knowledge = None

    def __init__(self, world: SavedWorld, sessions: Sessions, judge: Model | None = None) -> None:
        self._world, self._sessions, self._judge = world, sessions, judge
        self._open: dict[str, LiveSession] = {}

    @classmethod
    def load(
        cls,
        artifact_dir: str | Path = ".wmo",
        provider: object = None,
        embedder: object = None,
        telemetry_root: str | Path | None = None,
        reward_provider: object = None,
        max_fidelity: bool = False,
        *,
        name: str | None = None,
    ) -> Self:
        """Open the world in a folder, or the one under a root; `name` picks among several.

        `provider` is a spec or a provider object. None means the model that the world was built
        with, if any, and False means no model. `embedder`, `telemetry_root` and `max_fidelity`
        are taken for the sake of older programs, and change nothing.
        """
        folder = folder_of(Path(artifact_dir), name).resolve()
        under_root = folder.parent.name == "models"
        root = folder.parent.parent if under_root else default_root()
        if provider is None:
            provider = built_with(folder)
        grader = reward_provider or provider
        context = Context(root)
        model = _LazyModel(context, provider, "world") if provider else None
        # A meter knows a provider by its model's name, which two different objects may share.
        judge_context = Context(root) if reward_provider else context
        judge = _LazyModel(judge_context, grader, "judge") if grader else None
        world = context.service(Worlds).open(folder, model=model or False)
        return cls(world, context.service(Sessions), judge)

    @property
    def tools(self) -> list[ToolSpec]:
        return [tool.model_copy(deep=True) for tool in self._world.tools]

    def new_session(
        self, task: str | None = None, seed_state: EnvState | None = None, *, enrich: bool = True
    ) -> Session:
        """`seed_state` becomes the live state. Whatever `enrich` says, no session sees another."""
        session = Session(id=uuid4().hex, task=task, state=seed_state or EnvState(), enrich=enrich)
        return self._keep(self._sessions.start(self._world, session))

    def fork_session(self, session_id: str) -> Session:
        """A new session that goes its own way from here, with no step played again."""
        return self._keep(self._open[session_id].fork())

    def get_session(self, session_id: str) -> Session:
        return self._open[session_id].session

    def step(self, session_id: str, action: Action) -> Observation:
        return self._open[session_id].step(action)

    def step_open_loop(self, session_id: str, action: Action, actual: Observation) -> Observation:
        """Return the world's answer, but go on from `actual`."""
        return self._open[session_id].step(action, actual)

    def seed_session(self, session_id: str, steps: Iterable[Step]) -> None:
        self._open[session_id].seed(steps)

    def score_session(self, session_id: str) -> EpisodeScore:
        return self._open[session_id].score(self._judge)

    def session_usage(self, session_id: str) -> RunRecord:
        return self._open[session_id].usage

    def end_session(self, session_id: str) -> RunRecord:
        return self._open.pop(session_id).usage

    def sample_steps(self, n: int) -> list[Step]:
        """The first `n` recorded steps."""
        steps = (step for trace in self._world.traces(messages=False) for step in trace.steps)
        return list(islice(steps, max(n, 0)))

    def render_step_prompt(self, session_id: str, action: Action) -> str:
        """What a model would be asked, were no earlier rung to answer."""
        return self._world.step_prompt(action, self.get_session(session_id))

    @contextmanager
    def frozen(self) -> Iterator[Self]:
        """A world never learns from its own answers, so there is nothing to pause."""
        yield self

    def _keep(self, live: LiveSession) -> Session:
        self._open[live.session.id] = live
        return live.session


def folder_of(path: Path, name: str | None = None) -> Path:
    """The folder of a world, given that folder or a root."""
    path = path.expanduser()
    if name is None and folders.holds_world(path):
        return path
    return WorldModelStore(path).resolve(name)


def built_with(folder: Path) -> str | None:
    return None if folders.is_old(folder) else folders.read_manifest(folder)[0].model


class _LazyModel:
    """A `Model` that is made at its first call, so that steps which need none need no key."""

    def __init__(self, context: Context, provider: object, role: str) -> None:
        self._context, self._provider, self._role = context, provider, role

    @cached_property
    def _model(self) -> Model:
        from wmo_core import attach_provider  # slow to import, and many worlds call no model

        spec = attach_provider(self._context, self._provider)
        return self._context.model(spec, role=self._role)

    @property
    def native_tools(self) -> bool:
        return self._model.native_tools

    def chat(self, request: ChatRequest) -> ChatReply:
        return self._model.chat(request)

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        return self._model.ask(prompt, system=system, max_tokens=max_tokens)
